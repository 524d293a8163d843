/* Copies a struct, or an array of them, with what their pointers lead to. See event/decode.h. */
#include "sources/syscalls/bpf/syscall_work.h"

/* The workspace's copy of a msghdr holds where the element lies, and each of its pointees. */
_Static_assert(STEP_POINTEES_MAX < MESSAGE_WORDS, "no room for the addresses of pointees");

/* A call's `room` has this many bits for each of four pointees. */
#define ROOM_BITS 16
#define ROOM_MAX ((1ULL << ROOM_BITS) - 1)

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

	const struct pointee *pointee = pointee_at(number);
	__u64 base = work->message[masked(pointee->parent, MESSAGE_WORDS)];
	__u64 *address = &work->message[masked(position + 1, MESSAGE_WORDS)];

	*address = 0;
	/* What lies past the size that the caller gave is no pointer. */
	if (!base || (!pointee->parent && pointee->offset + pointee->size > work->budget))
		return VALUE_ABSENT;
	*address = pointee_address(work, pointee, base);
	if (pointee->flags & POINTEE_DESCRIPTOR)
		return put_file_name(work, *address);
	if (!*address)
		return VALUE_ABSENT;

	__u64 count = pointee_count(work, pointee, base), limit = pointee->limit;

	if (pointee->flags & POINTEE_OUTPUT) {
		__u64 shift = position % 4 * ROOM_BITS;

		if (!work->is_output) {
			if (pointee->count_size)
				work->call.room &=
					~((ROOM_MAX - smaller(count, ROOM_MAX)) << shift);
			*address = 0;
			return VALUE_ABSENT;
		}
		limit = smaller(limit, (work->call.room >> shift & ROOM_MAX) * pointee->unit);
		if (!limit)
			return VALUE_ABSENT;
		if (pointee->flags & POINTEE_RESULT_COUNTS)
			count = (__u32)work->result + pointee->header;
	}
	if (pointee->flags & POINTEE_VECTORS) {
		work->vectors = *address;
		work->vector_count = count;
		work->vector_flags = pointee->flags;
	}
	return put_region(work, *address, pointee->unit ? count * pointee->unit : ~0ULL, limit);
}

VERIFIED_ONCE(0) int put_vector_regions(struct workspace *work)
{
	if (!work)
		return VALUE_FAULT;

	__u64 *vector = work->spare;

#pragma nounroll
	for (__u64 i = 0; i < CALL_VECTORS_MAX; i++) {
		__u64 index = i;

		OPAQUE(index);
		if (index >= work->vector_count)
			break;
		if (work->vector_flags & POINTEE_STRINGS)
			put_region(work, number_at(work, work->vectors + 8 * index, 8), ~0ULL, 0);
		else if (vector_read(work, work->vectors, index, vector))
			put_region(work, vector[0], smaller(vector[1], ~0U),
				   call_settings.string_size);
		else
			break;
	}
	return VALUE_WHOLE;
}

/* Returns VALUE_CUT if any was cut, and else VALUE_WHOLE. */
VERIFIED_ONCE(2) int put_pointees(struct workspace *work, __u32 first, __u64 count)
{
	int states = 0;

	if (!work)
		return VALUE_FAULT;
	work->vector_count = 0;
#pragma nounroll
	for (__u64 i = 0; i < STEP_POINTEES_MAX; i++) {
		__u64 index = i;

		OPAQUE(index);
		if (index >= count)
			break;

		int state = put_pointee(work, first + index, index);

		states |= state & ~(state << 1);
	}
	if (work->vector_count)
		put_vector_regions(work);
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
	work->is_output = step->is_output;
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
