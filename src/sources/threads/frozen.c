/*
 * Tells which frozen file system holds a thread up. The call may name it by a path or not at all,
 * so this looks for the thread among the waiters of every file system that is frozen.
 */
#include "sources/threads/look.h"

/* For writes, for page faults, and for the file system's own work. */
#define GATES 3

/* The lists are read with no lock, so a walk might never come back to its start. */
#define WALK_MAX 65536

#define KERNEL_MINOR_BITS 20

static void waiters_note(struct look *look, const struct thread *reader, uint64_t super)
{
	const struct wait_offsets *at = &look->observer->at;

	for (uint64_t gate = 0; gate < GATES; gate++) {
		uint64_t head = super + at->super_gates + gate * at->gate_size + at->gate_waiters;
		uint64_t link = kernel_word(look, reader, head);

		for (int i = 0; link && link != head && i < WALK_MAX; i++) {
			map_put(&look->frozen,
				kernel_word(look, reader, link - at->waiter_link + at->waiter_task),
				arena_copy(&look->arena, &super, sizeof(super)));
			link = kernel_word(look, reader, link);
		}
	}
}

/* All super blocks are on one ring, which can be entered at that of the thread's root. */
static void frozen_seek(struct look *look, const struct thread *reader)
{
	const struct wait_offsets *at = &look->observer->at;
	const struct path_offsets *path_at = &look->observer->path_at;
	uint64_t fs = kernel_word(look, reader, reader->seen.task + path_at->task_fs);
	uint64_t root = kernel_word(look, reader, fs + path_at->fs_root + sizeof(uint64_t));
	uint64_t start = kernel_word(look, reader, root + path_at->dentry_super) + at->super_list;
	uint64_t link = start;

	for (int i = 0; link && (!i || link != start) && i < WALK_MAX; i++) {
		uint64_t super = link - at->super_list;
		uint64_t level = kernel_integer(look, reader, super + at->super_frozen, 2);

		/* The ring's head is no super block, and what lies behind it may be any number. */
		if (level && level <= GATES + 1)
			waiters_note(look, reader, super);
		link = kernel_word(look, reader, link);
	}
	look->has_sought_frozen = true;
}

/* mountinfo writes a space, a tab, a newline and a backslash in octal. */
static const char *mount_point_decode(struct arena *arena, const char *text)
{
	AUTO_BUFFER struct buffer path = {};

	for (; *text; text++) {
		bool is_escape = *text == '\\' && strspn(text + 1, "01234567") >= 3;

		buffer_add_char(&path, (char)(is_escape ? (text[1] & 7) << 6 | (text[2] & 7) << 3 |
								  (text[3] & 7)
							: *text));
		text += is_escape ? 3 : 0;
	}
	return arena_strdup(arena, buffer_string(&path));
}

static const char *mount_point_find(struct arena *arena, int pid, uint32_t device)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO_FREE char *wanted = memory_printf("%u:%u", device >> KERNEL_MINOR_BITS,
					       device & (uint32_t)(BIT(KERNEL_MINOR_BITS) - 1));

	error_free(process_file_read(&text, pid, "mountinfo"));
	for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\n"));) {
		const char *words[5];

		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = strsep(&line, " ") ?: "";
		if (!strcmp(words[2], wanted))
			return mount_point_decode(arena, words[4]);
	}
	return NULL;
}

const char *frozen_fs_find(struct look *look, const struct thread *thread)
{
	const struct wait_offsets *at = &look->observer->at;
	char name[32 + 1] = "";

	if (!look->has_sought_frozen)
		frozen_seek(look, thread);

	const uint64_t *super = map_get(&look->frozen, thread->seen.task);

	if (!super)
		return NULL;

	uint32_t device = kernel_integer(look, thread, *super + at->super_device, sizeof(device));

	sleeper_kernel_read(look->observer->sleepers, &thread->seen, *super + at->super_name, name,
			    sizeof(name) - 1);
	return mount_point_find(&look->arena, getpid(), device) ?: arena_strdup(&look->arena, name);
}
