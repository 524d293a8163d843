/* Where the members that bpf/path.h walks lie in the running kernel's structs, in bytes. */
#pragma once

#include <linux/types.h>

struct path_offsets {
	__u32 task_fs, task_files, fs_root, fs_pwd, files_table, table_size, table_files;
	__u32 file_path;
	__u32 dentry_parent, dentry_name, dentry_inode, dentry_super, dentry_hashed;
	__u32 mount_public, mount_root, mount_parent, mount_point;
	__u32 inode_number, inode_private, super_magic, namespace_operations;
};
