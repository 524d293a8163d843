/* Copies a struct, or an array of them, with what their pointers lead to. See event/decode.h. */
#include "sources/syscalls/bpf/syscall_work.h"

/* The workspace's copy of a msghdr holds where the element lies, and each of its pointees. */
_Static_assert(STEP_POINTEES_MAX < MESSAGE_WORDS, "no room for the addresses of pointees");

static __always_inline __u64 number_at(struct workspace *work, __u64 address, __u64 size)
{
	__u64 *number = work->spare;

	*number = 0;
	OPAQUE(size);
	if (size && size <= sizeof(*number))
		bpf_probe_read_user(number, size, (void *)address);
	return *number;
}

/* A `size` of ~0 stands for a string. A region that cannot be read is left out. */
VERIFIED_ONCE(3) int put_region(struct workspace *work, __u64 address, __u64 size, __u64 limit)
{
	if (!work)
		return VALUE_FAULT;
	if (record_is_full(work))
		return VALUE_CUT;

	__u32 start = work->size;

	*(__u64 *)(record_at(work, start) + sizeof(struct item)) = address;
	work->size += sizeof(struct item) + sizeof(address);

	int state = size == ~0ULL ? string_append(work, address)
				  : memory_append(work, address, size, limit);

	*(__u32 *)record_at(work, start) = (work->size - start - sizeof(struct item)) | state << 16;
	if (state == VALUE_FAULT)
		work->size = start;
	return state;
}

VERIFIED_ONCE(2) int put_pointee(struct workspace *work, __u32 number, __u32 position)
{
	if (!work)
		return VALUE_FAULT;

	const struct pointee *pointee = &call_plans.pointees[masked(number, POINTEES_MAX)];
	__u64 base = work->message[masked(pointee->parent, MESSAGE_WORDS)], count = 1;
	__u64 *address = &work->message[masked(position + 1, MESSAGE_WORDS)];

	*address = 0;
	if (!base || ((number_at(work, base + pointee->test_offset, pointee->test_size) &
		       pointee->mask) == pointee->value) == pointee->is_negated)
		return VALUE_ABSENT;
	/* What lies past the size that the caller gave is no pointer. */
	if (!pointee->parent && pointee->offset + pointee->size > work->budget)
		return VALUE_ABSENT;
	*address = number_at(work, base + pointee->offset, pointee->size);
	if (!*address)
		return VALUE_ABSENT;
	if (pointee->count_size)
		count = smaller(number_at(work, base + pointee->count_offset, pointee->count_size),
				~0U);
	return put_region(work, *address, pointee->unit ? count * pointee->unit : ~0ULL,
			  pointee->limit);
}

/* Returns VALUE_CUT if any was cut, and else VALUE_WHOLE. */
VERIFIED_ONCE(2) int put_pointees(struct workspace *work, __u32 first, __u64 count)
{
	int states = 0;

#pragma nounroll
	for (__u64 i = 0; i < STEP_POINTEES_MAX; i++) {
		__u64 index = i;

		OPAQUE(index);
		if (index >= count)
			break;

		int state = put_pointee(work, first + index, index);

		states |= state & ~(state << 1);
	}
	return states & VALUE_CUT;
}

VERIFIED_ONCE(3) int put_regions(struct workspace *work, __u32 number, __u64 address, __u64 size)
{
	if (!work)
		return VALUE_FAULT;

	const struct capture_step *step = step_at(number);
	int state = put_region(work, address, size, step->limit);

	if (state == VALUE_FAULT)
		return state;
	work->budget = smaller(size, step->limit);
#pragma nounroll
	for (int i = 0; i < CALL_VECTORS_MAX; i++) {
		work->message[0] = address;
		state |= put_pointees(work, step->first_pointee, step->pointee_count);
		if (!step->stride || work->budget <= step->stride)
			break;
		address += step->stride;
		work->budget -= step->stride;
	}
	return state & VALUE_CUT;
}
