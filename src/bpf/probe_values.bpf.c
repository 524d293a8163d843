/* Routines for generated code: read memory, append items to a record, and test strings. */
#include <linux/fcntl.h>

#include "bpf/path.h"
#include "bpf/pattern.h"
#include "bpf/routine.h"

#define PAGE_SIZE_MIN 4096

extern struct bpf_map call_entries;

static __always_inline bool is_kernel_address(__u64 address)
{
#ifdef __TARGET_ARCH_x86
	return address >> 63;
#else
	/* The top byte of a user's pointer may be a tag. */
	return address >> 55 & 1;
#endif
}

/* Passes on the result of a read, and leaves word of a page that was not there for call_defer(). */
static __always_inline long user_read_check(long result, __u64 address, bool waits)
{
	if (waits && probe_config.defers_calls && result < 0 && address >= PAGE_SIZE_MIN) {
		struct entry *saved =
			bpf_task_storage_get(&call_entries, bpf_get_current_task_btf(), NULL,
					     BPF_LOCAL_STORAGE_GET_F_CREATE);

		if (saved)
			saved->faults = 1;
	}
	return result;
}

static __always_inline long bytes_read(void *to, __u64 size, __u64 address, bool waits)
{
	if (is_kernel_address(address))
		return bpf_probe_read_kernel(to, size, (void *)address);
	if (waits && probe_config.may_sleep)
		return bpf_copy_from_user(to, size, (void *)address);
	return user_read_check(bpf_probe_read_user(to, size, (void *)address), address, waits);
}

/*
 * No helper of older kernels both faults pages in and stops at a NUL, so they are touched first.
 * The verifier must know `room`, which is at least `size`, as a constant.
 */
static __always_inline long string_read(void *to, __u64 size, __u64 room, __u64 address, bool waits)
{
	if (is_kernel_address(address))
		return bpf_probe_read_kernel_str(to, size, (void *)address);

	long length = bpf_probe_read_user_str(to, size, (void *)address);

	if (!waits || !probe_config.may_sleep)
		return user_read_check(length, address, waits);
	if (length >= 0)
		return length;
#pragma nounroll
	for (__u64 ahead = 0; ahead < room + PAGE_SIZE_MIN; ahead += PAGE_SIZE_MIN) {
		if (bpf_copy_from_user(to, 1, (void *)(address + at_most(ahead, size - 1))))
			break;
	}
	return bpf_probe_read_user_str(to, size, (void *)address);
}

/* Gives 0 if they are equal. It never leaves early, so that the verifier has one path to follow. */
ROUTINE __u64 words_differ(const __u64 *a, const __u64 *b, __u64 count)
{
	__u64 difference = 0;

#pragma nounroll
	for (__u64 i = 0; i < count; i++)
		difference |= a[i] ^ b[i];
	return difference;
}

/* The verifier allows little arithmetic on a pointer, but any on a number that was read. */
ROUTINE __u64 address_of(void *pointer)
{
	return KERNEL_READ(__u64, &pointer, 0);
}

/* The record was sized for all its items, so the bound is only for the verifier. */
static __always_inline struct item *item_at(struct record *record, __u64 start, __u64 room)
{
	return (void *)record + at_most(start, probe_config.capacity - sizeof(struct item) - room);
}

/* These return the item's offset in the record. */
static __always_inline __u64 item_close(struct record *record, struct item *item, __u32 size,
					enum value_state state)
{
	__u32 start = record->size;

	item->size = size;
	item->state = state;
	record->size = start + sizeof(*item) + size;
	return start;
}

ROUTINE __u64 put_empty(struct record *record, enum value_state state)
{
	return item_close(record, item_at(record, record->size, 0), 0, state);
}

ROUTINE __u64 put_fault(struct record *record)
{
	struct item *item = item_at(record, record->size, sizeof(__u64));

	*(__u64 *)(item + 1) = FAULT_UNPLACED;
	return item_close(record, item, sizeof(__u64), VALUE_FAULT);
}

ROUTINE __u64 put_int(struct record *record, __u64 value, __u64 size)
{
	struct item *item = item_at(record, record->size, sizeof(value));

	*(__u64 *)(item + 1) = value;
	return item_close(record, item, size, VALUE_WHOLE);
}

/* One byte more than the limit is read, to tell a string that fits exactly from one that is cut. */
static __always_inline __u64 string_put(struct record *record, __u64 address, __u64 limit,
					__u64 is_array, bool waits)
{
	struct item *item = item_at(record, record->size, limit + 2);

	long length = string_read(item + 1, limit + 2 - is_array, limit + 2, address, waits);

	if (length < 0)
		return address ? put_fault(record) : item_close(record, item, 0, VALUE_FAULT);
	/* The count includes the NUL, but older kernels give 0 for an empty string of a user's. */
	length -= length > 0;
	if ((__u64)length > limit)
		return item_close(record, item, limit, VALUE_CUT);
	return item_close(record, item, length, VALUE_WHOLE);
}

