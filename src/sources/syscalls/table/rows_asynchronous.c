/* The system calls of asynchronous I/O: aio and io_uring. */
#include "sources/syscalls/table/rows.h"

/* clang-format off */
static const struct syscall_row rows[] = {
	CALL(io_setup, 206, 245, 0, MEMORY, R_INT, UINT(nr_events), OUT(ctxp, address)),
	CALL(io_destroy, 207, 246, 1, MEMORY, R_INT, LONG_HEX(ctx)),
	CALL(io_getevents, 208, 247, 4, 0, R_INT, LONG_HEX(ctx_id), LONG(min_nr), LONG(nr),
		ADDRESS_OF(events, io_event), IN(timeout, timespec)),
	CALL(io_submit, 209, 248, 2, 0, R_INT, LONG_HEX(ctx_id), LONG(nr), ADDRESS(iocbpp)),
	CALL(io_cancel, 210, 249, 3, 0, R_INT, LONG_HEX(ctx_id), ADDRESS_OF(iocb, iocb),
		ADDRESS_OF(result, io_event)),
	CALL(io_pgetevents, 333, 385, 292, 0, R_INT, LONG_HEX(ctx_id), LONG(min_nr), LONG(nr),
		ADDRESS_OF(events, io_event), IN(timeout, timespec), ADDRESS_OF(usig, __aio_sigset)),
	CALL(io_uring_setup, 425, 425, 425, DESC, R_FD, UINT(entries),
		ADDRESS_OF(params, io_uring_params)),
	CALL(io_uring_enter, 426, 426, 426, DESC | SIGNAL, R_INT, FD(fd), UINT(to_submit),
		UINT(min_complete), HEX(flags), ADDRESS(argp), ULONG(argsz)),
	CALL(io_uring_register, 427, 427, 427, DESC | MEMORY, R_INT, FD(fd), UINT(opcode),
		ADDRESS(arg), UINT(nr_args)),
};
/* clang-format on */

const struct syscall_rows asynchronous_syscalls = { rows, ARRAY_SIZE(rows) };
