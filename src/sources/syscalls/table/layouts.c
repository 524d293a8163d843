/*
 * The structs of system calls, as shapes with the members that are worth a look. Both 64-bit
 * machines agree on all but those that come from the headers. The 32-bit ones are i386's.
 */
#include "sources/syscalls/table/notation.h"

#include <asm/stat.h>
#include <linux/eventpoll.h>
#include <linux/stat.h>

#include "linux/constants.h"

#define SOCKADDR_SIZE 128
#define OPTION_SIZE 128
#define UTSNAME_PART 65

/* clang-format off */
INTEGER(u8, uint8_t, SHOW_PLAIN);
INTEGER(s8, int8_t, SHOW_PLAIN);
INTEGER(u16, uint16_t, SHOW_PLAIN);
INTEGER(s16, int16_t, SHOW_PLAIN);
INTEGER(hex8, uint8_t, SHOW_HEX);
INTEGER(hex16, uint16_t, SHOW_HEX);
INTEGER(hex32, uint32_t, SHOW_HEX);
INTEGER(mode, uint16_t, SHOW_OCTAL);
INTEGER(octal32, uint32_t, SHOW_OCTAL);
INTEGER(octal64, uint64_t, SHOW_OCTAL);
INTEGER(pointer32, uint32_t, SHOW_POINTER);
INTEGER(id16, uint16_t, SHOW_ID);
INTEGER(id32, uint32_t, SHOW_ID);
INTEGER(wait_status, int32_t, SHOW_WAIT_STATUS);
INTEGER(be16, uint16_t, SHOW_NETWORK_ORDER);
INTEGER(be32, uint32_t, SHOW_NETWORK_ORDER);
INTEGER(fd, int32_t, SHOW_DESCRIPTOR);
INTEGER(ifindex, int32_t, SHOW_INTERFACE);
INTEGER(device32, uint32_t, SHOW_DEVICE);
INTEGER(device64, uint64_t, SHOW_DEVICE);
INTEGER(date32, int32_t, SHOW_DATE);
INTEGER(date64, int64_t, SHOW_DATE);

BLOB(sockaddr, 0, SHOW_SOCKADDR);
BLOB(option, 0, SHOW_SOCKET_OPTION);
BLOB(ip, 0, SHOW_IP);
BLOB(ipv4, 4, SHOW_IP);
BLOB(ipv6, 16, SHOW_IP);
const struct shape shape_sigset = { SHAPE_BYTES, SHOW_SIGSET, 8, .names = &signal_names };
const struct shape shape_sigset32 = { SHAPE_BYTES, SHOW_SIGSET, 4, .names = &signal_names };
TEXT(task_name, COMM_SIZE);
TEXT(utsname_part, UTSNAME_PART);

/* Text, bytes and numbers. */

LIST(strings, string);
ARRAY(ints, 0, s32);
ARRAY(ids, 0, u32);
ARRAY(ids16, 0, u16);
ARRAY(fd_pair, 8, s32);
ARRAY(cpus, 0, hex32);

SAME(string, STRING, string);
SAME(strings, STRINGS, strings);
SAME(text, MEMORY, string, .limit = STRING_MAX);
SAME(task_name, MEMORY, task_name);
SAME(bytes, MEMORY, bytes);
SAME(int, POINTED_INT, s32);
SAME(uint, POINTED_INT, u32);
LAYOUT(long, POINTED_INT, s64, s32);
SAME(offset, POINTED_INT, s64);
LAYOUT(address, POINTED_INT, pointer, pointer32);
SAME(signal, POINTED_INT, signal);
SAME(wait_status, POINTED_INT, wait_status);
SAME(u64, POINTED_INT, u64);
SAME(ids, MEMORY, ids);
SAME(ids16, MEMORY, ids16);
SAME(fd_pair, MEMORY, fd_pair);
SAME(fd_set, FD_SET, ints);
SAME(cpus, MEMORY, cpus);

