/* The system calls of mounts, quotas, file handles and fanotify. */
#include <linux/mount.h>
#include <linux/quota.h>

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

DECODED(file_handle, 136, PART(0, handle_bytes, u32), PART(4, handle_type, s32),
	PART(8, f_handle, bytes, SIZED(0, 4)));
PLAIN(file_handle, KERNEL(file_handle));

#define MOUNT_REQUEST(id, what)                                                                    \
	DECODED(id, 32, PART(0, size, u32), PART(4, mnt_ns_fd, fd), PART(8, mnt_id, hex64),        \
		PART(16, param, what), PART(24, mnt_ns_id, hex64));                                \
	PLAIN(id, KERNEL(mnt_id_req))

MOUNT_REQUEST(statmount_request, statmount_mask);
MOUNT_REQUEST(listmount_request, hex64);
DECODED(listns_request, 32, PART(0, size, u32), PART(8, ns_id, hex64), PART(16, ns_type, namespaces),
	PART(24, user_ns_id, hex64));
PLAIN(listns_request, KERNEL(ns_id_req));
PLAIN(hex64s);

#define STATMOUNT_STRINGS 512 /* where they start */
#define MOUNT_TELLS(bit) IF_ANY(8, 8, bit)
#define MOUNT_TEXT(at, id, bit) PART(at, id, string, MOUNT_TELLS(bit))

/* A string member holds where its text lies among the strings. */
static const struct part statmount_parts[] = {
	PART(0, size, u32), MOUNT_TEXT(4, mnt_opts, 0x80), PART(8, mask, statmount_mask),
	PART(16, sb_dev_major, u32, MOUNT_TELLS(1)), PART(20, sb_dev_minor, u32, MOUNT_TELLS(1)),
	PART(24, sb_magic, filesystem, MOUNT_TELLS(1)),
	BITS(32, 0, 32, sb_flags, mount_flags, MOUNT_TELLS(1)), MOUNT_TEXT(36, fs_type, 0x20),
	PART(40, mnt_id, hex64, MOUNT_TELLS(2)), PART(48, mnt_parent_id, hex64, MOUNT_TELLS(2)),
	PART(56, mnt_id_old, hex32, MOUNT_TELLS(2)), PART(60, mnt_parent_id_old, hex32, MOUNT_TELLS(2)),
	PART(64, mnt_attr, mount_attributes64, MOUNT_TELLS(2)),
	PART(72, mnt_propagation, mount_flags, MOUNT_TELLS(2)),
	PART(80, mnt_peer_group, hex64, MOUNT_TELLS(2)), PART(88, mnt_master, hex64, MOUNT_TELLS(2)),
	PART(96, propagate_from, hex64, MOUNT_TELLS(4)), MOUNT_TEXT(104, mnt_root, 8),
	MOUNT_TEXT(108, mnt_point, 0x10), PART(112, mnt_ns_id, hex64, MOUNT_TELLS(0x40)),
	MOUNT_TEXT(120, fs_subtype, 0x100), MOUNT_TEXT(124, sb_source, 0x200),
	PART(144, supported_mask, statmount_mask, MOUNT_TELLS(0x1000)),
};
/* clang-format on */

static struct value statmount_decode(struct decoding *decoding, struct value bytes)
{
	struct tree tree = tree_struct(decoding);
	uint64_t mask = bytes_number(bytes, 8, 8);

	for (size_t i = 0; i < ARRAY_SIZE(statmount_parts); i++) {
		const struct part *part = &statmount_parts[i];
		const struct shape *shape = part->shape;
		uint64_t at = part->offset, word = bytes_number(bytes, part->offset, 4);

		if (shape->kind == SHAPE_STRING)
			at = STATMOUNT_STRINGS + word;
		if (at >= bytes.size || (part->tests[0].mask && !(mask & part->tests[0].mask)))
			continue;
		tree_add(&tree, part->name,
			 part->bit_size
				 ? value_of_number(shape, word)
				 : bytes_as(decoding, bytes_slice(bytes, at, UINT64_MAX), shape));
	}
	tree.value.state = bytes.state;
	return tree.value;
}