static __always_inline __u64 bytes_put(struct record *record, __u64 address, __s64 size,
				       __u64 limit, bool waits)
{
	struct item *item = item_at(record, record->size, limit);
	__u64 taken = at_most(size, limit);

	if (size < 0 || (taken && bytes_read(item + 1, taken, address, waits)))
		return address ? put_fault(record) : item_close(record, item, 0, VALUE_FAULT);
	return item_close(record, item, taken, taken < (__u64)size ? VALUE_CUT : VALUE_WHOLE);
}

/* Adds bytes to the item at `start`, which is the record's last, until that has `limit`. */
static __always_inline long bytes_join(struct record *record, __u64 start, __u64 address,
				       __s64 size, __u64 limit, bool waits)
{
	struct item *item = item_at(record, start, limit);
	__u64 had = at_most(item->size, limit);
	__u64 taken = at_most(at_most(size, limit - had), limit);

	if (size < 0 || (taken && bytes_read((char *)(item + 1) + had, taken, address, waits)))
		return 1;
	item->size = had + taken;
	if (had + size > limit)
		item->state = VALUE_CUT;
	record->size = start + sizeof(*item) + item->size;
	return 0;
}

/*
 * The routines that read memory. text_read() takes at most `limit` characters and adds a NUL; it
 * and memory_read() give 0 unless they fail. The kernel walks a map under a lock, where no read may
 * wait for a page, so each has a twin whose name ends in _locked.
 */
#define READERS(suffix, waits)                                                                     \
	ROUTINE long memory_read##suffix(void *to, __u64 size, __u64 address)                      \
	{                                                                                          \
		return bytes_read(to, size, address, waits);                                       \
	}                                                                                          \
	ROUTINE __u64 text_read##suffix(void *to, __u64 limit, __u64 address)                      \
	{                                                                                          \
		return string_read(to, limit + 1, limit + 1, address, waits) < 0;                  \
	}                                                                                          \
	ROUTINE long memory_read_some##suffix(void *to, __u64 limit, __u64 address, __u64 count)   \
	{                                                                                          \
		return bytes_read(to, at_most(count, limit), address, waits);                      \
	}                                                                                          \
	ROUTINE __u64 text_read_some##suffix(void *to, __u64 limit, __u64 address, __u64 count)    \
	{                                                                                          \
		return count &&                                                                    \
		       string_read(to, at_most(count, limit) + 1, limit + 1, address, waits) < 0;  \
	}                                                                                          \
	ROUTINE __u64 put_string##suffix(struct record *record, __u64 address, __u64 limit,        \
					 __u64 is_array)                                           \
	{                                                                                          \
		return string_put(record, address, limit, is_array, waits);                        \
	}                                                                                          \
	ROUTINE __u64 put_bytes##suffix(struct record *record, __u64 address, __s64 size,          \
					__u64 limit)                                               \
	{                                                                                          \
		return bytes_put(record, address, size, limit, waits);                             \
	}                                                                                          \
	ROUTINE long join_bytes##suffix(struct record *record, __u64 start, __u64 address,         \
					__s64 size, __u64 limit)                                   \
	{                                                                                          \
		return bytes_join(record, start, address, size, limit, waits);                     \
	}

READERS(, true)
READERS(_locked, false)

_Static_assert(JOINED_SIZE_MAX <= SCRATCH_WALK_SIZE, "the walk follows the last record");
_Static_assert(sizeof(struct path_walk) <= SCRATCH_WALK_SIZE, "the walk fits its part of scratch");

static long path_climb(__u64 index __attribute__((unused)), struct path_walk **walk)
{
	return !path_continue(*walk, 1);
}

/*
 * A dentry does not say through which mount it was reached. That of the task's root is tried, or of
 * its working directory if only that is on the same file system. From any other, the walk ends at
 * the root of the dentry's own file system, and the path starts with "...".
 */
static __always_inline bool path_begin_dentry(struct path_walk *walk, __u64 dentry)
{
	__u64 root = PATH_READ(bpf_get_current_task(), task_fs) + path_offsets.fs_root;

	bpf_probe_read_kernel(&walk->at, sizeof(walk->at), (void *)root);
	if (PATH_READ(walk->at.dentry, dentry_super) != PATH_READ(dentry, dentry_super))
		bpf_probe_read_kernel(&walk->at, sizeof(walk->at),
				      (void *)path_of_working_directory());
	walk->at.dentry = dentry;
	if (!path_begin_there(walk))
		return false;
	/* The root of a file system is its own parent, as a pipe is, but is called "/". */
	if (PATH_READ(dentry, dentry_parent) == dentry &&
	    KERNEL_READ(char, PATH_READ(dentry, dentry_name), 0) == '/') {
		walk->start = PATH_SIZE;
		walk->done = false;
	}
	return true;
}