/* Vectors and sockets. The groups are as sources/syscalls/bpf/syscall_lists.bpf.c writes them. */

GROUP(vector, ITEM(iov_base, bytes), ITEM(iov_len, u64));
LIST(vectors, vector);
static const struct member control_members[] = {
	ITEM(cmsg_level, socket_level), ITEM(cmsg_type, s32), ITEM(cmsg_data, bytes)
};
static const struct shape shape_control = {
	SHAPE_GROUP, SHOW_CONTROL_MESSAGE, .members = control_members,
	.member_count = ARRAY_SIZE(control_members)
};
LIST(controls, control);
GROUP(message_in, ITEM(msg_name, sockaddr), ITEM(msg_iov, vectors), ITEM(msg_control, controls));
GROUP(message_out, ITEM(msg_name, sockaddr), ITEM(msg_iov, vectors), ITEM(msg_control, controls),
	ITEM(msg_flags, message_flags));
LIST(messages_in, message_in);
LIST(messages_out, message_out);
STRUCT(linger, 8, AT(0, l_onoff, s32), AT(4, l_linger, s32));
STRUCT(ucred, 12, AT(0, pid, s32), AT(4, uid, u32), AT(8, gid, u32));
STRUCT(ip_mreq, 12, AT(0, imr_multiaddr, ipv4), AT(4, imr_address, ipv4), AT(8, imr_ifindex, s32));
STRUCT(ipv6_mreq, 20, AT(0, ipv6mr_multiaddr, ipv6), AT(16, ipv6mr_ifindex, s32));

SAME(iovec, VECTORS, vectors, KERNEL(iovec));
SAME(sockaddr, MEMORY, sockaddr, KERNEL(sockaddr), .limit = SOCKADDR_SIZE);
SAME(message_in, MESSAGE, message_in, KERNEL(user_msghdr));
SAME(message_out, MESSAGE, message_out, KERNEL(user_msghdr));
SAME(messages_in, MESSAGES, messages_in, KERNEL(mmsghdr));
SAME(messages_out, MESSAGES, messages_out, KERNEL(mmsghdr));
SAME(linger, MEMORY, linger);
SAME(ucred, MEMORY, ucred);
SAME(option, MEMORY, option, .limit = OPTION_SIZE);
SAME(ipv4, MEMORY, ip, .limit = 12); /* an in_addr, or the bytes of an ip_mreqn */
SAME(ip_mreq, MEMORY, ip_mreq);
SAME(ipv6_mreq, MEMORY, ipv6_mreq);

STRUCT(sock_filter, 8, AT(0, code, hex16), AT(2, jt, u8), AT(3, jf, u8), AT(4, k, hex32));
ARRAY(sock_filters, 0, sock_filter);
DECODED(sock_fprog, 16, PART(0, len, u16), FOLLOW(8, filter, sock_filters, COUNTED(0, 2)));
DECODED(sock_fprog32, 8, PART(0, len, u16), FOLLOW32(4, filter, sock_filters, COUNTED(0, 2)));
LAYOUT(sock_fprog, MEMORY, sock_fprog, sock_fprog32);

/* Time. */

