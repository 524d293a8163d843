/* The structs of files, directories and waiting for descriptors. The 32-bit ones are i386's. */
#include <asm/stat.h>
#include <linux/eventpoll.h>
#include <linux/stat.h>

#include "sources/syscalls/table/notation.h"

#define DIRECTORY_SIZE 1024 /* about thirty entries */

/* clang-format off */
static const struct name file_mode_items[] = {
	MASKED(S_IFREG, S_IFMT), MASKED(S_IFDIR, S_IFMT), MASKED(S_IFLNK, S_IFMT),
	MASKED(S_IFCHR, S_IFMT), MASKED(S_IFBLK, S_IFMT), MASKED(S_IFIFO, S_IFMT),
	MASKED(S_IFSOCK, S_IFMT), N(S_ISUID), N(S_ISGID), N(S_ISVTX),
};
static const struct names file_mode_names = { "S_", file_mode_items, ARRAY_SIZE(file_mode_items) };
INTEGER(st_mode16, uint16_t, SHOW_FILE_MODE, .names = &file_mode_names, .keeps_number = true);
INTEGER(st_mode32, uint32_t, SHOW_FILE_MODE, .names = &file_mode_names, .keeps_number = true);

#define STAT(name, what, ...) AT(offsetof(struct stat, name), name, what, __VA_ARGS__)
#define STAT_TIMES(at, step, seconds, rest)                                                        \
	AT(at, st_atime, seconds, MINOR), AT((at) + (step), st_atime_nsec, rest, MINOR),           \
	AT((at) + 2 * (step), st_mtime, seconds, USEFUL),                                          \
	AT((at) + 3 * (step), st_mtime_nsec, rest, MINOR),                                         \
	AT((at) + 4 * (step), st_ctime, seconds, MINOR),                                           \
	AT((at) + 5 * (step), st_ctime_nsec, rest, MINOR)

/* Two members are wider on x86-64 than on arm64, but their values are not. */
STRUCT(stat, sizeof(struct stat), STAT(st_dev, device64, MINOR), STAT(st_ino, u64, USEFUL),
	STAT(st_mode, st_mode32), STAT(st_nlink, u32, MINOR), STAT(st_uid, u32, USEFUL),
	STAT(st_gid, u32, USEFUL), STAT(st_blksize, u32, MINOR), STAT(st_blocks, s64, MINOR),
	STAT(st_size, s64), STAT(st_rdev, device64, MINOR),
	STAT_TIMES(offsetof(struct stat, st_atime), 8, date64, u64));
STRUCT(stat32, 64, AT(0, st_dev, device32, MINOR), AT(4, st_ino, u32, USEFUL),
	AT(8, st_mode, st_mode16), AT(10, st_nlink, u16, MINOR), AT(12, st_uid, u16, USEFUL),
	AT(14, st_gid, u16, USEFUL), AT(24, st_blksize, u32, MINOR), AT(28, st_blocks, u32, MINOR),
	AT(20, st_size, u32), AT(16, st_rdev, device32, MINOR), STAT_TIMES(32, 4, date32, u32));
STRUCT(stat64, 96, AT(0, st_dev, device64, MINOR), AT(88, st_ino, u64, USEFUL),
	AT(16, st_mode, st_mode32), AT(20, st_nlink, u32, MINOR), AT(24, st_uid, u32, USEFUL),
	AT(28, st_gid, u32, USEFUL), AT(52, st_blksize, u32, MINOR), AT(56, st_blocks, u64, MINOR),
	AT(44, st_size, s64), AT(32, st_rdev, device64, MINOR), STAT_TIMES(64, 4, date32, u32));
LAYOUT(stat, MEMORY, stat, stat32, KERNEL(stat));
SAME(stat64, MEMORY, stat64);

#define STATX_TIME(at, name, ...) AT(at, name, date64, __VA_ARGS__), AT((at) + 8, name##_nsec, u32, MINOR)
#define TIME_NEEDS(name, bit) NEW(name, bit), NEW(name##_nsec, bit)
#define NEWER_MNT_ID 0x4000
#define NEWER_SUBVOL 0x8000
#define NEWER_WRITE_ATOMIC 0x10000
#define NEWER_DIO_READ_ALIGN 0x20000