static __always_inline bool path_begin_from(struct path_walk *walk, __u64 from,
					    enum path_start start)
{
	if (start == PATH_OF_DENTRY)
		return path_begin_dentry(walk, from);
	if (start == PATH_OF_FILE)
		from += path_offsets.file_path;
	else if (start == PATH_OF_DESCRIPTOR && (int)from == AT_FDCWD)
		from = path_of_working_directory();
	else if (start == PATH_OF_DESCRIPTOR)
		from = file_of_descriptor(from) + path_offsets.file_path;
	return path_begin(walk, from);
}

ROUTINE __u64 put_path(struct record *record, __u64 from, void *scratch, enum path_start start)
{
	struct path_walk *walk = scratch + 2 * (__u64)probe_config.capacity;
	struct item *item = item_at(record, record->size, PATH_SIZE);

	if (path_begin_from(walk, from, start)) {
		bpf_loop(PATH_SIZE, path_climb, &walk, 0);
		if (walk->done || start == PATH_OF_DENTRY)
			return item_close(record, item,
					  path_copy(walk, (char *)(item + 1), PATH_SIZE),
					  VALUE_WHOLE);
	}
	return item_close(record, item, 0, VALUE_FAULT);
}

/* Makes the empty item at `start` hold all that came after it. */
ROUTINE __u64 group_close(struct record *record, __u64 start)
{
	struct item *item = item_at(record, start, 0);

	item->size = record->size - start - sizeof(*item);
	return start;
}

ROUTINE int item_mark_cut(struct record *record, __u64 start)
{
	item_at(record, start, 0)->state = VALUE_CUT;
	return 0;
}

/* Puts a fault in place of the item at `start` and all that came after it. */
ROUTINE __u64 item_fail(struct record *record, __u64 start)
{
	record->size = start;
	return put_fault(record);
}

/* Text is shown up to its first NUL, so one that goes on after a NUL counts as cut. */
ROUTINE int text_close(struct record *record, __u64 start, __u64 limit)
{
	struct item *item = item_at(record, start, limit + 1);
	__u64 size = at_most(item->size, limit);

	if (item->state == VALUE_WHOLE &&
	    (__u64)bpf_probe_read_kernel_str(item + 1, size + 1, item + 1) <= size)
		item->state = VALUE_CUT;
	return 0;
}

ROUTINE int field_set(struct record *record, __u64 index, __u64 start)
{
	struct item *item = item_at(record, start, 0);

	__u64 fault = item->state & VALUE_FAULT;

	record->slots[index] = SLOT(start + sizeof(*item), item->size) & (fault - 1);
	record->fault |= fault << index;
	record->cut |= (__u64)(item->state >> 1 & 1) << index;
	return 0;
}

/* A string test reads its text into a second record, whose slots hold the automaton's state. */
#define MATCH_ITEM offsetof(struct record, slots[PATTERN_WORDS])
#define MATCH_TEXT (MATCH_ITEM + sizeof(struct item))

struct matching {
	struct record *text;
	const struct pattern *pattern;
};

ROUTINE struct record *match_begin(void *scratch)
{
	struct record *text = scratch + probe_config.capacity;

	text->size = MATCH_ITEM;
	*(struct pattern_state *)text->slots = (struct pattern_state){ { 1 } };
	return text;
}

/* As text_read(), from what was put after match_begin(). */
ROUTINE __u64 text_take(void *to, __u64 limit, struct record *text)
{
	const struct item *item = (void *)text + MATCH_ITEM;
	char *bytes = (char *)text + MATCH_TEXT;

	if (item->state == VALUE_FAULT)
		return 1;
	bytes[at_most(item->size, limit)] = '\0';
	return bpf_probe_read_kernel_str(to, limit + 1, bytes) < 0;
}

static long match_step(__u64 index, struct matching *matching)
{
	struct pattern_state *reached = (struct pattern_state *)matching->text->slots;

	index = at_most(index, probe_config.capacity - MATCH_TEXT - 1);
	pattern_step(matching->pattern, reached, ((__u8 *)matching->text)[MATCH_TEXT + index]);
	return pattern_result(matching->pattern, reached, true) != MATCH_UNKNOWN;
}

ROUTINE __u64 match_end(struct record *text, const struct pattern *pattern)
{
	struct matching matching = { text, pattern };
	const struct item *item = (void *)text + MATCH_ITEM;

	if (item->state == VALUE_FAULT)
		return MATCH_UNKNOWN;

	long steps = bpf_loop(item->size, match_step, &matching, 0);

	return pattern_result(pattern, (struct pattern_state *)text->slots,
			      steps < item->size || item->state == VALUE_CUT);
}
