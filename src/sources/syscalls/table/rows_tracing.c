/* The system calls that look into the kernel or into another process. */
#include <linux/perf_event.h>
#include <linux/ptrace.h>

#include "linux/constants.h"
#include "sources/syscalls/table/rows.h"

/* clang-format off */
#define OPTION(bit, id) BITS(40, bit, 1, id, u8, UNLESS_ZERO)
#define IF_OPTION(bit) IF_ANY(40, 8, 1ULL << (bit))
#define UNLESS_OPTION(bit) IF_MASKED(40, 8, 1ULL << (bit), 0)
#define IF_TYPE(name) IF_IS(0, 4, PERF_TYPE_##name)
#define UNLESS_BREAKPOINT IF_NOT(0, 4, PERF_TYPE_BREAKPOINT)

DECODED(perf_event_attr, 176, PART(0, type, perf_type), PART(4, size, perf_size),
	PART(8, config, perf_hardware, IF_TYPE(HARDWARE)),
	PART(8, config, perf_software, IF_TYPE(SOFTWARE)), PART(8, config, u64, IF_TYPE(TRACEPOINT)),
	PART(8, config, hex64), PART(16, sample_freq, u64, IF_OPTION(10)),
	PART(16, sample_period, u64, UNLESS_OPTION(10)), PART(24, sample_type, perf_sample),
	PART(32, read_format, perf_format),
	OPTION(0, disabled), OPTION(1, inherit), OPTION(2, pinned), OPTION(3, exclusive),
	OPTION(4, exclude_user), OPTION(5, exclude_kernel), OPTION(6, exclude_hv),
	OPTION(7, exclude_idle), OPTION(8, mmap), OPTION(9, comm), OPTION(10, freq),
	OPTION(11, inherit_stat), OPTION(12, enable_on_exec), OPTION(13, task),
	OPTION(14, watermark), BITS(40, 15, 2, precise_ip, u8), OPTION(17, mmap_data),
	OPTION(18, sample_id_all), OPTION(19, exclude_host), OPTION(20, exclude_guest),
	OPTION(21, exclude_callchain_kernel), OPTION(22, exclude_callchain_user), OPTION(23, mmap2),
	OPTION(24, comm_exec), OPTION(25, use_clockid), OPTION(26, context_switch),
	OPTION(27, write_backward), OPTION(28, namespaces), OPTION(29, ksymbol),
	OPTION(30, bpf_event), OPTION(31, aux_output), OPTION(32, cgroup), OPTION(33, text_poke),
	OPTION(34, build_id), OPTION(35, inherit_thread), OPTION(36, remove_on_exec),
	OPTION(37, sigtrap), OPTION(38, defer_callchain), OPTION(39, defer_output),
	PART(48, wakeup_watermark, u32, IF_OPTION(14), MINOR),
	PART(48, wakeup_events, u32, UNLESS_OPTION(14), MINOR),
	PART(52, bp_type, breakpoint_type, IF_TYPE(BREAKPOINT), USEFUL),
	PART(56, bp_addr, hex64, IF_TYPE(BREAKPOINT), USEFUL),
	PART(64, bp_len, u64, IF_TYPE(BREAKPOINT), USEFUL),
	PART(56, config1, hex64, UNLESS_BREAKPOINT, MINOR),
	PART(64, config2, hex64, UNLESS_BREAKPOINT, MINOR),
	PART(72, branch_sample_type, perf_branches, IF_ANY(24, 8, PERF_SAMPLE_BRANCH_STACK), MINOR),
	PART(80, sample_regs_user, hex64, MINOR),
	PART(88, sample_stack_user, hex32, IF_ANY(24, 8, PERF_SAMPLE_STACK_USER), MINOR),
	PART(92, clockid, clock, IF_OPTION(25), MINOR), PART(96, sample_regs_intr, hex64, MINOR),
	PART(104, aux_watermark, u32, MINOR), PART(108, sample_max_stack, u16, MINOR),
	PART(112, aux_sample_size, u32, MINOR), PART(120, sig_data, hex64, MINOR),
	PART(128, config3, hex64, MINOR), PART(136, config4, hex64, MINOR));
PLAIN(perf_event_attr, KERNEL(perf_event_attr));

LAYOUT(word, POINTED_INT, hex64, hex32);
INTEGER(resumed_signal, uint64_t, SHOW_ENUM, .names = &signal_names, .keeps_number = true);
LAYOUT(register_vector, MEMORY, remote_vector, remote_vector32);

#define REQUEST(name, ...) WHEN(IS(0, PTRACE_##name), __VA_ARGS__)

static const struct variant ptrace_variants[] = {
	REQUEST(TRACEME, [1] = IGNORED(pid), IGNORED(addr), IGNORED(data)),
	REQUEST(PEEKTEXT, [3] = OUT(data, word)),
	REQUEST(PEEKDATA, [3] = OUT(data, word)),
	REQUEST(PEEKUSR, [3] = OUT(data, word)),
	REQUEST(CONT, [3] = AS(data, resumed_signal)),
	REQUEST(SINGLESTEP, [3] = AS(data, resumed_signal)),
	REQUEST(SYSCALL, [3] = AS(data, resumed_signal)),
	REQUEST(DETACH, [3] = AS(data, resumed_signal)),
	REQUEST(SETOPTIONS, [3] = AS(data, ptrace_options)),
	REQUEST(SEIZE, [3] = AS(data, ptrace_options)),
	REQUEST(GETEVENTMSG, [3] = OUT(data, long)),
	REQUEST(GETSIGINFO, [3] = OUT(data, siginfo)),
	REQUEST(SETSIGINFO, [3] = IN(data, siginfo)),
	REQUEST(GETREGSET, [2] = AS(addr, register_set), INOUT(data, register_vector)),
	REQUEST(SETREGSET, [2] = AS(addr, register_set), INOUT(data, register_vector)),
	REQUEST(GETSIGMASK, [2] = ULONG(addr), OUT(data, sigset)),
	REQUEST(SETSIGMASK, [2] = ULONG(addr), IN(data, sigset)),
	{},
};

static const struct syscall_row rows[] = {
	VARIED(ptrace, ptrace, 101, 26, 117, 0, R_INT, AS(request, ptrace), LONG(pid),
		ADDRESS(addr), LONG_HEX(data)),
	CALL(perf_event_open, 298, 336, 241, DESC, R_FD,
		IN(attr_uptr, perf_event_attr, OWN_SIZE(4, PERF_ATTR_SIZE_VER0)), INT(pid),
		INT(cpu), FD(group_fd), AS(flags, perf_flags)),
	CALL(process_vm_readv, 310, 347, 270, 0, R_INT, INT(pid), OUT(lvec, iovec, COUNT(2)),
		ULONG(liovcnt), IN(rvec, remote_vectors, COUNT(4)), ULONG(riovcnt),
		LONG_HEX(flags)),
	CALL(process_vm_writev, 311, 348, 271, 0, R_INT, INT(pid), IN(lvec, iovec, COUNT(2)),
		ULONG(liovcnt), IN(rvec, remote_vectors, COUNT(4)), ULONG(riovcnt),
		LONG_HEX(flags)),
	CALL(kcmp, 312, 349, 272, 0, R_INT, INT(pid1), INT(pid2), AS(type, kcmp_type), ULONG(idx1),
		ULONG(idx2)),
	BARE(uretprobe, 335, NONE, NONE, 0, R_INT),
	BARE(uprobe, 336, NONE, NONE, 0, R_INT),
};
/* clang-format on */

const struct syscall_rows tracing_syscalls = { rows, ARRAY_SIZE(rows) };
