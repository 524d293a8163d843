/* The system calls of mounts, quotas, file handles and fanotify. */
#include <linux/mount.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
#define HANDLE_MNT_ID_UNIQUE 1

static const struct variant file_handle_variants[] = {
	WHEN(HAS(4, HANDLE_MNT_ID_UNIQUE), [3] = OUT(mnt_id, u64)),
	{},
};

static const struct variant fsconfig_variants[] = {
	WHEN(IS(1, FSCONFIG_SET_STRING), [3] = STRING(_value)),
	WHEN(IS(1, FSCONFIG_SET_BINARY), [3] = IN(_value, bytes, COUNT(4))),
	WHEN(IS(1, FSCONFIG_SET_PATH), [3] = STRING(_value), DIRFD(aux)),
	WHEN(IS(1, FSCONFIG_SET_PATH_EMPTY), [3] = STRING(_value), DIRFD(aux)),
	WHEN(IS(1, FSCONFIG_SET_FD), [4] = FD(aux)),
	{},
};

static const struct syscall_row rows[] = {
	CALL(ustat, 136, 62, NONE, 0, R_INT, UINT(dev), ADDRESS_OF(ubuf, ustat)),
	CALL(sysfs, 139, 135, NONE, 0, R_INT, INT(option), LONG_HEX(arg1), LONG_HEX(arg2)),
	CALL(pivot_root, 155, 217, 41, FILES, R_INT, PATH(new_root), PATH(put_old)),
	CALL(mount, 165, 21, 40, FILES, R_INT, PATH(dev_name), PATH(dir_name), STRING(type),
		AS(flags, mount_flags), STRING(data)),
	CALL(umount2, 166, 52, 39, FILES, R_INT, PATH(name), AS(flags, umount_flags)),
	CALL(swapon, 167, 87, 224, FILES, R_INT, PATH(specialfile), HEX(swap_flags)),
	CALL(swapoff, 168, 115, 225, FILES, R_INT, PATH(specialfile)),
	CALL(quotactl, 179, 131, 60, FILES, R_INT, UINT(cmd), PATH(special), ID(id),
		ADDRESS(addr)),
	CALL(fanotify_init, 300, 338, 262, DESC, R_FD, HEX(flags), AS(event_f_flags, open_flags)),
	CALL(fanotify_mark, 301, NONE, 263, FILES | DESC, R_INT, FD(fanotify_fd), HEX(flags),
		LONG_HEX(mask), DIRFD(dfd), STRING(pathname)),
	VARIED(name_to_handle_at, file_handle, 303, 341, 264, FILES | DESC, R_INT, DIRFD(dfd),
		STRING(name), ADDRESS_OF(handle, file_handle), OUT(mnt_id, int),
		AS(flag, handle_flags)),
	CALL(open_by_handle_at, 304, 342, 265, DESC, R_FD, DIRFD(mountdirfd),
		ADDRESS_OF(handle, file_handle), AS(flags, open_flags)),
	CALL(open_tree, 428, 428, 428, FILES | DESC, R_FD, DIRFD(dfd), STRING(filename),
		HEX(flags)),
	CALL(move_mount, 429, 429, 429, FILES | DESC, R_INT, DIRFD(from_dfd),
		STRING(from_pathname), DIRFD(to_dfd), STRING(to_pathname),
		AS(flags, move_mount_flags)),
	CALL(fsopen, 430, 430, 430, DESC, R_FD, STRING(_fs_name), HEX(flags)),
	VARIED(fsconfig, fsconfig, 431, 431, 431, FILES | DESC, R_INT, FD(fd), AS(cmd, fsconfig),
		STRING(_key), ADDRESS(_value), INT(aux)),
	CALL(fsmount, 432, 432, 432, DESC, R_FD, FD(fs_fd), HEX(flags),
		AS(attr_flags, mount_attributes)),
	CALL(fspick, 433, 433, 433, FILES | DESC, R_FD, DIRFD(dfd), STRING(path), HEX(flags)),
	CALL(mount_setattr, 442, 442, 442, FILES | DESC, R_INT, DIRFD(dfd), STRING(path),
		AS(flags, mount_at_flags), IN(uattr, mount_attr), ULONG(usize)),
	CALL(quotactl_fd, 443, 443, 443, DESC, R_INT, FD(fd), UINT(cmd), ID(id), ADDRESS(addr)),
	CALL(statmount, 457, 457, 457, 0, R_INT, ADDRESS_OF(req, mnt_id_req), ADDRESS_OF(buf, statmount),
		ULONG(bufsize), HEX(flags)),
	CALL(listmount, 458, 458, 458, 0, R_INT, ADDRESS_OF(req, mnt_id_req), ADDRESS(mnt_ids),
		ULONG(nr_mnt_ids), HEX(flags)),
	CALL(open_tree_attr, 467, 467, 467, FILES | DESC, R_FD, DIRFD(dfd), STRING(filename),
		HEX(flags), IN(uattr, mount_attr), ULONG(usize)),
	CALL(listns, 470, 470, 470, 0, R_INT, ADDRESS_OF(req, ns_id_req), ADDRESS(ns_ids),
		ULONG(nr_ns_ids), HEX(flags)),
};
/* clang-format on */

const struct syscall_rows mounts_syscalls = { rows, ARRAY_SIZE(rows) };