static const struct member statx_members[] = {
	AT(0, stx_mask, statx_mask), AT(4, stx_blksize, u32, MINOR),
	AT(8, stx_attributes, statx_attributes), AT(16, stx_nlink, u32, MINOR),
	AT(20, stx_uid, u32, USEFUL), AT(24, stx_gid, u32, USEFUL), AT(28, stx_mode, st_mode16),
	AT(32, stx_ino, u64, USEFUL), AT(40, stx_size, u64), AT(48, stx_blocks, u64, MINOR),
	AT(56, stx_attributes_mask, statx_attributes, MINOR), STATX_TIME(64, stx_atime, MINOR),
	STATX_TIME(80, stx_btime, MINOR), STATX_TIME(96, stx_ctime, MINOR),
	STATX_TIME(112, stx_mtime, USEFUL), AT(128, stx_rdev_major, u32, MINOR),
	AT(132, stx_rdev_minor, u32, MINOR), AT(136, stx_dev_major, u32, MINOR),
	AT(140, stx_dev_minor, u32, MINOR), AT(144, stx_mnt_id, hex64, MINOR),
	AT(152, stx_dio_mem_align, u32, MINOR), AT(156, stx_dio_offset_align, u32, MINOR),
	AT(160, stx_subvol, hex64, MINOR), AT(168, stx_atomic_write_unit_min, u32, MINOR),
	AT(172, stx_atomic_write_unit_max, u32, MINOR),
	AT(176, stx_atomic_write_segments_max, u32, MINOR),
	AT(180, stx_dio_read_offset_align, u32, MINOR),
};
/* The bits of stx_mask without which a member is a dummy. */
static const struct name statx_needs[] = {
	NEW(stx_mode, STATX_TYPE | STATX_MODE), NEW(stx_size, STATX_SIZE), NEW(stx_ino, STATX_INO),
	NEW(stx_uid, STATX_UID), NEW(stx_gid, STATX_GID), TIME_NEEDS(stx_mtime, STATX_MTIME),
	NEW(stx_nlink, STATX_NLINK), NEW(stx_blocks, STATX_BLOCKS),
	TIME_NEEDS(stx_atime, STATX_ATIME), TIME_NEEDS(stx_btime, STATX_BTIME),
	TIME_NEEDS(stx_ctime, STATX_CTIME), NEW(stx_mnt_id, STATX_MNT_ID | NEWER_MNT_ID),
	NEW(stx_dio_mem_align, STATX_DIOALIGN), NEW(stx_dio_offset_align, STATX_DIOALIGN),
	NEW(stx_subvol, NEWER_SUBVOL), NEW(stx_atomic_write_unit_min, NEWER_WRITE_ATOMIC),
	NEW(stx_atomic_write_unit_max, NEWER_WRITE_ATOMIC),
	NEW(stx_atomic_write_segments_max, NEWER_WRITE_ATOMIC),
	NEW(stx_dio_read_offset_align, NEWER_DIO_READ_ALIGN),
};
static const struct shape shape_statx = {
	SHAPE_STRUCT, .size = 184, .members = statx_members, .member_count = ARRAY_SIZE(statx_members),
	.names = &(const struct names){ "", statx_needs, ARRAY_SIZE(statx_needs) }
};
SAME(statx, MEMORY, statx, KERNEL(statx));

FLAG_SET(statfs_flags, uint32_t, "ST_", NEW(ST_VALID, 0x20), NEW(ST_RDONLY, 1), NEW(ST_NOSUID, 2),
	NEW(ST_NODEV, 4), NEW(ST_NOEXEC, 8), NEW(ST_SYNCHRONOUS, 0x10), NEW(ST_MANDLOCK, 0x40),
	NEW(ST_NOATIME, 0x400), NEW(ST_NODIRATIME, 0x800), NEW(ST_RELATIME, 0x1000),
	NEW(ST_NOSYMFOLLOW, 0x2000));
ARRAY(fsid_words, 8, hex32);
STRUCT(statfs_id, 8, AT(0, val, fsid_words));

#define STATFS_REST(at, word, count)                                                               \
	AT(at, f_fsid, statfs_id), AT((at) + 8, f_namelen, count),                                 \
	AT((at) + 8 + (word), f_frsize, count), AT((at) + 8 + 2 * (word), f_flags, statfs_flags)

STRUCT(statfs, 88, AT(0, f_type, filesystem), AT(8, f_bsize, s64), AT(16, f_blocks, u64),
	AT(24, f_bfree, u64), AT(32, f_bavail, u64), AT(40, f_files, u64), AT(48, f_ffree, u64),
	STATFS_REST(56, 8, u64));
STRUCT(statfs32, 48, LOW(0, f_type, filesystem), AT(4, f_bsize, u32), AT(8, f_blocks, u32),
	AT(12, f_bfree, u32), AT(16, f_bavail, u32), AT(20, f_files, u32), AT(24, f_ffree, u32),
	STATFS_REST(28, 4, u32));
STRUCT(statfs64, 68, LOW(0, f_type, filesystem), AT(4, f_bsize, u32), AT(8, f_blocks, u64),
	AT(16, f_bfree, u64), AT(24, f_bavail, u64), AT(32, f_files, u64), AT(40, f_ffree, u64),
	STATFS_REST(48, 4, u32));
LAYOUT(statfs, MEMORY, statfs, statfs32, KERNEL(statfs));
SAME(statfs64, MEMORY, statfs64);

