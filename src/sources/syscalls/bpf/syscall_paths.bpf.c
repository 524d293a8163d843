/* Names the descriptors of system calls, and the directories that relative paths start from. */
#include "bpf/path.h"
#include "sources/syscalls/bpf/syscall_work.h"

#define STEPS_PER_RUN 4
#define RUNS_MAX 128

VERIFIED_ONCE(0) int walk_further(struct workspace *work)
{
	return work && path_continue((struct path_walk *)work->spare, STEPS_PER_RUN);
}

/* The address of a struct path, or 0. */
static __always_inline __u64 place_find(enum step_kind capture, __u64 argument)
{
	char first;

	if (capture == CAPTURE_START_PATH) {
		/* A path that cannot be read yet may turn out to be relative. */
		bpf_probe_read_user(&first, 1, (void *)argument);
		return argument && first != '/' ? path_of_working_directory() : 0;
	}
	if (capture == CAPTURE_DIRFD_PATH && (int)argument == AT_FDCWD)
		return path_of_working_directory();

	__u64 file = file_of_descriptor(argument);

	return file ? file + path_offsets.file_path : 0;
}

/* `path` is the address of a struct path. */
VERIFIED_ONCE(1) int put_walked_path(struct workspace *work, __u64 path)
{
	if (!work)
		return VALUE_FAULT;

	struct path_walk *walk = (struct path_walk *)work->spare;

	if (!path_begin(walk, path))
		return VALUE_ABSENT;
#pragma nounroll
	for (int i = 0; i < RUNS_MAX && walk_further(work); i++)
		;

	__u64 room = room_for(work, PATH_SIZE);
	__u32 length = path_copy(walk, record_at(work, work->size), room);

	work->size += smaller(length, room);
	return length > room ? VALUE_CUT : VALUE_WHOLE;
}

VERIFIED_ONCE(2) int put_place(struct workspace *work, __u32 capture, __u64 argument)
{
	__u64 path = place_find(capture, argument);

	return path ? put_walked_path(work, path) : VALUE_ABSENT;
}
