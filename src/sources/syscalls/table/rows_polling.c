/* The system calls that wait for descriptors or futexes, or make something to wait for. */
#include <linux/eventpoll.h>
#include <linux/futex.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
STRUCT(futex_waiter, 24, AT(0, val, hex64), AT(8, uaddr, pointer), AT(16, flags, futex2_flags));
ARRAY(futex_waiters, 0, futex_waiter);
ARRAY(futex_pair, 48, futex_waiter);
SAME(futex_waiters, MEMORY, futex_waiters, KERNEL(futex_waitv));
SAME(futex_pair, MEMORY, futex_pair, KERNEL(futex_waitv));

#define BITSET AS(val3, futex_bitset)
#define FUTEX(command, ...)                                                                        \
	{ { { 1, (uint32_t)FUTEX_CMD_MASK, FUTEX_##command } }, { [2] = __VA_ARGS__ }, .result = R_SAME }
#define FUTEX_VARIANTS(time)                                                                       \
	FUTEX(WAIT, UINT(val), IN(utime, time), IGNORED(uaddr2), IGNORED(val3)),                   \
	FUTEX(WAKE, INT(val), IGNORED(utime), IGNORED(uaddr2), IGNORED(val3)),                     \
	FUTEX(WAIT_BITSET, UINT(val), IN(utime, time), IGNORED(uaddr2), BITSET),                   \
	FUTEX(WAKE_BITSET, INT(val), IGNORED(utime), IGNORED(uaddr2), BITSET),                     \
	FUTEX(REQUEUE, INT(val), INT(utime), ADDRESS(uaddr2), IGNORED(val3)),                      \
	FUTEX(CMP_REQUEUE, INT(val), INT(utime)),                                                  \
	FUTEX(WAKE_OP, INT(val), INT(utime), [5] = AS(val3, futex_wake_operation)),                \
	FUTEX(LOCK_PI, IGNORED(val), IN(utime, time), IGNORED(uaddr2), IGNORED(val3)),             \
	FUTEX(LOCK_PI2, IGNORED(val), IN(utime, time), IGNORED(uaddr2), IGNORED(val3)),            \
	FUTEX(UNLOCK_PI, IGNORED(val), IGNORED(utime), IGNORED(uaddr2), IGNORED(val3)),            \
	FUTEX(TRYLOCK_PI, IGNORED(val), IGNORED(utime), IGNORED(uaddr2), IGNORED(val3)),           \
	FUTEX(WAIT_REQUEUE_PI, UINT(val), IN(utime, time), ADDRESS(uaddr2), IGNORED(val3)),        \
	FUTEX(CMP_REQUEUE_PI, INT(val), INT(utime))

const struct variant futex_variants[] = { FUTEX_VARIANTS(timespec), {} };
const struct variant futex_time64_variants[] = { FUTEX_VARIANTS(timespec64), {} };

static const struct variant epoll_ctl_variants[] = {
	WHEN(IS(1, EPOLL_CTL_DEL), [3] = IGNORED(event)),
	{},
};

static const struct syscall_row rows[] = {
	CALL(poll, 7, 168, NONE, DESC, R_INT, INOUT(ufds, pollfds, COUNT(1)), UINT(nfds),
		INT(timeout_msecs)),
	CALL(select, 23, NONE, NONE, DESC, R_INT, INT(n), FD_SET_OF(inp), FD_SET_OF(outp),
		FD_SET_OF(exp), TIMEOUT_AND_LEFT(tvp, timeval, 4)),
	VARIED(futex, futex, 202, 240, 98, 0, R_INT, ADDRESS(uaddr), AS(op, futex_op), UINT(val),
		ADDRESS(utime), ADDRESS(uaddr2), HEX(val3)),
	CALL(epoll_create, 213, 254, NONE, DESC, R_FD, INT(size)),
	BARE(epoll_ctl_old, 214, NONE, NONE, 0, R_INT),
	BARE(epoll_wait_old, 215, NONE, NONE, 0, R_INT),
	CALL(epoll_wait, 232, 256, NONE, DESC, R_INT, FD(epfd),
		OUT(events, epoll_events, RESULT_UP_TO(2)), INT(maxevents), INT(timeout)),
	VARIED(epoll_ctl, epoll_ctl, 233, 255, 21, DESC, R_INT, FD(epfd), AS(op, epoll_op), FD(fd),
		IN(event, epoll_event)),
	BARE(inotify_init, 253, 291, NONE, DESC, R_FD),
	CALL(inotify_add_watch, 254, 292, 27, FILES | DESC, R_INT, FD(fd), PATH(pathname),
		AS(mask, inotify_mask)),
	CALL(inotify_rm_watch, 255, 293, 28, DESC, R_INT, FD(fd), INT(wd)),
	CALL(pselect6, 270, 308, 72, DESC, R_INT, INT(n), FD_SET_OF(inp), FD_SET_OF(outp),
		FD_SET_OF(exp), TIMEOUT_AND_LEFT(tsp, timespec, 4), IN(sig, select_mask)),
	CALL(ppoll, 271, 309, 73, DESC, R_INT, INOUT(ufds, pollfds, COUNT(1)), UINT(nfds),
		TIMEOUT_AND_LEFT(tsp, timespec, 2), IN(sigmask, sigset), ULONG(sigsetsize)),
	CALL(set_robust_list, 273, 311, 99, 0, R_INT, ADDRESS_OF(head, robust_list_head), ULONG(len)),
	CALL(get_robust_list, 274, 312, 100, 0, R_INT, INT(pid), OUT(head_ptr, address),
		OUT(len_ptr, long)),
	CALL(epoll_pwait, 281, 319, 22, DESC, R_INT, FD(epfd),
		OUT(events, epoll_events, RESULT_UP_TO(2)), INT(maxevents), INT(timeout),
		IN(sigmask, sigset), ULONG(sigsetsize)),
	CALL(eventfd, 284, 323, NONE, DESC, R_FD, UINT(count)),
	CALL(eventfd2, 290, 328, 19, DESC, R_FD, UINT(count), AS(flags, eventfd_flags)),
	CALL(epoll_create1, 291, 329, 20, DESC, R_FD, AS(flags, cloexec_flags)),
	CALL(inotify_init1, 294, 332, 26, DESC, R_FD, AS(flags, inotify_flags)),
	CALL(epoll_pwait2, 441, 441, 441, DESC, R_INT, FD(epfd),
		OUT(events, epoll_events, RESULT_UP_TO(2)), INT(maxevents),
		IN(timeout, timespec64), IN(sigmask, sigset), ULONG(sigsetsize)),
	CALL(futex_waitv, 449, 449, 449, 0, R_INT, IN(waiters, futex_waiters, COUNT(1)),
		UINT(nr_futexes), HEX(flags), IN(timeout, timespec64), AS(clockid, clock)),
	CALL(futex_wake, 454, 454, 454, 0, R_INT, ADDRESS(uaddr), LONG_HEX(mask), INT(nr),
		AS(flags, futex2_flags)),
	CALL(futex_wait, 455, 455, 455, 0, R_INT, ADDRESS(uaddr), ULONG(val), LONG_HEX(mask),
		AS(flags, futex2_flags), IN(timeout, timespec64), AS(clockid, clock)),
	CALL(futex_requeue, 456, 456, 456, 0, R_INT, IN(waiters, futex_pair), HEX(flags),
		INT(nr_wake), INT(nr_requeue)),
};
/* clang-format on */

const struct syscall_rows polling_syscalls = { rows, ARRAY_SIZE(rows) };