/* Directories. */

ENUM_SET(entry_type, uint8_t, "DT_", NEW(DT_UNKNOWN, 0), NEW(DT_FIFO, 1), NEW(DT_CHR, 2),
	NEW(DT_DIR, 4), NEW(DT_BLK, 6), NEW(DT_REG, 8), NEW(DT_LNK, 10), NEW(DT_SOCK, 12),
	NEW(DT_WHT, 14));
DECODED(dirent64, 0, PART(0, d_ino, u64, MINOR), PART(8, d_off, u64, MINOR),
	PART(16, d_reclen, u16, MINOR), PART(18, d_type, entry_type), PART(19, d_name, string));
DECODED(untyped_dirent, 0, PART(0, d_ino, u64, MINOR), PART(8, d_off, u64, MINOR),
	PART(16, d_reclen, u16, MINOR), PART(18, d_name, string));
DECODED(untyped_dirent32, 0, PART(0, d_ino, u32, MINOR), PART(4, d_off, u32, MINOR),
	PART(8, d_reclen, u16, MINOR), PART(10, d_name, string));
/* clang-format on */

/* The older kind of entry has its type in its last byte. */
static struct value dirent_decode(struct decoding *decoding, struct value bytes)
{
	struct tree entry = tree_struct(decoding);

	tree_add(&entry, NULL, bytes_as(decoding, bytes, bytes.shape->decoder->element));
	tree_add(&entry, "d_type",
		 value_of_number(&shape_entry_type, bytes_number(bytes, bytes.size - 1, 1)));
	return entry.value;
}

/* clang-format off */
DECODED_BY(dirent, dirent_decode, .element = &shape_untyped_dirent);
DECODED_BY(dirent32, dirent_decode, .element = &shape_untyped_dirent32);
RECORDS(dirents, dirent, 16, 2, 1);
RECORDS(dirents32, dirent32, 8, 2, 1);
RECORDS(dirents64, dirent64, 16, 2, 1);
LAYOUT(dirents, MEMORY, dirents, dirents32, KERNEL(linux_dirent), .limit = DIRECTORY_SIZE);
SAME(dirents64, MEMORY, dirents64, KERNEL(linux_dirent64), .limit = DIRECTORY_SIZE);
LAYOUT(all_dirents, MEMORY, dirents, dirents32, .limit = CALL_VALUE_MAX);
SAME(all_dirents64, MEMORY, dirents64, .limit = CALL_VALUE_MAX);
SAME(entry_count, ENTRY_COUNT, u32);

/* Opening, locking and waiting. */

STRUCT(open_how, 24, AT(0, flags, open_flags64), AT(8, mode, octal64),
	AT(16, resolve, resolve_flags));
SAME(open_how, MEMORY, open_how, KERNEL(open_how));

#define FLOCK(start, length, number)                                                               \
	AT(0, l_type, lock_type), AT(2, l_whence, whence16), AT(start, l_start, number),           \
	AT(length, l_len, number)

STRUCT(flock_range, 24, FLOCK(8, 16, s64));
STRUCT(flock32, 12, FLOCK(4, 8, s32));
STRUCT(flock64, 20, FLOCK(4, 12, s64));
STRUCT(held_lock, 28, FLOCK(8, 16, s64), AT(24, l_pid, s32));
STRUCT(held_lock32, 16, FLOCK(4, 8, s32), AT(12, l_pid, s32));
STRUCT(held_lock64, 24, FLOCK(4, 12, s64), AT(20, l_pid, s32));
LAYOUT(flock, MEMORY, flock_range, flock32);
LAYOUT(flock64, MEMORY, flock_range, flock64);
LAYOUT(held_lock, MEMORY, held_lock, held_lock32);
LAYOUT(held_lock64, MEMORY, held_lock, held_lock64);

STRUCT(mount_attr, 32, AT(0, attr_set, mount_attributes64), AT(8, attr_clr, mount_attributes64),
	AT(16, propagation, mount_flags), AT(24, userns_fd, u64));
SAME(mount_attr, MEMORY, mount_attr, KERNEL(mount_attr));

STRUCT(pollfd, 8, AT(0, fd, fd), AT(4, events, poll_events), AT(6, revents, poll_events));
ARRAY(pollfds, 0, pollfd);
SAME(pollfds, MEMORY, pollfds, KERNEL(pollfd));

STRUCT(epoll_event, sizeof(struct epoll_event), AT(0, events, epoll_events),
	AT(offsetof(struct epoll_event, data), data, hex64));
ARRAY(epoll_events_array, 0, epoll_event);
SAME(epoll_event, MEMORY, epoll_event, KERNEL(epoll_event));
SAME(epoll_events, MEMORY, epoll_events_array, KERNEL(epoll_event));
