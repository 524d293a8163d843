/*
 * Copies the submissions that io_uring_enter is about to take. The call's arguments do not say
 * where the queue is, so it is read through the kernel's own mapping of it.
 */
#include "bpf/path.h"
#include "sources/syscalls/bpf/syscall_work.h"

#define ENTER_REGISTERED_RING (1 << 4)
#define REGISTERED_RINGS_MAX 16

#define SETUP_SQPOLL (1 << 1) /* a kernel thread takes the submissions, and not the call */
#define SETUP_SQE128 (1 << 10)
#define SETUP_NO_SQARRAY (1 << 16)
#define SETUP_UNKNOWN (~0U << 19) /* from SQE_MIXED on, a flag may lay the queue out anew */

/* OPENAT, STATX, OPENAT2, RENAMEAT, UNLINKAT and MKDIRAT have a path in `addr`. */
#define OPERATIONS_WITH_PATH (1ULL << 18 | 1ULL << 21 | 1ULL << 28 | 7ULL << 35)
#define SUBMISSION_ADDRESS 16

#define READ(type, object, member) KERNEL_READ(type, object, call_settings.member)

/* What is kept in the workspace's copy of a msghdr, since the stack has little room. */
enum {
	RING_ENTRIES,
	RING_ORDER,
	RING_MASK,
	RING_STRIDE,
	RING_HEAD,
	RING_COUNT
};

/* The struct io_ring_ctx of the call. For a file that is no ring, it is something else. */
static __always_inline __u64 ring_of_call(struct workspace *work)
{
	__u32 fd = argument_of(work, 0);
	__u64 file = 0;

	if (!(argument_of(work, 3) & ENTER_REGISTERED_RING))
		file = file_of_descriptor(fd);
	else if (fd < REGISTERED_RINGS_MAX)
		file = KERNEL_READ(__u64, READ(__u64, bpf_get_current_task(), task_rings),
				   call_settings.registered_rings + fd * sizeof(file));
	return READ(__u64, file, file_private);
}

/* Returns whether the call has submissions that can be read. */
VERIFIED_ONCE(0) int queue_find(struct workspace *work)
{
	if (!work)
		return false;

	__u64 ring = ring_of_call(work), shared = READ(__u64, ring, ring_shared);
	__u32 flags = READ(__u32, ring, ring_flags), size = READ(__u32, ring, ring_size);

	/* Only a ring has its size in these three places. */
	if (!size || READ(__u32, shared, shared_size) != size ||
	    READ(__u32, shared, shared_mask) != size - 1 || flags & (SETUP_SQPOLL | SETUP_UNKNOWN))
		return false;
	work->message[RING_MASK] = size - 1;
	work->message[RING_STRIDE] = flags & SETUP_SQE128 ? 2 * SUBMISSION_SIZE : SUBMISSION_SIZE;
	work->message[RING_ORDER] = flags & SETUP_NO_SQARRAY ? 0 : READ(__u64, ring, ring_order);
	work->message[RING_ENTRIES] = READ(__u64, ring, ring_entries);
	work->message[RING_HEAD] = READ(__u32, ring, ring_head);

	__u32 queued = READ(__u32, shared, shared_tail) - work->message[RING_HEAD];

	work->message[RING_COUNT] = smaller(smaller(queued, size), (__u32)argument_of(work, 1));
	return work->message[RING_COUNT] != 0;
}

VERIFIED_ONCE(1) int put_submission(struct workspace *work, __u64 position)
{
	if (!work || position >= work->message[RING_COUNT] ||
	    work->size + SUBMISSION_SIZE > work->limit)
		return false;

	__u64 index = (work->message[RING_HEAD] + position) & work->message[RING_MASK];

	if (work->message[RING_ORDER])
		index = KERNEL_READ(__u32, work->message[RING_ORDER], index * sizeof(__u32));
	/* The kernel stops at an index that lies past the queue. */
	if (index > work->message[RING_MASK] ||
	    bpf_probe_read_kernel(record_at(work, work->size), SUBMISSION_SIZE,
				  (char *)work->message[RING_ENTRIES] +
					  index * work->message[RING_STRIDE]))
		return false;
	work->size += SUBMISSION_SIZE;
	return true;
}

/* `offset` is where the submission lies in the record. */
VERIFIED_ONCE(1) int put_submitted_path(struct workspace *work, __u32 offset)
{
	if (!work)
		return VALUE_ABSENT;

	__u8 operation = *record_at(work, offset);

	if (operation >= 64 || !(OPERATIONS_WITH_PATH >> operation & 1))
		return VALUE_ABSENT;
	return put_region(work, *(__u64 *)record_at(work, offset + SUBMISSION_ADDRESS), ~0ULL, 0);
}

VERIFIED_ONCE(0) int put_submissions(struct workspace *work)
{
	if (!work || !call_settings.shared_size || !(__u32)argument_of(work, 1) ||
	    record_is_full(work) || !queue_find(work))
		return VALUE_ABSENT;

	__u32 start = work->size, first = start + sizeof(struct item) + sizeof(__u64);

	/* The first region has no address in the program. */
	*(__u64 *)(record_at(work, start) + sizeof(struct item)) = 0;
	work->size = first;
#pragma nounroll
	for (__u64 i = 0; i < CALL_SUBMISSIONS_MAX; i++)
		if (!put_submission(work, i))
			break;
	work->budget = work->size;

	int state = work->size - first < work->message[RING_COUNT] * SUBMISSION_SIZE ? VALUE_CUT
										     : VALUE_WHOLE;

	*(__u32 *)record_at(work, start) = (work->size - start - sizeof(struct item)) | state << 16;
#pragma nounroll
	for (__u32 i = 0; i < CALL_SUBMISSIONS_MAX; i++) {
		__u32 offset = first + i * SUBMISSION_SIZE;

		OPAQUE(offset);
		if (offset >= work->budget)
			break;
		put_submitted_path(work, offset);
	}
	return state;
}