STRUCT(timespec, 16, AT(0, tv_sec, s64), AT(8, tv_nsec, s64));
STRUCT(timespec32, 8, AT(0, tv_sec, s32), AT(4, tv_nsec, s32));
/* The kernel ignores the upper half of a 32-bit program's nanoseconds. */
STRUCT(timespec64, 16, AT(0, tv_sec, s64), AT(8, tv_nsec, s32));
STRUCT(timeval, 16, AT(0, tv_sec, s64), AT(8, tv_usec, s64));
STRUCT(timeval32, 8, AT(0, tv_sec, s32), AT(4, tv_usec, s32));
STRUCT(file_time, 16, AT(0, tv_sec, s64), AT(8, tv_nsec, nanoseconds));
STRUCT(file_time32, 8, AT(0, tv_sec, s32), LOW(4, tv_nsec, nanoseconds));
STRUCT(file_time64, 16, AT(0, tv_sec, s64), LOW(8, tv_nsec, nanoseconds));
ARRAY(file_times, 32, file_time);
ARRAY(file_times32, 16, file_time32);
ARRAY(file_times64, 32, file_time64);
ARRAY(file_timevals, 32, timeval);
ARRAY(file_timevals32, 16, timeval32);
STRUCT(utimbuf, 16, AT(0, actime, s64), AT(8, modtime, s64));
STRUCT(utimbuf32, 8, AT(0, actime, s32), AT(4, modtime, s32));
STRUCT(itimerspec, 32, AT(0, it_interval, timespec), AT(16, it_value, timespec));
STRUCT(itimerspec32, 16, AT(0, it_interval, timespec32), AT(8, it_value, timespec32));
STRUCT(itimerspec64, 32, AT(0, it_interval, timespec64), AT(16, it_value, timespec64));
STRUCT(itimerval, 32, AT(0, it_interval, timeval), AT(16, it_value, timeval));
STRUCT(itimerval32, 16, AT(0, it_interval, timeval32), AT(8, it_value, timeval32));

LAYOUT(timespec, MEMORY, timespec, timespec32, KERNEL(__kernel_timespec));
LAYOUT(timespec64, MEMORY, timespec, timespec64, KERNEL(__kernel_timespec));
LAYOUT(timeval, MEMORY, timeval, timeval32, KERNEL(__kernel_old_timeval));
SAME(socket_timeval, MEMORY, timeval);
LAYOUT(file_times, MEMORY, file_times, file_times32, KERNEL(__kernel_timespec));
LAYOUT(file_times64, MEMORY, file_times, file_times64);
LAYOUT(file_timevals, MEMORY, file_timevals, file_timevals32, KERNEL(__kernel_old_timeval));
LAYOUT(utimbuf, MEMORY, utimbuf, utimbuf32, KERNEL(utimbuf));
LAYOUT(itimerspec, MEMORY, itimerspec, itimerspec32, KERNEL(__kernel_itimerspec));
LAYOUT(itimerspec64, MEMORY, itimerspec, itimerspec64);
LAYOUT(itimerval, MEMORY, itimerval, itimerval32, KERNEL(__kernel_old_itimerval));

/* Files. */

#define STAT(name, what) AT(offsetof(struct stat, name), name, what)

STRUCT(stat, sizeof(struct stat), STAT(st_mode, octal32), STAT(st_size, s64), STAT(st_ino, u64),
	STAT(st_uid, u32), STAT(st_gid, u32), STAT(st_mtime, s64));
STRUCT(stat32, 64, AT(8, st_mode, mode), AT(20, st_size, u32), AT(4, st_ino, u32),
	AT(12, st_uid, u16), AT(14, st_gid, u16), AT(40, st_mtime, s32));
STRUCT(stat64, 96, AT(16, st_mode, octal32), AT(44, st_size, s64), AT(88, st_ino, u64),
	AT(24, st_uid, u32), AT(28, st_gid, u32), AT(72, st_mtime, s32));
static const struct member statx_members[] = {
	AT(0, stx_mask, statx_mask), AT(8, stx_attributes, statx_attributes),
	AT(28, stx_mode, mode), AT(40, stx_size, u64), AT(32, stx_ino, u64), AT(20, stx_uid, u32),
	AT(24, stx_gid, u32), AT(112, stx_mtime, s64)
};
/* The bits of stx_mask without which a member is a dummy. */
static const struct name statx_needs[] = {
	NEW(stx_mode, STATX_TYPE | STATX_MODE), NEW(stx_size, STATX_SIZE), NEW(stx_ino, STATX_INO),
	NEW(stx_uid, STATX_UID), NEW(stx_gid, STATX_GID), NEW(stx_mtime, STATX_MTIME)
};
static const struct shape shape_statx = {
	SHAPE_STRUCT, .size = 128, .members = statx_members, .member_count = ARRAY_SIZE(statx_members),
	.names = &(const struct names){ "", statx_needs, ARRAY_SIZE(statx_needs) }
};
STRUCT(statfs, 56, AT(0, f_type, filesystem), AT(8, f_bsize, s64), AT(16, f_blocks, u64),
	AT(24, f_bfree, u64), AT(32, f_bavail, u64), AT(40, f_files, u64), AT(48, f_ffree, u64));
