/* Copies the arguments of system calls that are lists: argv, iovecs, messages and sets. */
#include "sources/syscalls/bpf/syscall_work.h"

#define STRINGS_MAX 32 /* for one call of put_some_strings() */
#define STRING_RUNS_MAX (CALL_STRINGS_MAX / STRINGS_MAX)
#define COUNTS_PER_RUN 64 /* and as many runs */
#define ENTRY_BYTES_PER_RUN 4096
#define FD_SET_WORDS (CALL_DESCRIPTORS_MAX / 32)

static __always_inline __u32 item_open(struct workspace *work)
{
	__u32 start = work->size;

	work->size = start + sizeof(struct item);
	return start;
}

static __always_inline void item_close(struct workspace *work, __u32 start, int state)
{
	*(__u32 *)record_at(work, start) = (work->size - start - sizeof(struct item)) | state << 16;
}

static __always_inline void item_int(struct workspace *work, __u64 value, __u32 size)
{
	char *at = record_at(work, work->size);

	*(__u32 *)at = size;
	*(__u64 *)(at + sizeof(struct item)) = value;
	work->size += sizeof(struct item) + size;
}

/* Closes an item for what lay at `address`. */
static __always_inline void item_finish(struct workspace *work, __u32 start, int state,
					__u64 address)
{
	if (state == VALUE_FAULT) {
		*(__u64 *)(record_at(work, start) + sizeof(struct item)) = address;
		work->size = start + sizeof(struct item) + sizeof(address);
	}
	item_close(work, start, state);
}

static __always_inline void item_memory(struct workspace *work, __u64 address, __u64 size,
					__u64 limit)
{
	__u32 item = item_open(work);

	item_finish(work, item, memory_append(work, address, size, limit), address);
}

/* One element of argv. Gives VALUE_ABSENT while more may follow. */
VERIFIED_ONCE(1) int put_next_string(struct workspace *work, __u64 array)
{
	if (!work)
		return VALUE_FAULT;

	__u64 string;

	if (!word_read(work, array, work->call.string_count, &string)) {
		fault_at(work, array);
		return work->call.string_count ? VALUE_CUT : VALUE_FAULT;
	}
	if (!string)
		return record_is_full(work) ? VALUE_CUT : VALUE_WHOLE;

	/* Those that do not fit are counted too, to recognise them on the new program's stack. */
	work->call.string_count++;
	if (record_is_full(work))
		return VALUE_ABSENT;

	__u32 item = item_open(work);

	item_finish(work, item, string_append(work, string), string);
	return VALUE_ABSENT;
}

VERIFIED_ONCE(1) int put_some_strings(struct workspace *work, __u64 array)
{
#pragma nounroll
	for (int i = 0; i < STRINGS_MAX; i++) {
		int state = put_next_string(work, array);

		if (state != VALUE_ABSENT)
			return state;
	}
	return VALUE_ABSENT;
}

VERIFIED_ONCE(1) int put_strings(struct workspace *work, __u64 array)
{
#pragma nounroll
	for (int i = 0; i < STRING_RUNS_MAX; i++) {
		int state = put_some_strings(work, array);

		if (state != VALUE_ABSENT)
			return state;
	}
	return VALUE_CUT;
}

/* An iovec as a group: as much of its buffer as the budget covers, and its size. */
VERIFIED_ONCE(2) int put_vector(struct workspace *work, __u64 array, __u64 index)
{
	if (!work)
		return VALUE_FAULT;

	__u64 *vector = work->spare;

	if (!vector_read(work, array, index, vector)) {
		fault_at(work, array);
		return index ? VALUE_CUT : VALUE_FAULT;
	}
	if (record_is_full(work))
		return VALUE_CUT;

	__u64 base = vector[0], size = vector[1];
	__u64 used = work->discarded ? 0 : smaller(size, work->budget);
	__u32 group = item_open(work);

	if (!index)
		work->first_vector = work->size;
	work->budget -= used;
	item_memory(work, base, used, call_settings.string_size);
	item_int(work, size, sizeof(size));
	item_close(work, group, VALUE_WHOLE);
	return VALUE_WHOLE;
}

