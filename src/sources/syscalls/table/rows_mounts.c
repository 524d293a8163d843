/* The system calls of mounts, quotas, file handles and fanotify. */
#include <linux/dqblk_xfs.h>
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
#define MOUNT_LIST(at, count, id, bit)                                                             \
	PART(at, count, u32, MOUNT_TELLS(bit)),                                                    \
	PART((at) + 4, id, string, COUNTED(at, 4), MOUNT_TELLS(bit))

/* A string member holds where its text lies among the strings. One with a count is so many. */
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
	MOUNT_LIST(128, opt_num, opt_array, 0x400), MOUNT_LIST(136, opt_sec_num, opt_sec_array, 0x800),
	PART(144, supported_mask, statmount_mask, MOUNT_TELLS(0x1000)),
	MOUNT_LIST(152, mnt_uidmap_num, mnt_uidmap, 0x2000),
	MOUNT_LIST(160, mnt_gidmap_num, mnt_gidmap, 0x4000),
};
/* clang-format on */

static struct value strings_decode(struct decoding *decoding, struct value bytes, uint32_t count)
{
	struct tree list = tree_list(decoding);

	for (; count && bytes.size; count--) {
		struct value text = bytes_as(decoding, bytes, &shape_string);

		tree_add(&list, NULL, text);
		bytes = bytes_slice(bytes, text.size + 1, UINT64_MAX);
	}
	list.value.state = count ? VALUE_CUT : VALUE_WHOLE;
	return list.value;
}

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

		struct value own = bytes_slice(bytes, at, UINT64_MAX);

		if (part->count.size)
			own = strings_decode(decoding, own,
					     bytes_number(bytes, part->count.offset, 4));
		else
			own = part->bit_size ? value_of_number(shape, word)
					     : bytes_as(decoding, own, shape);
		tree_add(&tree, part->name, own);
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
	QUOTA(Q_GETNEXTQUOTA), QUOTA(Q_XQUOTAON), QUOTA(Q_XQUOTAOFF), QUOTA(Q_XGETQUOTA),
	QUOTA(Q_XSETQLIM), QUOTA(Q_XGETQSTAT), QUOTA(Q_XQUOTARM), QUOTA(Q_XQUOTASYNC),
	QUOTA(Q_XGETQSTATV), QUOTA(Q_XGETNEXTQUOTA));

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

FLAG_SET(xfs_states, uint32_t, "FS_QUOTA_", N(FS_QUOTA_UDQ_ACCT), N(FS_QUOTA_UDQ_ENFD),
	N(FS_QUOTA_GDQ_ACCT), N(FS_QUOTA_GDQ_ENFD), N(FS_QUOTA_PDQ_ACCT), N(FS_QUOTA_PDQ_ENFD));
RESIZED(SHOW_FLAGS, xfs_states16, xfs_states, uint16_t);
FLAG_SET(xfs_kinds, uint32_t, "FS_", N(FS_USER_QUOTA), N(FS_PROJ_QUOTA), N(FS_GROUP_QUOTA));
RESIZED(SHOW_FLAGS, xfs_kinds8, xfs_kinds, uint8_t);
STRUCT(xfs_quota, 112, AT(0, d_version, s8), AT(1, d_flags, xfs_kinds8),
	AT(2, d_fieldmask, hex16), AT(4, d_id, u32), AT(8, d_blk_hardlimit, u64),
	AT(16, d_blk_softlimit, u64), AT(24, d_ino_hardlimit, u64), AT(32, d_ino_softlimit, u64),
	AT(40, d_bcount, u64), AT(48, d_icount, u64), AT(56, d_itimer, s32, MINOR),
	AT(60, d_btimer, s32, MINOR), AT(64, d_iwarns, u16, MINOR), AT(66, d_bwarns, u16, MINOR),
	AT(72, d_rtb_hardlimit, u64, MINOR), AT(80, d_rtb_softlimit, u64, MINOR),
	AT(88, d_rtbcount, u64, MINOR), AT(96, d_rtbtimer, s32, MINOR),
	AT(100, d_rtbwarns, u16, MINOR));
STRUCT(xfs_file, 20, AT(0, qfs_ino, u64), AT(8, qfs_nblks, u64), AT(16, qfs_nextents, u32));

#define XFS_LIMITS(at)                                                                             \
	AT(at, qs_btimelimit, s32, MINOR), AT((at) + 4, qs_itimelimit, s32, MINOR),                \
	AT((at) + 8, qs_rtbtimelimit, s32, MINOR), AT((at) + 12, qs_bwarnlimit, u16, MINOR),       \
	AT((at) + 14, qs_iwarnlimit, u16, MINOR)
