/* The system calls of asynchronous I/O: aio and io_uring. */
#include <linux/aio_abi.h>
#include <linux/io_uring.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
STRUCT(io_event, 32, AT(0, data, hex64), AT(8, obj, pointer), AT(16, res, s64), AT(24, res2, s64));
ARRAY(io_events, 0, io_event);
PLAIN(io_events, KERNEL(io_event));

#define IF_DOES(command) IF_IS(16, 2, IOCB_CMD_##command)
#define IOCB(suffix, word, number)                                                                 \
	DECODED(aio_vector##suffix, 2 * (word),                                                    \
		PART(0, iov_base, bytes, .pointer_size = (word), SIZED(word, word)),               \
		PART(word, iov_len, number));                                                      \
	DECODED_ARRAY(aio_vectors##suffix, 0, aio_vector##suffix);                                 \
	DECODED(iocb##suffix, 64, INLINE(0, iocb_head),                                            \
		FOLLOW(24, aio_buf, bytes, SIZED(32, 8), IF_DOES(PWRITE)),                         \
		FOLLOW(24, aio_buf, aio_vectors##suffix, COUNTED(32, 8), WITH_BUFFERS, IF_DOES(PWRITEV)),\
		FOLLOW(24, aio_buf, remote_vectors##suffix, COUNTED(32, 8), IF_DOES(PREADV)),      \
		PART(24, aio_buf, pointer), INLINE(0, iocb_tail));                                 \
	DECODED(iocb_pointer##suffix, word, { NULL, &shape_iocb##suffix, .pointer_size = (word) });\
	DECODED_ARRAY(iocbs##suffix, 0, iocb_pointer##suffix)

DECODED(iocb_head, 64, PART(0, aio_data, hex64), PART(8, aio_key, u32, UNLESS_ZERO),
	PART(12, aio_rw_flags, rw_flags, UNLESS_ZERO), PART(16, aio_lio_opcode, aio_operation),
	PART(18, aio_reqprio, s16, UNLESS_ZERO), PART(20, aio_fildes, fd));
DECODED(iocb_tail, 64, PART(32, aio_nbytes, u64), PART(40, aio_offset, s64),
	PART(56, aio_flags, aio_flags, UNLESS_ZERO),
	PART(60, aio_resfd, fd, IF_ANY(56, 4, IOCB_FLAG_RESFD)));
IOCB(, 8, u64);
IOCB(32, 4, u32);
TWINS(iocb, KERNEL(iocb));
TWINS(iocbs);

DECODED(aio_sigset, 16, FOLLOW(0, sigmask, sigset), PART(8, sigsetsize, u64));
DECODED(aio_sigset32, 8, FOLLOW32(0, sigmask, sigset), PART(4, sigsetsize, u32));
TWINS(aio_sigset, KERNEL(__aio_sigset));

STRUCT(submission_offsets, 40, AT(0, head, u32), AT(4, tail, u32), AT(8, ring_mask, u32),
	AT(12, ring_entries, u32), AT(16, flags, u32), AT(20, dropped, u32), AT(24, array, u32),
	AT(32, user_addr, hex64));
STRUCT(completion_offsets, 40, AT(0, head, u32), AT(4, tail, u32), AT(8, ring_mask, u32),
	AT(12, ring_entries, u32), AT(16, overflow, u32), AT(20, cqes, u32), AT(24, flags, u32),
	AT(32, user_addr, hex64));

/* The kernel fills in the sizes and what follows them, so they mean nothing until it has. */
#define ONCE_SET_UP IF_NOT(20, 4, 0)

DECODED(ring_parameters, 120, PART(8, flags, ring_setup_flags), PART(12, sq_thread_cpu, u32),
	PART(16, sq_thread_idle, u32), PART(24, wq_fd, fd, IF_ANY(8, 4, IORING_SETUP_ATTACH_WQ)),
	PART(0, sq_entries, u32, UNLESS_ZERO), PART(4, cq_entries, u32, UNLESS_ZERO),
	PART(20, features, ring_features, ONCE_SET_UP), PART(40, sq_off, submission_offsets, ONCE_SET_UP),
	PART(80, cq_off, completion_offsets, ONCE_SET_UP));
PLAIN(ring_parameters, KERNEL(io_uring_params));

/* A submission's members take their meaning, and here their names, from its operation. */
#define TARGET PART(4, fd, s32, IF_ANY(1, 1, IOSQE_FIXED_FILE)), PART(4, fd, fd)
#define NAMED_FILE PART(4, dfd, dirfd), FOLLOW(16, path, string)
#define OPERATION(name, arm) INLINE(0, ring_##arm, IF_IS(0, 1, IORING_OP_##name))

DECODED(ring_transfer, 64, TARGET, PART(16, addr, pointer), PART(24, len, u32), PART(8, off, s64),
	PART(28, rw_flags, rw_flags, UNLESS_ZERO));
DECODED(ring_message, 64, TARGET, PART(16, addr, pointer), PART(24, len, u32),
	PART(28, msg_flags, message_flags));
DECODED(ring_poll, 64, TARGET, PART(28, poll32_events, epoll_events));
DECODED(ring_file, 64, TARGET);
DECODED(ring_open, 64, NAMED_FILE, PART(28, open_flags, open_flags), PART(24, mode, octal32));
DECODED(ring_path, 64, NAMED_FILE);
DECODED(ring_timeout, 64, PART(16, addr, pointer), PART(8, count, u64),
	PART(28, timeout_flags, ring_timeout_flags));
DECODED(ring_cancel, 64, PART(16, addr, hex64), PART(28, cancel_flags, ring_cancel_flags));
DECODED(ring_other, 64, PART(4, fd, s32), PART(8, off, hex64, UNLESS_ZERO),
	PART(16, addr, hex64, UNLESS_ZERO), PART(24, len, u32, UNLESS_ZERO),
	PART(28, op_flags, hex32, UNLESS_ZERO));
DECODED(ring_head, 64, PART(0, opcode, ring_operation), PART(1, flags, ring_entry_flags, UNLESS_ZERO));

/* syscall_rings.bpf.c copies the paths of those with NAMED_FILE. */
static const struct part ring_arms[] = {
	OPERATION(READV, transfer), OPERATION(WRITEV, transfer), OPERATION(READ_FIXED, transfer),
	OPERATION(WRITE_FIXED, transfer), OPERATION(READ, transfer), OPERATION(WRITE, transfer),
	OPERATION(SEND, message), OPERATION(RECV, message), OPERATION(SENDMSG, message),
	OPERATION(RECVMSG, message), OPERATION(POLL_ADD, poll), OPERATION(CLOSE, file),
	OPERATION(OPENAT, open), OPERATION(OPENAT2, path), OPERATION(STATX, path),
	OPERATION(UNLINKAT, path), OPERATION(MKDIRAT, path), OPERATION(RENAMEAT, path),
	OPERATION(TIMEOUT, timeout), OPERATION(LINK_TIMEOUT, timeout), OPERATION(ASYNC_CANCEL, cancel),
};
/* clang-format on */

static struct value submission_decode(struct decoding *decoding, struct value bytes)
{
	const struct shape *arm = &shape_ring_other;
	struct tree entry = tree_struct(decoding);

	for (size_t i = 0; i < ARRAY_SIZE(ring_arms); i++)
		if (ring_arms[i].tests[0].value == bytes_number(bytes, 0, 1))
			arm = ring_arms[i].shape;
	tree_add(&entry, NULL, bytes_as(decoding, bytes, &shape_ring_head));
	tree_add(&entry, NULL, bytes_as(decoding, bytes, arm));
	tree_add(&entry, "user_data", value_of_number(&shape_hex64, bytes_number(bytes, 32, 8)));
	return entry.value;
}

/* clang-format off */
DECODED_BY(submission, submission_decode, .size = SUBMISSION_SIZE, .parts = ring_arms,
	.part_count = ARRAY_SIZE(ring_arms));
DECODED_ARRAY(submissions, 0, submission);
SAME(submissions, SUBMISSIONS, submissions);

DECODED(ring_wait, 24, FOLLOW(0, sigmask, sigset), PART(8, sigmask_sz, u32),
	PART(12, min_wait_usec, u32), FOLLOW(16, ts, timespec));
PLAIN(ring_wait);

#define ENTER_EXT_ARG_REG (1 << 6)
#define ENTER_WITH(bits, ...)                                                                      \
	{ { { 3, IORING_ENTER_EXT_ARG | ENTER_EXT_ARG_REG, bits } }, { [4] = __VA_ARGS__ }, .result = R_SAME }

static const struct variant ring_enter_variants[] = {
	ENTER_WITH(0, IN(argp, sigset)),
	ENTER_WITH(IORING_ENTER_EXT_ARG, IN(argp, ring_wait)),
	{},
};

/* The queue has moved on by the time that the call returns. */
#define SUBMITTED BESIDE(IN(submitted, submissions, .is_overwritten = true))

static const struct syscall_row rows[] = {
	CALL(io_setup, 206, 245, 0, MEMORY, R_INT, UINT(nr_events), OUT(ctxp, address)),
	CALL(io_destroy, 207, 246, 1, MEMORY, R_INT, LONG_HEX(ctx)),
	CALL(io_getevents, 208, 247, 4, 0, R_INT, LONG_HEX(ctx_id), LONG(min_nr), LONG(nr),
		OUT(events, io_events, RESULT_UP_TO(2)), IN(timeout, timespec)),
	CALL(io_submit, 209, 248, 2, 0, R_INT, LONG_HEX(ctx_id), LONG(nr),
		IN(iocbpp, iocbs, COUNT(1))),
	CALL(io_cancel, 210, 249, 3, 0, R_INT, LONG_HEX(ctx_id), IN(iocb, iocb),
		ADDRESS_OF(result, io_event)),
	CALL(io_pgetevents, 333, 385, 292, 0, R_INT, LONG_HEX(ctx_id), LONG(min_nr), LONG(nr),
		OUT(events, io_events, RESULT_UP_TO(2)), IN(timeout, timespec),
		IN(usig, aio_sigset)),
	CALL(io_uring_setup, 425, 425, 425, DESC, R_FD, UINT(entries),
		INOUT(params, ring_parameters)),
	VARIED(io_uring_enter, ring_enter, 426, 426, 426, DESC | SIGNAL, R_INT, RING(fd, 3, 4),
		UINT(to_submit, SUBMITTED), UINT(min_complete), AS(flags, ring_enter_flags),
		ADDRESS(argp), ULONG(argsz)),
};
/* clang-format on */

const struct syscall_rows asynchronous_syscalls = { rows, ARRAY_SIZE(rows) };