VERIFIED_ONCE(2) int put_vectors(struct workspace *work, __u64 array, __u64 count)
{
	if (!array)
		return VALUE_FAULT;
#pragma nounroll
	for (__u64 i = 0; i < CALL_VECTORS_MAX; i++) {
		__u64 index = i;

		OPAQUE(index);
		if (index >= count)
			return VALUE_WHOLE;

		int state = put_vector(work, array, index);

		if (state != VALUE_WHOLE)
			return state;
	}
	return count > CALL_VECTORS_MAX ? VALUE_CUT : VALUE_WHOLE;
}

static __always_inline int message_append(struct workspace *work, __u64 message, bool is_output)
{
	__u64 size = masked(work->call.word_size * MESSAGE_LENGTH, sizeof(work->message));
	__u8 room = work->call.room;

	work->first_vector = 0;
	if (bpf_probe_read_user(work->message, size, (void *)message))
		return fault_at(work, message);
	item_memory(work, message_word(work, MESSAGE_NAME),
		    (__u32)message_word(work, MESSAGE_NAME_SIZE), smaller(room, SOCKADDR_MAX));
	if (is_output) {
		if (room == ROOM_UNKNOWN)
			item_close(work, item_open(work), VALUE_ABSENT);
		else
			item_int(work, room, sizeof(room));
		work->call.room >>= 8;
	}
	item_int(work, message_word(work, MESSAGE_NAME_SIZE), sizeof(__u32));

	__u32 item = item_open(work);
	__u64 address = message_word(work, MESSAGE_VECTORS);

	item_finish(work, item,
		    put_vectors(work, address, message_word(work, MESSAGE_VECTOR_COUNT)), address);
	item_int(work, message_word(work, MESSAGE_VECTOR_COUNT), sizeof(__u64));
	item_memory(work, message_word(work, MESSAGE_CONTROL),
		    message_word(work, MESSAGE_CONTROL_SIZE), CALL_CONTROL_SIZE_MAX);
	item_int(work, message_word(work, MESSAGE_CONTROL_SIZE), sizeof(__u64));
	item_int(work, message_word(work, MESSAGE_FLAGS), sizeof(__u32));
	return VALUE_WHOLE;
}

/* A msghdr; or an mmsghdr, as an item of a list. */
VERIFIED_ONCE(3)
int put_message(struct workspace *work, __u64 message, __u64 is_output, __u64 is_element)
{
	if (!work)
		return VALUE_FAULT;
	if (record_is_full(work))
		return VALUE_CUT;
	if (is_element) {
		work->message_item = item_open(work);
		word_read(work, message, MESSAGE_LENGTH, &work->budget);
		work->message[MESSAGE_LENGTH] = work->budget;
		work->budget = is_output ? (__u32)work->budget : ~0ULL;
	}

	int state = message_append(work, message, is_output);

	if (!is_element)
		return state;
	if (is_output)
		item_int(work, work->message[MESSAGE_LENGTH], sizeof(__u32));
	item_finish(work, work->message_item, state, message);
	return VALUE_WHOLE;
}

VERIFIED_ONCE(3) int put_messages(struct workspace *work, __u64 array, __u64 count, __u64 is_output)
{
	if (!work)
		return VALUE_FAULT;
	if (!array)
		return VALUE_FAULT;
#pragma nounroll
	for (__u64 i = 0; i < CALL_MESSAGES_MAX; i++) {
		__u64 index = i;

		OPAQUE(index);
		if (index >= count)
			return VALUE_WHOLE;
		if (put_message(work, array, is_output, true) != VALUE_WHOLE)
			return VALUE_CUT;
		array += MESSAGE_WORDS * work->call.word_size;
	}
	return count > CALL_MESSAGES_MAX ? VALUE_CUT : VALUE_WHOLE;
}

/* The workspace's copy of a msghdr is free to hold these while something is counted. */
enum count_word {
	COUNT_SO_FAR,
	COUNT_NEXT,
	COUNT_END, /* of a directory's entries; 0 for pointers, which end with NULL */
};

/* These give VALUE_ABSENT while more may follow. */
VERIFIED_ONCE(0) int pointer_count(struct workspace *work)
{
	if (!work)
		return VALUE_FAULT;

	__u64 *words = work->message, *value = work->spare;

	if (!word_read(work, words[COUNT_NEXT], words[COUNT_SO_FAR], value))
		return VALUE_FAULT;
	if (!*value)
		return VALUE_WHOLE;
	words[COUNT_SO_FAR]++;
	return VALUE_ABSENT;
}