#define XFS_STATUS(id, at, file)                                                                   \
	STRUCT(id, (at) + 2 * (file) + 20, AT(0, qs_version, s8), AT(2, qs_flags, xfs_states16, USEFUL),\
		AT(at, qs_uquota, xfs_file, USEFUL), AT((at) + (file), qs_gquota, xfs_file, USEFUL),\
		AT((at) + 2 * (file), qs_incoredqs, u32, USEFUL), XFS_LIMITS((at) + 2 * (file) + 4))

XFS_STATUS(xfs_status, 8, 24);
XFS_STATUS(xfs_status32, 8, 20);
STRUCT(xfs_new_status, 96, AT(0, qs_version, s8), AT(2, qs_flags, xfs_states16, USEFUL),
	AT(4, qs_incoredqs, u32, USEFUL), AT(8, qs_uquota, xfs_file, USEFUL),
	AT(32, qs_gquota, xfs_file, USEFUL), AT(56, qs_pquota, xfs_file, USEFUL), XFS_LIMITS(80));
PLAIN(xfs_quota);
TWINS(xfs_status);
PLAIN(xfs_new_status);
SAME(xfs_states, POINTED_INT, xfs_states);
SAME(xfs_kinds, POINTED_INT, xfs_kinds);

#define WHEN_QUOTA(position, command, ...)                                                         \
	{ { { position, ~(uint32_t)SUBCMDMASK, QUOTA_CODE(command) } }, { __VA_ARGS__ }, .result = R_SAME }
#define QUOTA_VARIANTS(position)                                                                   \
	WHEN_QUOTA(position, Q_SYNC, [2] = IGNORED(id), IGNORED(addr)),                            \
	WHEN_QUOTA(position, Q_QUOTAOFF, [2] = IGNORED(id), IGNORED(addr)),                        \
	WHEN_QUOTA(position, Q_GETFMT, [2] = IGNORED(id), OUT(addr, quota_format)),                \
	WHEN_QUOTA(position, Q_GETINFO, [2] = IGNORED(id), OUT(addr, quota_info)),                 \
	WHEN_QUOTA(position, Q_SETINFO, [2] = IGNORED(id), IN(addr, quota_info)),                  \
	WHEN_QUOTA(position, Q_XQUOTASYNC, [2] = IGNORED(id), IGNORED(addr)),                      \
	WHEN_QUOTA(position, Q_XQUOTAON, [2] = IGNORED(id), IN(addr, xfs_states)),                 \
	WHEN_QUOTA(position, Q_XQUOTAOFF, [2] = IGNORED(id), IN(addr, xfs_states)),                \
	WHEN_QUOTA(position, Q_XQUOTARM, [2] = IGNORED(id), IN(addr, xfs_kinds)),                  \
	WHEN_QUOTA(position, Q_XGETQSTAT, [2] = IGNORED(id), OUT(addr, xfs_status)),               \
	WHEN_QUOTA(position, Q_XGETQSTATV, [2] = IGNORED(id), OUT(addr, xfs_new_status)),          \
	WHEN_QUOTA(position, Q_XGETQUOTA, [3] = OUT(addr, xfs_quota)),                             \
	WHEN_QUOTA(position, Q_XGETNEXTQUOTA, [3] = OUT(addr, xfs_quota)),                         \
	WHEN_QUOTA(position, Q_XSETQLIM, [3] = IN(addr, xfs_quota)),                               \
	WHEN_QUOTA(position, Q_GETQUOTA, [3] = OUT(addr, quota)),                                  \
	WHEN_QUOTA(position, Q_SETQUOTA, [3] = IN(addr, quota)),                                   \
	WHEN_QUOTA(position, Q_GETNEXTQUOTA, [3] = OUT(addr, next_quota))

static const struct variant quotactl_variants[] = {
	WHEN_QUOTA(0, Q_QUOTAON, [2] = AS(id, quota_format), STRING(addr)),
	QUOTA_VARIANTS(0),
	{},
};

static const struct variant quotactl_fd_variants[] = { QUOTA_VARIANTS(1), {} };

STRUCT(ustat, 16, AT(0, f_tfree, u32), AT(8, f_tinode, u64));
STRUCT(ustat32, 8, AT(0, f_tfree, u32), AT(4, f_tinode, u32));
TWINS(ustat, KERNEL(ustat));

static const struct variant sysfs_variants[] = {
	WHEN(IS(0, 1), [1] = STRING(arg1), IGNORED(arg2)),
	WHEN(IS(0, 2), [1] = UINT(arg1), OUT(arg2, string)),
	WHEN(IS(0, 3), [1] = IGNORED(arg1), IGNORED(arg2)),
	{},
};

static const struct syscall_row rows[] = {
	CALL(ustat, 136, 62, NONE, 0, R_INT, UINT(dev), OUT(ubuf, ustat)),
	VARIED(sysfs, sysfs, 139, 135, NONE, 0, R_INT, INT(option), LONG_HEX(arg1), LONG_HEX(arg2)),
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
