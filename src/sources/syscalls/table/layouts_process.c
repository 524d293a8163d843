/* The structs of processes and signals. The 32-bit ones are i386's. */
#include <linux/sched.h>
#include <signal.h>

#include "linux/constants.h"
#include "sources/syscalls/table/notation.h"

#undef sa_handler /* the C library reaches into a union by this name */

#define UTSNAME_PART 65

/* clang-format off */
STRUCT(rlimit, 16, AT(0, rlim_cur, limit), AT(8, rlim_max, limit));
STRUCT(rlimit32, 8, AT(0, rlim_cur, compat_limit), AT(4, rlim_max, compat_limit));
LAYOUT(rlimit, MEMORY, rlimit, rlimit32, KERNEL(rlimit));
SAME(rlimit64, MEMORY, rlimit, KERNEL(rlimit64));

#define RUSAGE(id, word, time, number)                                                             \
	STRUCT(id, 18 * (word), AT(0, ru_utime, time), AT(2 * (word), ru_stime, time),             \
		AT(4 * (word), ru_maxrss, number, USEFUL), AT(5 * (word), ru_ixrss, number, MINOR),\
		AT(6 * (word), ru_idrss, number, MINOR), AT(7 * (word), ru_isrss, number, MINOR),  \
		AT(8 * (word), ru_minflt, number, MINOR), AT(9 * (word), ru_majflt, number, MINOR),\
		AT(10 * (word), ru_nswap, number, MINOR),                                          \
		AT(11 * (word), ru_inblock, number, MINOR),                                        \
		AT(12 * (word), ru_oublock, number, MINOR),                                        \
		AT(13 * (word), ru_msgsnd, number, MINOR),                                         \
		AT(14 * (word), ru_msgrcv, number, MINOR),                                         \
		AT(15 * (word), ru_nsignals, number, MINOR),                                       \
		AT(16 * (word), ru_nvcsw, number, MINOR), AT(17 * (word), ru_nivcsw, number, MINOR))

RUSAGE(rusage, 8, timeval, s64);
RUSAGE(rusage32, 4, timeval32, s32);
LAYOUT(rusage, MEMORY, rusage, rusage32, KERNEL(rusage));

DECODED(clone_args, 88, PART(0, flags, clone3_flags),
	PART(8, pidfd, pointer, IF_ANY(0, 8, CLONE_PIDFD)),
	PART(16, child_tid, pointer, IF_ANY(0, 8, CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)),
	PART(24, parent_tid, pointer, IF_ANY(0, 8, CLONE_PARENT_SETTID)),
	PART(32, exit_signal, signal64), PART(40, stack, pointer), PART(48, stack_size, hex64),
	PART(56, tls, pointer, IF_ANY(0, 8, CLONE_SETTLS)),
	FOLLOW(64, set_tid, ints, COUNTED(72, 8), UNLESS_ZERO), PART(72, set_tid_size, u64, UNLESS_ZERO),
	PART(80, cgroup, u64, IF_ANY(0, 8, CLONE_INTO_CGROUP)));
SAME(clone_args, MEMORY, clone_args, KERNEL(clone_args));

ARRAY(one_fd, 4, fd);
ARRAY(one_id, 4, s32);
DECODED(clone_results, 32, FOLLOW(8, pidfd, one_fd, IF_ANY(0, 8, CLONE_PIDFD)),
	FOLLOW(24, parent_tid, one_id, IF_ANY(0, 8, CLONE_PARENT_SETTID)));
SAME(clone_results, MEMORY, clone_results);

TEXT(utsname_part, UTSNAME_PART);
STRUCT(utsname, 6 * UTSNAME_PART, AT(0, sysname, utsname_part),
	AT(UTSNAME_PART, nodename, utsname_part), AT(2 * UTSNAME_PART, release, utsname_part, USEFUL),
	AT(3 * UTSNAME_PART, version, utsname_part, MINOR),
	AT(4 * UTSNAME_PART, machine, utsname_part, USEFUL),
	AT(5 * UTSNAME_PART, domainname, utsname_part, MINOR));
SAME(utsname, MEMORY, utsname, KERNEL(new_utsname));