STRUCT(statfs32, 28, LOW(0, f_type, filesystem), AT(4, f_bsize, u32), AT(8, f_blocks, u32),
	AT(12, f_bfree, u32), AT(16, f_bavail, u32), AT(20, f_files, u32), AT(24, f_ffree, u32));
STRUCT(statfs64, 48, LOW(0, f_type, filesystem), AT(4, f_bsize, u32), AT(8, f_blocks, u64),
	AT(16, f_bfree, u64), AT(24, f_bavail, u64), AT(32, f_files, u64), AT(40, f_ffree, u64));
STRUCT(open_how, 24, AT(0, flags, open_flags64), AT(8, mode, octal64),
	AT(16, resolve, resolve_flags));
STRUCT(flock_range, 24, AT(0, l_type, lock_type), AT(2, l_whence, whence16),
	AT(8, l_start, s64), AT(16, l_len, s64));
STRUCT(flock32, 12, AT(0, l_type, lock_type), AT(2, l_whence, whence16),
	AT(4, l_start, s32), AT(8, l_len, s32));
STRUCT(flock64, 20, AT(0, l_type, lock_type), AT(2, l_whence, whence16),
	AT(4, l_start, s64), AT(12, l_len, s64));
STRUCT(mount_attr, 32, AT(0, attr_set, mount_attributes64), AT(8, attr_clr, mount_attributes64),
	AT(16, propagation, mount_flags), AT(24, userns_fd, u64));
STRUCT(pollfd, 8, AT(0, fd, s32), AT(4, events, poll_events), AT(6, revents, poll_events));
ARRAY(pollfds, 0, pollfd);
STRUCT(epoll_event, sizeof(struct epoll_event), AT(0, events, epoll_events),
	AT(offsetof(struct epoll_event, data), data, hex64));
ARRAY(epoll_events_array, 0, epoll_event);
STRUCT(winsize, 8, AT(0, ws_row, u16), AT(2, ws_col, u16), AT(4, ws_xpixel, u16),
	AT(6, ws_ypixel, u16));
STRUCT(termios, 16, AT(0, c_iflag, hex32), AT(4, c_oflag, hex32), AT(8, c_cflag, hex32),
	AT(12, c_lflag, hex32));

LAYOUT(stat, MEMORY, stat, stat32, KERNEL(stat));
SAME(stat64, MEMORY, stat64);
SAME(statx, MEMORY, statx, KERNEL(statx));
LAYOUT(statfs, MEMORY, statfs, statfs32, KERNEL(statfs));
SAME(statfs64, MEMORY, statfs64);
SAME(open_how, MEMORY, open_how, KERNEL(open_how));
LAYOUT(flock, MEMORY, flock_range, flock32);
LAYOUT(flock64, MEMORY, flock_range, flock64);
SAME(mount_attr, MEMORY, mount_attr, KERNEL(mount_attr));
SAME(pollfds, MEMORY, pollfds, KERNEL(pollfd));
SAME(epoll_event, MEMORY, epoll_event, KERNEL(epoll_event));
SAME(epoll_events, MEMORY, epoll_events_array, KERNEL(epoll_event));
SAME(winsize, MEMORY, winsize);
SAME(termios, MEMORY, termios);

/* Processes and signals. */

