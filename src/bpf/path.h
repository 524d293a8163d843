/*
 * Kernel side: names an open file as /proc/PID/fd would. bpf_d_path() is not allowed in tracing
 * programs, so this walks dentries and mounts itself, from the file up to the task's root.
 *
 *	path_begin_file(walk, file);
 *	path_continue(walk, steps);	(few steps at a time: the verifier walks each one)
 *	length = path_copy(walk, out, size);
 *
 * `walk` must lie in map memory. The program needs the binding of loader/offsets.h.
 */
#pragma once

#include <linux/magic.h>

#include "bpf/kernel.h"
#include "bpf/path_offsets.h"

#define PATH_SIZE 4096
#define PATH_NAME_SIZE 256
#define PID_FS_SUPER_MAGIC 0x50494446

extern const volatile struct path_offsets path_offsets;

struct kernel_path {
	__u64 mount, dentry;
};

/* The text grows backwards from PATH_SIZE. The rest is room that only the verifier needs. */
struct path_walk {
	struct kernel_path at, root;
	__u32 start;
	bool done;
	char text[PATH_SIZE + PATH_NAME_SIZE];
};

/* A program that has a cheaper way to read a word of the kernel's defines this first. */
#ifndef PATH_WORD
#define PATH_WORD(object, offset) KERNEL_READ(__u64, object, offset)
#endif

#define PATH_READ(object, member) PATH_WORD(object, path_offsets.member)

static __always_inline char *path_make_room(struct path_walk *walk, __u32 size)
{
	__u64 start = walk->start - size;

	OPAQUE(start);
	start %= PATH_SIZE;
	walk->start = start;
	return walk->text + start;
}

#define path_prepend(walk, literal)                                                                \
	__builtin_memcpy(path_make_room(walk, sizeof(literal) - 1), literal, sizeof(literal) - 1)

/* Returns false if there is no room, besides that for a mark. */
static __always_inline bool path_prepend_string(struct path_walk *walk, __u64 string)
{
	char *spare = walk->text + PATH_SIZE;
	__u64 length = bpf_probe_read_kernel_str(spare, PATH_NAME_SIZE, (void *)string) - 1;

	OPAQUE(length);
	length %= PATH_NAME_SIZE;
	if (length + sizeof(".../") > walk->start)
		return false;

	char *room = path_make_room(walk, length);

	/* Linux 6.12 can forget the bound of a number once a sum with it has been compared. */
	OPAQUE(length);
	bpf_probe_read_kernel(room, length % PATH_NAME_SIZE, spare);
	return true;
}

/* ":[N]". The inode numbers of such files have 32 bits. */
static __always_inline void path_prepend_inode(struct path_walk *walk, __u64 inode)
{
	__u32 number = PATH_READ(inode, inode_number);

	path_prepend(walk, "]");
#pragma nounroll
	for (int digits = 0; digits < 10; digits++) {
		*path_make_room(walk, 1) = (char)('0' + number % 10);
		number /= 10;
		if (!number)
			break;
	}
	path_prepend(walk, ":[");
}

/* A file that lies in no directory: its file system makes up the name. */
static __always_inline void path_name_pseudo(struct path_walk *walk, __u64 dentry)
{
	__u64 magic = PATH_READ(PATH_READ(dentry, dentry_super), super_magic);
	__u64 inode = PATH_READ(dentry, dentry_inode);

	if (magic == PIPEFS_MAGIC || magic == SOCKFS_MAGIC || magic == NSFS_MAGIC)
		path_prepend_inode(walk, inode);
	if (magic == PIPEFS_MAGIC) {
		path_prepend(walk, "pipe");
	} else if (magic == SOCKFS_MAGIC) {
		path_prepend(walk, "socket");
	} else if (magic == NSFS_MAGIC) {
		__u64 operations = PATH_READ(PATH_READ(inode, inode_private), namespace_operations);

		path_prepend_string(walk, KERNEL_READ(__u64, operations, 0));
	} else if (magic == PID_FS_SUPER_MAGIC) {
		path_prepend(walk, "anon_inode:[pidfd]");
	} else if (magic == ANON_INODE_FS_MAGIC) {
		path_prepend_string(walk, PATH_READ(dentry, dentry_name));
		path_prepend(walk, "anon_inode:");
	} else {
		path_prepend(walk, " (deleted)");
		path_prepend_string(walk, PATH_READ(dentry, dentry_name));
		path_prepend(walk, "/");
	}
}

