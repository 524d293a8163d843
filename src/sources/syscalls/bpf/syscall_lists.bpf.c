/* Copies the arguments of system calls that are lists: argv, iovecs, messages and sets. */
#include "sources/syscalls/bpf/syscall_work.h"

#define STRINGS_MAX 32 /* for one call of put_some_strings() */
#define STRING_RUNS_MAX (CALL_STRINGS_MAX / STRINGS_MAX)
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

	__u64 base, size;

	if (!word_read(work, array, 2 * index, &base) ||
	    !word_read(work, array, 2 * index + 1, &size)) {
		fault_at(work, array);
		return index ? VALUE_CUT : VALUE_FAULT;
	}
	if (record_is_full(work))
		return VALUE_CUT;

	__u64 used = work->discarded ? 0 : smaller(size, work->budget);
	__u32 group = item_open(work);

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

/* A cmsghdr as a group. Returns how far the next one is, or 0 if this is none. */
VERIFIED_ONCE(2) int put_control(struct workspace *work, __u64 address, __u64 left)
{
	__u32 kind[2];
	__u64 size;

	if (!work || record_is_full(work))
		return 0;

	__u64 word = work->call.word_size, header = word + sizeof(kind);

	if (!word_read(work, address, 0, &size) ||
	    bpf_probe_read_user(kind, sizeof(kind), (char *)address + word))
		return fault_at(work, address), 0;
	if (size < header || size > left)
		return 0;

	__u32 group = item_open(work);

	item_int(work, kind[0], sizeof(*kind));
	item_int(work, kind[1], sizeof(*kind));
	item_memory(work, address + header, size - header, SOCKADDR_MAX);
	item_close(work, group, VALUE_WHOLE);
	return (int)((size + word - 1) & -word);
}

VERIFIED_ONCE(2) int put_controls(struct workspace *work, __u64 address, __u64 size)
{
	__u64 end = address + size;

	if (!address)
		return VALUE_FAULT;
#pragma nounroll
	for (int i = 0; i < CALL_CONTROLS_MAX && address < end; i++) {
		__u32 step = put_control(work, address, end - address);

		if (!step)
			break;
		address += step;
	}
	return address < end ? VALUE_CUT : VALUE_WHOLE;
}

/* Of the message that was last copied to the workspace. */
static __always_inline __u64 message_word(struct workspace *work, enum message_word index)
{
	__u64 size = work->call.word_size & 12;
	__u64 bytes = *(__u64 *)((char *)work->message + index * size);

	return bytes & ~0ULL >> (64 - 8 * size);
}

static __always_inline int message_append(struct workspace *work, __u64 message, bool is_output)
{
	__u64 size = masked(work->call.word_size * MESSAGE_LENGTH, sizeof(work->message));

	if (bpf_probe_read_user(work->message, size, (void *)message))
		return fault_at(work, message);
	item_memory(work, message_word(work, MESSAGE_NAME),
		    (__u32)message_word(work, MESSAGE_NAME_SIZE), (__u8)work->call.room);
	if (is_output)
		work->call.room >>= 8;

	__u32 item = item_open(work);
	__u64 address = message_word(work, MESSAGE_VECTORS);

	item_finish(work, item,
		    put_vectors(work, address, message_word(work, MESSAGE_VECTOR_COUNT)), address);

	item = item_open(work);
	address = message_word(work, MESSAGE_CONTROL);
	item_finish(work, item,
		    put_controls(work, address, message_word(work, MESSAGE_CONTROL_SIZE)), address);

	/* The kernel ignores the flags of a message that is sent. */
	if (is_output)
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
		work->budget = is_output ? (__u32)work->budget : ~0ULL;
	}

	int state = message_append(work, message, is_output);

	if (!is_element)
		return state;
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
