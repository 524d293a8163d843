/* The system calls that look into the kernel or into another process. */
#include "sources/syscalls/table/rows.h"

/* clang-format off */
static const struct syscall_row rows[] = {
	CALL(ptrace, 101, 26, 117, 0, R_INT, AS(request, ptrace), LONG(pid), ADDRESS(addr),
		LONG_HEX(data)),
	CALL(perf_event_open, 298, 336, 241, DESC, R_FD, ADDRESS_OF(attr_uptr, perf_event_attr),
		INT(pid), INT(cpu), FD(group_fd), LONG_HEX(flags)),
	CALL(process_vm_readv, 310, 347, 270, 0, R_INT, INT(pid), OUT(lvec, iovec, COUNT(2)),
		ULONG(liovcnt), ADDRESS_OF(rvec, iovec), ULONG(riovcnt), LONG_HEX(flags)),
	CALL(process_vm_writev, 311, 348, 271, 0, R_INT, INT(pid), IN(lvec, iovec, COUNT(2)),
		ULONG(liovcnt), ADDRESS_OF(rvec, iovec), ULONG(riovcnt), LONG_HEX(flags)),
	CALL(kcmp, 312, 349, 272, 0, R_INT, INT(pid1), INT(pid2), INT(type), ULONG(idx1),
		ULONG(idx2)),
	CALL(bpf, 321, 357, 280, DESC, R_INT, AS(cmd, bpf), ADDRESS(uattr), UINT(size)),
	BARE(uretprobe, 335, NONE, NONE, 0, R_INT),
	BARE(uprobe, 336, NONE, NONE, 0, R_INT),
};
/* clang-format on */

const struct syscall_rows tracing_syscalls = { rows, ARRAY_SIZE(rows) };