/* Starts at `walk->at`. Returns false if that cannot be read. */
static __always_inline bool path_begin_there(struct path_walk *walk)
{
	__u64 fs = PATH_READ(bpf_get_current_task(), task_fs);

	walk->start = PATH_SIZE;
	walk->done = true;
	bpf_probe_read_kernel(&walk->root, sizeof(walk->root), (char *)fs + path_offsets.fs_root);

	__u64 dentry = walk->at.dentry, parent = PATH_READ(dentry, dentry_parent);

	if (!parent)
		return false;
	if (parent == dentry && dentry != PATH_READ(walk->at.mount, mount_root)) {
		path_name_pseudo(walk, dentry);
		return true;
	}
	if (parent != dentry && !PATH_READ(dentry, dentry_hashed))
		path_prepend(walk, " (deleted)");
	walk->done = false;
	return true;
}

/* `path` is the address of a struct path. */
static __always_inline bool path_begin(struct path_walk *walk, __u64 path)
{
	bpf_probe_read_kernel(&walk->at, sizeof(walk->at), (void *)path);
	return path_begin_there(walk);
}

static __always_inline bool path_begin_file(struct path_walk *walk, __u64 file)
{
	return path_begin(walk, file + path_offsets.file_path);
}

/* Goes up one directory or mount. Returns false if it cannot. */
static __always_inline bool path_step(struct path_walk *walk)
{
	__u64 dentry = walk->at.dentry, public = walk->at.mount;

	walk->done = true;
	if (!((dentry ^ walk->root.dentry) | (public ^ walk->root.mount)))
		return false;
	if (dentry == PATH_READ(public, mount_root)) {
		__u64 mount = public - path_offsets.mount_public;
		__u64 parent = PATH_READ(mount, mount_parent);

		if (parent == mount)
			return false;
		walk->at.mount = parent + path_offsets.mount_public;
		walk->at.dentry = PATH_READ(mount, mount_point);
		walk->done = false;
		return true;
	}

	__u64 parent = PATH_READ(dentry, dentry_parent);

	walk->done = false;
	if (parent == dentry || !path_prepend_string(walk, PATH_READ(dentry, dentry_name)))
		return false;
	path_prepend(walk, "/");
	walk->at.dentry = parent;
	return true;
}

/* Returns whether calling it again would get further. */
static __always_inline bool path_continue(struct path_walk *walk, int steps)
{
	if (walk->done)
		return false;
#pragma nounroll
	for (int i = 0; i < steps; i++)
		if (!path_step(walk))
			return false;
	return true;
}

/*
 * Copies at most `size` bytes, with no NUL, and returns the whole length. A path whose root was
 * not reached starts with "...". The verifier must know that `size` bytes fit at `out`.
 */
static __always_inline __u32 path_copy(struct path_walk *walk, char *out, __u32 size)
{
	if (!walk->done)
		path_prepend(walk, "...");
	else if (walk->start == PATH_SIZE)
		path_prepend(walk, "/");

	__u64 start = walk->start % PATH_SIZE, length = PATH_SIZE - start, kept = length;

	OPAQUE(kept);
	if (kept > size)
		kept = size;
	/* The helper takes any address as its source, so the verifier asks no more about it. */
	bpf_probe_read_kernel(out, kept, walk->text + start);
	return length;
}

/* The current task's open file with this descriptor, or 0. */
static __always_inline __u64 file_of_descriptor(__u32 fd)
{
	__u64 table = PATH_READ(PATH_READ(bpf_get_current_task(), task_files), files_table);

	if (fd >= (__u32)PATH_READ(table, table_size))
		return 0;
	return PATH_WORD(PATH_READ(table, table_files), fd * sizeof(__u64));
}

/* The struct path of the current task's working directory. */
static __always_inline __u64 path_of_working_directory(void)
{
	return PATH_READ(bpf_get_current_task(), task_fs) + path_offsets.fs_pwd;
}
