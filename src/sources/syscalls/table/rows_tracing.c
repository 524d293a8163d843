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

#define R64(place, name) PART(8 * (place), name, hex64)
#define R32(place, name) PART(4 * (place), name, hex32)

/* A set is as wide as the tracee, which only its size tells. So a part of one stays bytes. */
#define SET_AT(word, what, ...)                                                                    \
	PART(0, iov_base, what, .pointer_size = (word), SIZED(word, word), __VA_ARGS__)
#define SET_IF(word, what, size, ...) SET_AT(word, what, IF_IS(word, word, size), __VA_ARGS__)

#ifdef __x86_64__
DECODED(x86_registers, 216, R64(0, r15), R64(1, r14), R64(2, r13), R64(3, r12), R64(4, rbp),
	R64(5, rbx), R64(6, r11), R64(7, r10), R64(8, r9), R64(9, r8), R64(10, rax), R64(11, rcx),
	R64(12, rdx), R64(13, rsi), R64(14, rdi), R64(15, orig_rax), R64(16, rip), R64(17, cs),
	R64(18, eflags), R64(19, rsp), R64(20, ss), R64(21, fs_base), R64(22, gs_base), R64(23, ds),
	R64(24, es), R64(25, fs), R64(26, gs));
DECODED(x86_registers32, 68, R32(0, ebx), R32(1, ecx), R32(2, edx), R32(3, esi),
	R32(4, edi), R32(5, ebp), R32(6, eax), R32(7, xds), R32(8, xes), R32(9, xfs), R32(10, xgs),
	R32(11, orig_eax), R32(12, eip), R32(13, xcs), R32(14, eflags), R32(15, esp), R32(16, xss));
ARRAY(x87_stack, 128, hex32);
ARRAY(x87_stack32, 80, hex32);
ARRAY(sse_registers, 256, hex32);
ARRAY(floats_padding, 96, hex32);
DECODED(x86_floats, 512, PART(0, cwd, hex16), PART(2, swd, hex16), PART(4, ftw, hex16),
	PART(6, fop, hex16), R64(1, rip), R64(2, rdp), R32(6, mxcsr), R32(7, mxcr_mask),
	PART(32, st_space, x87_stack), PART(160, xmm_space, sse_registers),
	PART(416, padding, floats_padding));
DECODED(x86_floats32, 108, R32(0, cwd), R32(1, swd), R32(2, twd), R32(3, fip),
	R32(4, fcs), R32(5, foo), R32(6, fos), PART(28, st_space, x87_stack32));
TWINS(x86_registers);
TWINS(x86_floats);

