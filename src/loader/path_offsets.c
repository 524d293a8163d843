/* Finds the members that the walk of bpf/path.h reads. */
#include "loader/path_offsets.h"

#include "bpf/path_offsets.h"
#include "loader/maps.h"

struct sonde_error *path_offsets_new(struct btf_peek *peek, int *fd)
{
	struct path_offsets at;
	const struct {
		const char *record, *path;
		uint32_t *offset;
	} members[] = {
		{ "task_struct", "fs", &at.task_fs },
		{ "task_struct", "files", &at.task_files },
		{ "fs_struct", "root", &at.fs_root },
		{ "fs_struct", "pwd", &at.fs_pwd },
		{ "files_struct", "fdt", &at.files_table },
		{ "fdtable", "max_fds", &at.table_size },
		{ "fdtable", "fd", &at.table_files },
		{ "file", "f_path", &at.file_path },
		{ "dentry", "d_parent", &at.dentry_parent },
		{ "dentry", "d_name.name", &at.dentry_name },
		{ "dentry", "d_inode", &at.dentry_inode },
		{ "dentry", "d_sb", &at.dentry_super },
		{ "dentry", "d_hash.pprev", &at.dentry_hashed },
		{ "mount", "mnt", &at.mount_public },
		{ "vfsmount", "mnt_root", &at.mount_root },
		{ "mount", "mnt_parent", &at.mount_parent },
		{ "mount", "mnt_mountpoint", &at.mount_point },
		{ "inode", "i_ino", &at.inode_number },
		{ "inode", "i_private", &at.inode_private },
		{ "super_block", "s_magic", &at.super_magic },
		{ "ns_common", "ops", &at.namespace_operations },
	};

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		TRY(btf_peek_member(peek, members[i].record, members[i].path, members[i].offset,
				    NULL));
	return frozen_map_new("path_offsets", &at, sizeof(at), fd);
}