STRUCT(rlimit, 16, AT(0, rlim_cur, limit), AT(8, rlim_max, limit));
STRUCT(rlimit32, 8, AT(0, rlim_cur, compat_limit), AT(4, rlim_max, compat_limit));
STRUCT(rusage, 40, AT(0, ru_utime, timeval), AT(16, ru_stime, timeval), AT(32, ru_maxrss, s64));
STRUCT(rusage32, 20, AT(0, ru_utime, timeval32), AT(8, ru_stime, timeval32), AT(16, ru_maxrss, s32));
STRUCT(sigaction, 32, AT(0, sa_handler, handler), AT(24, sa_mask, sigset),
	AT(8, sa_flags, action_flags));
STRUCT(sigaction32, 20, LOW(0, sa_handler, handler), AT(12, sa_mask, sigset),
	LOW(4, sa_flags, action_flags));
STRUCT(stack, 24, AT(0, ss_sp, pointer), AT(8, ss_flags, stack_flags), AT(16, ss_size, u64));
STRUCT(stack32, 12, AT(0, ss_sp, pointer32), AT(4, ss_flags, stack_flags), AT(8, ss_size, u32));
STRUCT(siginfo, 12, AT(0, si_signo, signal), AT(8, si_code, s32));
STRUCT(child_info, 28, AT(0, si_signo, signal), AT(8, si_code, s32), AT(16, si_pid, s32),
	AT(20, si_uid, u32), AT(24, si_status, s32));
STRUCT(child_info32, 24, AT(0, si_signo, signal), AT(8, si_code, s32), AT(12, si_pid, s32),
	AT(16, si_uid, u32), AT(20, si_status, s32));
STRUCT(clone_args, 64, AT(0, flags, clone3_flags), AT(32, exit_signal, signal64),
	AT(40, stack, pointer), AT(48, stack_size, hex64), AT(56, tls, pointer));
STRUCT(utsname, 5 * UTSNAME_PART, AT(0, sysname, utsname_part),
	AT(UTSNAME_PART, nodename, utsname_part), AT(2 * UTSNAME_PART, release, utsname_part),
	AT(4 * UTSNAME_PART, machine, utsname_part));
STRUCT(sysinfo, 108, AT(0, uptime, s64), AT(32, totalram, u64), AT(40, freeram, u64),
	AT(64, totalswap, u64), AT(72, freeswap, u64), AT(80, procs, u16), AT(104, mem_unit, u32));
STRUCT(sched_param, 4, AT(0, sched_priority, s32));
STRUCT(sembuf, 6, AT(0, sem_num, u16), AT(2, sem_op, s16), AT(4, sem_flg, u16));
ARRAY(sembufs, 0, sembuf);
STRUCT(cap_header, 8, AT(0, version, hex32), AT(4, pid, s32));

LAYOUT(rlimit, MEMORY, rlimit, rlimit32, KERNEL(rlimit));
SAME(rlimit64, MEMORY, rlimit, KERNEL(rlimit64));
LAYOUT(rusage, MEMORY, rusage, rusage32, KERNEL(rusage));
SAME(sigset, MEMORY, sigset);
SAME(old_sigset, MEMORY, sigset32);
LAYOUT(sigaction, MEMORY, sigaction, sigaction32, KERNEL(sigaction));
LAYOUT(stack, MEMORY, stack, stack32, KERNEL(sigaltstack));
SAME(siginfo, MEMORY, siginfo);
LAYOUT(child_info, MEMORY, child_info, child_info32);
SAME(clone_args, MEMORY, clone_args, KERNEL(clone_args));
SAME(utsname, MEMORY, utsname, KERNEL(new_utsname));
const struct layout layout_sysinfo = { CAPTURE_MEMORY, { &shape_sysinfo }, KERNEL(sysinfo) };
SAME(sched_param, MEMORY, sched_param, KERNEL(sched_param));
SAME(sembufs, MEMORY, sembufs, KERNEL(sembuf));
SAME(cap_header, MEMORY, cap_header, KERNEL(__user_cap_header_struct));