#define SET_VECTOR(id, word, number, what, wide, narrow, ...)                                      \
	DECODED(id, 2 * (word), SET_IF(word, what, wide, __VA_ARGS__),                             \
		SET_IF(word, what##32, narrow, __VA_ARGS__), SET_AT(word, bytes, __VA_ARGS__),     \
		PART(word, iov_len, number))
#define SET_OF(id, ...)                                                                            \
	SET_VECTOR(id, 8, u64, __VA_ARGS__);                                                       \
	SET_VECTOR(id##32, 4, u32, __VA_ARGS__);                                                   \
	TWINS(id)

SET_OF(registers_in, x86_registers, 216, 68);
SET_OF(registers_out, x86_registers, 216, 68, WRITTEN);
SET_OF(floats_in, x86_floats, 512, 108);
SET_OF(floats_out, x86_floats, 512, 108, WRITTEN);
#else
ARRAY(general_registers, 248, hex64);
ARRAY(vector_register, 16, hex64);
ARRAY(vector_registers, 512, vector_register);
DECODED(arm64_registers, 272, PART(0, regs, general_registers), R64(31, sp), R64(32, pc),
	R64(33, pstate));
DECODED(arm64_floats, 520, PART(0, vregs, vector_registers), R32(128, fpsr), R32(129, fpcr));

/* Each has a name that x86-64's lacks, since a recording finds a decoder by that. */
#define SET_OF(id, what, size, ...)                                                                \
	DECODED(arm64_##id, 16, SET_IF(8, what, size, __VA_ARGS__), SET_AT(8, bytes, __VA_ARGS__), \
		PART(8, iov_len, u64));                                                            \
	NATIVE(id, MEMORY, arm64_##id)

SET_OF(registers_in, arm64_registers, 272);
SET_OF(registers_out, arm64_registers, 272, WRITTEN);
SET_OF(floats_in, arm64_floats, 528);
SET_OF(floats_out, arm64_floats, 528, WRITTEN);
#endif

STRUCT(peek_range, 16, AT(0, off, u64), AT(8, flags, peek_flags), AT(12, nr, s32));
DECODED(whole_siginfo, 128, INLINE(0, siginfo));
DECODED(whole_siginfo32, 128, INLINE(0, siginfo32));
DECODED_ARRAY(siginfos, 0, whole_siginfo);
DECODED_ARRAY(siginfos32, 0, whole_siginfo32);
PLAIN(peek_range);
TWINS(siginfos);

#define IF_STOPPED_AT(kind) IF_IS(0, 1, PTRACE_SYSCALL_INFO_##kind)

ARRAY(stop_arguments, 48, hex64);
DECODED(stop_at_entry, 56, PART(0, nr, u64), PART(8, args, stop_arguments));
DECODED(stop_at_filter, 60, INLINE(0, stop_at_entry), PART(56, ret_data, u32));
INTEGER(stop_result, int64_t, SHOW_ERRNO);
DECODED(stop_at_exit, 9, PART(0, rval, stop_result, IF_NOT(8, 1, 0)), PART(0, rval, s64),
	PART(8, is_error, u8));
DECODED(stop, 84, PART(0, op, stop_kind), PART(2, flags, hex16, UNLESS_ZERO),
	PART(4, arch, signal_arch),
	PART(8, instruction_pointer, pointer), PART(16, stack_pointer, pointer),
	PART(24, entry, stop_at_entry, IF_STOPPED_AT(ENTRY)),
	PART(24, exit, stop_at_exit, IF_STOPPED_AT(EXIT)),
	PART(24, seccomp, stop_at_filter, IF_STOPPED_AT(SECCOMP)));
PLAIN(stop);

#define NT_PRSTATUS 1
#define NT_PRFPREG 2
#define SET_SYSCALL_INFO 0x4212
#define SET_REQUEST(name, set, ...)                                                                \
	WHEN_BOTH(IS(0, PTRACE_##name), IS(2, set), [2] = AS(addr, register_set), __VA_ARGS__)
#define REQUEST(name, ...) WHEN(IS(0, PTRACE_##name), __VA_ARGS__)

static const struct variant ptrace_variants[] = {
	SET_REQUEST(GETREGSET, NT_PRSTATUS, INOUT(data, registers_out)),
	SET_REQUEST(SETREGSET, NT_PRSTATUS, INOUT(data, registers_in)),
	SET_REQUEST(GETREGSET, NT_PRFPREG, INOUT(data, floats_out)),
	SET_REQUEST(SETREGSET, NT_PRFPREG, INOUT(data, floats_in)),
#ifdef __x86_64__
	REQUEST(GETREGS, [2] = IGNORED(addr), OUT(data, x86_registers)),
	REQUEST(SETREGS, [2] = IGNORED(addr), IN(data, x86_registers)),
	REQUEST(GETFPREGS, [2] = IGNORED(addr), OUT(data, x86_floats)),
	REQUEST(SETFPREGS, [2] = IGNORED(addr), IN(data, x86_floats)),
#endif
	REQUEST(PEEKSIGINFO, [2] = IN(addr, peek_range), OUT(data, siginfos, RESULT_UP_TO(3))),
	REQUEST(GET_SYSCALL_INFO, [2] = ULONG(addr), OUT(data, stop, RESULT_BYTES(2))),
	WHEN(IS(0, SET_SYSCALL_INFO), [2] = ULONG(addr), IN(data, stop, BYTES(2))),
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