#define SYSINFO(id, word, signed_, number)                                                         \
	ARRAY(id##_loads, 3 * (word), number);                                                     \
	STRUCT(id, 13 * (word) + 4, AT(0, uptime, signed_), AT(word, loads, id##_loads),           \
		AT(4 * (word), totalram, number), AT(5 * (word), freeram, number),                 \
		AT(6 * (word), sharedram, number), AT(7 * (word), bufferram, number),              \
		AT(8 * (word), totalswap, number), AT(9 * (word), freeswap, number),               \
		AT(10 * (word), procs, u16), AT(11 * (word), totalhigh, number),                   \
		AT(12 * (word), freehigh, number), AT(13 * (word), mem_unit, u32))

SYSINFO(sysinfo, 8, s64, u64);
SYSINFO(sysinfo32, 4, s32, u32);
LAYOUT(sysinfo, MEMORY, sysinfo, sysinfo32, KERNEL(sysinfo));

STRUCT(cap_header, 8, AT(0, version, capability_version), AT(4, pid, s32));
SAME(cap_header, MEMORY, cap_header, KERNEL(__user_cap_header_struct));
/* clang-format on */

/* The upper halves of the three sets follow the lower ones, except in the first version. */
static struct value capabilities_decode(struct decoding *decoding, struct value bytes)
{
	static const char *const names[] = { "effective", "permitted", "inheritable" };
	struct tree sets = tree_struct(decoding);

	for (uint32_t i = 0; i < ARRAY_SIZE(names); i++)
		tree_add(&sets, names[i],
			 value_of_number(&shape_capability_bits,
					 bytes_number(bytes, 4 * i, 4) |
						 bytes_number(bytes, 12 + 4 * i, 4) << 32));
	return sets.value;
}

/* clang-format off */
DECODED_BY(cap_data, capabilities_decode, .size = 24);
SAME(cap_data, MEMORY, cap_data);

STRUCT(slice_control, 4, AT(0, request, u8), AT(1, granted, u8), AT(2, __reserved, u16));
STRUCT(rseq, 32, AT(0, cpu_id_start, u32), AT(4, cpu_id, rseq_cpu), AT(8, rseq_cs, pointer),
	AT(16, flags, hex32), AT(20, node_id, u32), AT(24, mm_cid, u32),
	AT(28, slice_ctrl, slice_control));
SAME(rseq, MEMORY, rseq, KERNEL(rseq));

/* Signals. */

#define HAS_RESTORER 0x4000000

DECODED(sigaction, 32, PART(0, sa_handler, handler), PART(24, sa_mask, sigset),
	PART(8, sa_flags, action_flags), PART(16, sa_restorer, pointer, IF_ANY(8, 4, HAS_RESTORER)));
DECODED(sigaction32, 20, BITS(0, 0, 32, sa_handler, handler), PART(12, sa_mask, sigset),
	BITS(4, 0, 32, sa_flags, action_flags),
	PART(8, sa_restorer, pointer32, IF_ANY(4, 4, HAS_RESTORER)));
LAYOUT(sigaction, MEMORY, sigaction, sigaction32, KERNEL(sigaction));

STRUCT(stack, 24, AT(0, ss_sp, pointer), AT(8, ss_flags, stack_flags), AT(16, ss_size, u64));
STRUCT(stack32, 12, AT(0, ss_sp, pointer32), AT(4, ss_flags, stack_flags), AT(8, ss_size, u32));
LAYOUT(stack, MEMORY, stack, stack32, KERNEL(sigaltstack));

SAME(sigset, MEMORY, sigset);
SAME(old_sigset, MEMORY, sigset32);
SAME(frame_mask, FRAME_MASK, sigset);

DECODED(select_mask, 16, FOLLOW(0, sigmask, sigset), PART(8, sigsetsize, u64));
DECODED(select_mask32, 8, FOLLOW32(0, sigmask, sigset), PART(4, sigsetsize, u32));
LAYOUT(select_mask, MEMORY, select_mask, select_mask32);

/*
 * What follows si_code is a union. The arms below start at si_signo, so that they can test it, and
 * the union lies at `at` with members of `word` bytes.
 */
#define IF_SIGNAL(number) IF_IS(0, 4, number)
#define IF_CODE(number) IF_IS(8, 4, number)
#define AND_CODE(number) AND_TEST(8, 4, UINT32_MAX, number, false)
#define SIGINFO_ARMS(id, at, word, address, count)                                                 \
	DECODED(id##_sender, 0, PART(at, si_pid, s32), PART((at) + 4, si_uid, u32));               \
	DECODED(id##_value, 0, PART(0, si_int, s32), PART(0, si_ptr, address));                    \
	DECODED(id##_queued, 0, INLINE(0, id##_sender),                                            \
		INLINE((at) + 8, id##_value, IF_NOT((at) + 8, word, 0)));                          \
	DECODED(id##_timer, 0, PART(at, si_timerid, hex32), PART((at) + 4, si_overrun, s32),       \
		INLINE((at) + 8, id##_value));                                                     \
	DECODED(id##_waited, 0, INLINE(0, id##_sender),                                            \
		PART((at) + 8, si_status, s32, IF_CODE(CLD_EXITED)),                               \
		PART((at) + 8, si_status, status_signal));                                         \
	DECODED(id##_child, 0, INLINE(0, id##_waited), PART((at) + 8 + (word), si_utime, count),   \
		PART((at) + 8 + 2 * (word), si_stime, count));                                     \
	DECODED(id##_fault, 0, PART(at, si_addr, address),                                         \
		PART((at) + (word), si_addr_lsb, hex16, IF_SIGNAL(SIGBUS), AND_CODE(BUS_MCEERR_AR)),\
		PART((at) + (word), si_addr_lsb, hex16, IF_SIGNAL(SIGBUS), AND_CODE(BUS_MCEERR_AO)),\
		PART((at) + 2 * (word), si_pkey, u32, IF_SIGNAL(SIGSEGV), AND_CODE(SEGV_PKUERR))); \
	DECODED(id##_poll, 0, PART(at, si_band, count), PART((at) + (word), si_fd, fd));           \
	DECODED(id##_call, 0, PART(at, si_call_addr, address), PART((at) + (word), si_syscall, s32),\
		PART((at) + (word) + 4, si_arch, signal_arch));                                    \
	static const struct shape *const id##_arms[ARM_COUNT] = {                                  \
		&shape_##id##_sender, &shape_##id##_queued, &shape_##id##_timer,                   \
		&shape_##id##_child, &shape_##id##_fault, &shape_##id##_poll, &shape_##id##_call   \
	}

enum arm { ARM_SENDER, ARM_QUEUED, ARM_TIMER, ARM_CHILD, ARM_FAULT, ARM_POLL, ARM_CALL, ARM_COUNT };

INTEGER(status_signal, int32_t, SHOW_ENUM, .names = &signal_names, .keeps_number = true);
DECODED(siginfo_head, 0, PART(0, si_signo, signal),
	PART(8, si_code, sigill_code, IF_SIGNAL(SIGILL)),
	PART(8, si_code, sigfpe_code, IF_SIGNAL(SIGFPE)),
	PART(8, si_code, sigsegv_code, IF_SIGNAL(SIGSEGV)),
	PART(8, si_code, sigbus_code, IF_SIGNAL(SIGBUS)),
	PART(8, si_code, sigtrap_code, IF_SIGNAL(SIGTRAP)),
	PART(8, si_code, sigchld_code, IF_SIGNAL(SIGCHLD)),
	PART(8, si_code, sigio_code, IF_SIGNAL(SIGIO)),
	PART(8, si_code, sigsys_code, IF_SIGNAL(SIGSYS)), PART(8, si_code, signal_code),
	PART(4, si_errno, error_number, UNLESS_ZERO));
SIGINFO_ARMS(info64, 16, 8, pointer, s64);
SIGINFO_ARMS(info32, 12, 4, pointer32, s32);
/* clang-format on */

/* As the kernel's siginfo_layout() chooses. ARM_COUNT if the union holds nothing. */
static enum arm siginfo_arm(int signal, int code)
{
	if (code == SI_USER || code == SI_TKILL)
		return ARM_SENDER;
	if (code < 0)
		return code == SI_TIMER ? ARM_TIMER : code == SI_SIGIO ? ARM_POLL : ARM_QUEUED;
	if (signal == SIGILL || signal == SIGFPE || signal == SIGSEGV || signal == SIGBUS ||
	    signal == SIGTRAP)
		return ARM_FAULT;
	if (code == SI_KERNEL)
		return ARM_COUNT;
	return signal == SIGCHLD ? ARM_CHILD : signal == SIGSYS ? ARM_CALL : ARM_POLL;
}

static struct value siginfo_decode(struct decoding *decoding, struct value bytes)
{
	const struct shape *const *arms = bytes.shape->decoder->table;
	enum arm arm = siginfo_arm((int)bytes_number(bytes, 0, 4), (int)bytes_number(bytes, 8, 4));
	struct tree info = tree_struct(decoding);

	tree_add(&info, NULL, bytes_as(decoding, bytes, &shape_siginfo_head));
	if (arm != ARM_COUNT)
		tree_add(&info, NULL, bytes_as(decoding, bytes, arms[arm]));
	return info.value;
}

/* clang-format off */
/* The parts are for filters, which find a member by its name. */
#define SIGINFO(id, bytes, arms)                                                                   \
	static const struct part id##_parts[] = {                                                  \
		INLINE(0, siginfo_head), INLINE(0, arms##_child), INLINE(0, arms##_timer),         \
		INLINE(0, arms##_fault), INLINE(0, arms##_poll), INLINE(0, arms##_call)            \
	};                                                                                         \
	DECODED_BY(id, siginfo_decode, .size = (bytes), .table = arms##_arms, .parts = id##_parts, \
		   .part_count = ARRAY_SIZE(id##_parts))

SIGINFO(siginfo, SIGNAL_INFO_SIZE, info64);
SIGINFO(siginfo32, 32, info32);
LAYOUT(siginfo, MEMORY, siginfo, siginfo32, KERNEL(siginfo));

/* waitid writes no times. */
DECODED(child_info, 28, INLINE(0, siginfo_head), INLINE(0, info64_waited));
DECODED(child_info32, 24, INLINE(0, siginfo_head), INLINE(0, info32_waited));
LAYOUT(child_info, MEMORY, child_info, child_info32, KERNEL(siginfo));