/* clang-format off */
DECODED_BY(statmount, statmount_decode);
PLAIN(statmount, KERNEL(statmount));

#define QUOTA_COMMAND(text, number, type) { "QCMD(" text ", " #type ")", QUOTA_CODE(number) | (type), 0 }
#define QUOTA_CODE(number) ((uint32_t)(number) << SUBCMDSHIFT)
#define QUOTA(name)                                                                                \
	QUOTA_COMMAND(#name, name, USRQUOTA), QUOTA_COMMAND(#name, name, GRPQUOTA),                \
	QUOTA_COMMAND(#name, name, PRJQUOTA)

KEPT_SET(SHOW_ENUM, quota_command, uint32_t, "", QUOTA(Q_SYNC), QUOTA(Q_QUOTAON), QUOTA(Q_QUOTAOFF),
	QUOTA(Q_GETFMT), QUOTA(Q_GETINFO), QUOTA(Q_SETINFO), QUOTA(Q_GETQUOTA), QUOTA(Q_SETQUOTA),
	QUOTA(Q_GETNEXTQUOTA));

DECODED(quota, 68, PART(0, dqb_bhardlimit, u64), PART(8, dqb_bsoftlimit, u64),
	PART(16, dqb_curspace, u64), PART(24, dqb_ihardlimit, u64), PART(32, dqb_isoftlimit, u64),
	PART(40, dqb_curinodes, u64), PART(48, dqb_btime, u64, MINOR), PART(56, dqb_itime, u64, MINOR),
	PART(64, dqb_valid, hex32, MINOR));
DECODED(next_quota, 72, INLINE(0, quota), PART(68, dqb_id, u32));
STRUCT(quota_info, 24, AT(0, dqi_bgrace, u64), AT(8, dqi_igrace, u64), AT(16, dqi_flags, hex32),
	AT(20, dqi_valid, hex32));
PLAIN(quota);
PLAIN(next_quota);
PLAIN(quota_info);
SAME(quota_format, POINTED_INT, quota_format);

#define WHEN_QUOTA(position, command, ...)                                                         \
	{ { { position, ~(uint32_t)SUBCMDMASK, QUOTA_CODE(command) } }, { __VA_ARGS__ }, .result = R_SAME }
#define QUOTA_VARIANTS(position)                                                                   \
	WHEN_QUOTA(position, Q_GETFMT, [3] = OUT(addr, quota_format)),                             \
	WHEN_QUOTA(position, Q_GETINFO, [3] = OUT(addr, quota_info)),                              \
	WHEN_QUOTA(position, Q_SETINFO, [3] = IN(addr, quota_info)),                               \
	WHEN_QUOTA(position, Q_GETQUOTA, [3] = OUT(addr, quota)),                                  \
	WHEN_QUOTA(position, Q_SETQUOTA, [3] = IN(addr, quota)),                                   \
	WHEN_QUOTA(position, Q_GETNEXTQUOTA, [3] = OUT(addr, next_quota))

static const struct variant quotactl_variants[] = {
	WHEN_QUOTA(0, Q_QUOTAON, [2] = AS(id, quota_format), STRING(addr)),
	QUOTA_VARIANTS(0),
	{},
};

static const struct variant quotactl_fd_variants[] = { QUOTA_VARIANTS(1), {} };

static const struct syscall_row rows[] = {
	CALL(ustat, 136, 62, NONE, 0, R_INT, UINT(dev), ADDRESS_OF(ubuf, ustat)),
	CALL(sysfs, 139, 135, NONE, 0, R_INT, INT(option), LONG_HEX(arg1), LONG_HEX(arg2)),
	CALL(pivot_root, 155, 217, 41, FILES, R_INT, PATH(new_root), PATH(put_old)),
	CALL(mount, 165, 21, 40, FILES, R_INT, PATH(dev_name), PATH(dir_name), STRING(type),
		AS(flags, mount_flags), STRING(data)),
	CALL(umount2, 166, 52, 39, FILES, R_INT, PATH(name), AS(flags, umount_flags)),
	CALL(swapon, 167, 87, 224, FILES, R_INT, PATH(specialfile), HEX(swap_flags)),
	CALL(swapoff, 168, 115, 225, FILES, R_INT, PATH(specialfile)),
	VARIED(quotactl, quotactl, 179, 131, 60, FILES, R_INT, AS(cmd, quota_command),
		PATH(special), ID(id), ADDRESS(addr)),
	CALL(fanotify_init, 300, 338, 262, DESC, R_FD, AS(flags, fanotify_init_flags),
		AS(event_f_flags, open_flags)),
	CALL(fanotify_mark, 301, NONE, 263, FILES | DESC, R_INT, FD(fanotify_fd),
		AS(flags, fanotify_mark_flags), AS(mask, fanotify_events), DIRFD(dfd),
		STRING(pathname)),
	VARIED(name_to_handle_at, file_handle, 303, 341, 264, FILES | DESC, R_INT, DIRFD(dfd),
		STRING(name), OUT(handle, file_handle, OWN_SIZE_AFTER(0, 8)), OUT(mnt_id, int),
		AS(flag, handle_flags)),
	CALL(open_by_handle_at, 304, 342, 265, DESC, R_FD, DIRFD(mountdirfd),
		IN(handle, file_handle, OWN_SIZE_AFTER(0, 8)), AS(flags, open_flags)),
	CALL(open_tree, 428, 428, 428, FILES | DESC, R_FD, DIRFD(dfd), STRING(filename),
		AS(flags, open_tree_flags)),
	CALL(move_mount, 429, 429, 429, FILES | DESC, R_INT, DIRFD(from_dfd),
		STRING(from_pathname), DIRFD(to_dfd), STRING(to_pathname),
		AS(flags, move_mount_flags)),
	CALL(fsopen, 430, 430, 430, DESC, R_FD, STRING(_fs_name), AS(flags, fsopen_flags)),
	VARIED(fsconfig, fsconfig, 431, 431, 431, FILES | DESC, R_INT, FD(fd), AS(cmd, fsconfig),
		STRING(_key), ADDRESS(_value), INT(aux)),
	CALL(fsmount, 432, 432, 432, DESC, R_FD, FD(fs_fd), AS(flags, fsmount_flags),
		AS(attr_flags, mount_attributes)),
	CALL(fspick, 433, 433, 433, FILES | DESC, R_FD, DIRFD(dfd), STRING(path),
		AS(flags, fspick_flags)),
	CALL(mount_setattr, 442, 442, 442, FILES | DESC, R_INT, DIRFD(dfd), STRING(path),
		AS(flags, mount_at_flags), IN(uattr, mount_attr), ULONG(usize)),
	VARIED(quotactl_fd, quotactl_fd, 443, 443, 443, DESC, R_INT, FD(fd), AS(cmd, quota_command),
		ID(id), ADDRESS(addr)),
	CALL(statmount, 457, 457, 457, 0, R_INT, IN(req, statmount_request, OWN_SIZE(0, 4)),
		OUT(buf, statmount, OWN_SIZE(0, 4)), ULONG(bufsize), AS(flags, statmount_flags)),
	CALL(listmount, 458, 458, 458, 0, R_INT, IN(req, listmount_request, OWN_SIZE(0, 4)),
		OUT(mnt_ids, hex64s, RESULT_UP_TO(2)), ULONG(nr_mnt_ids),
		AS(flags, listmount_flags)),
	CALL(open_tree_attr, 467, 467, 467, FILES | DESC, R_FD, DIRFD(dfd), STRING(filename),
		AS(flags, open_tree_flags), IN(uattr, mount_attr), ULONG(usize)),
	CALL(listns, 470, 470, 470, 0, R_INT, IN(req, listns_request, OWN_SIZE(0, 4)),
		OUT(ns_ids, hex64s, RESULT_UP_TO(2)), ULONG(nr_ns_ids), HEX(flags)),
};
/* clang-format on */

const struct syscall_rows mounts_syscalls = { rows, ARRAY_SIZE(rows) };