VERIFIED_ONCE(0) int pointers_count(struct workspace *work)
{
#pragma nounroll
	for (int i = 0; i < COUNTS_PER_RUN; i++) {
		int state = pointer_count(work);

		if (state != VALUE_ABSENT)
			return state;
	}
	return VALUE_ABSENT;
}

/* One copy to the record's free end costs less than reading the length of each entry. */
VERIFIED_ONCE(0) int entries_count(struct workspace *work)
{
	if (!work)
		return VALUE_FAULT;

	volatile __u64 *words = work->message;
	__u64 start = words[COUNT_NEXT];
	__u64 size = smaller(words[COUNT_END] - start, ENTRY_BYTES_PER_RUN);
	char *copy = record_at(work, work->size);

	if (start >= words[COUNT_END])
		return VALUE_WHOLE;
	if (bpf_probe_read_user(copy, size, (void *)start))
		return VALUE_FAULT;
#pragma nounroll
	for (int i = 0; i < COUNTS_PER_RUN && words[COUNT_NEXT] - start < size; i++) {
		/* A length of 0 uses up all the runs, which leaves the count absent. */
		words[COUNT_NEXT] +=
			*(__u16 *)(copy + masked(words[COUNT_NEXT] - start, ENTRY_BYTES_PER_RUN));
		words[COUNT_SO_FAR]++;
	}
	return words[COUNT_NEXT] < words[COUNT_END] ? VALUE_ABSENT : VALUE_WHOLE;
}

/* How many strings or directory entries there are. It is absent if not all could be counted. */
VERIFIED_ONCE(2) int put_count(struct workspace *work, __u32 number, __u64 address)
{
	if (!work)
		return VALUE_ABSENT;

	const struct capture_step *step = step_at(number);
	__u64 *words = work->message;
	int state = VALUE_ABSENT;

	words[COUNT_SO_FAR] = 0;
	words[COUNT_NEXT] = address;
	words[COUNT_END] = 0;
	if (step->capture == CAPTURE_ENTRY_COUNT) {
		words[COUNT_NEXT] += step->header ?: 2 * work->call.word_size;
		words[COUNT_END] = address + work->result;
	}
#pragma nounroll
	for (int i = 0; i < COUNTS_PER_RUN && state == VALUE_ABSENT; i++)
		state = words[COUNT_END] ? entries_count(work) : pointers_count(work);
	if (state != VALUE_WHOLE)
		return VALUE_ABSENT;
	*(__u32 *)record_at(work, work->size) = words[COUNT_SO_FAR];
	work->size += sizeof(__u32);
	return VALUE_WHOLE;
}

VERIFIED_ONCE(0) int put_frame_mask(struct workspace *work)
{
	if (!work)
		return VALUE_ABSENT;

	__u64 address = frame_mask_address(registers_of(bpf_get_current_task_btf()),
					   work->call.word_size == 4);

	return memory_append(work, address, sizeof(__u64), sizeof(__u64)) == VALUE_WHOLE
		       ? VALUE_WHOLE
		       : VALUE_ABSENT;
}

/* The descriptors from `first` on whose bits are set. Gives VALUE_ABSENT if more may follow. */
VERIFIED_ONCE(3) int put_fd_word(struct workspace *work, __u64 set, __u64 first, __u64 count)
{
	if (!work)
		return VALUE_FAULT;

	__u32 bits;

	if (first >= count)
		return VALUE_WHOLE;
	if (bpf_probe_read_user(&bits, sizeof(bits), (char *)set + first / 8))
		return fault_at(work, set);
	if (record_is_full(work))
		return VALUE_CUT;
	if (count - first < 32)
		bits &= (1U << (count - first)) - 1;

		/* Without a branch, which would multiply the paths that the verifier follows. */
#pragma nounroll
	for (int bit = 0; bit < 32; bit++, bits >>= 1) {
		*(__u32 *)record_at(work, work->size) = first + bit;
		work->size += (bits & 1) * sizeof(__u32);
	}
	return VALUE_ABSENT;
}

VERIFIED_ONCE(2) int put_fd_set(struct workspace *work, __u64 set, __u64 count)
{
	if (!set)
		return VALUE_FAULT;
#pragma nounroll
	for (__u64 word = 0; word < FD_SET_WORDS; word++) {
		int state = put_fd_word(work, set, word * 32, count);

		if (state != VALUE_ABSENT)
			return state;
	}
	return count > FD_SET_WORDS * 32 ? VALUE_CUT : VALUE_WHOLE;
}
