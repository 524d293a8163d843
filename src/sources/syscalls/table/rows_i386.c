/* The system calls that only i386 has, or that take other parameters there. */
#include <linux/net.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
/* The oldest forms of some calls take a block of arguments, or a struct of their own. */
STRUCT(old_mmap, 24, AT(0, addr, pointer32), AT(4, len, u32), LOW(8, prot, prot),
	LOW(12, flags, map_flags), AT(16, fd, fd), AT(20, offset, hex32));
DECODED(old_select, 20, PART(0, n, s32), PART(4, inp, pointer32), PART(8, outp, pointer32),
	PART(12, exp, pointer32), FOLLOW32(16, tvp, timeval32));
STRUCT(old_stat, 32, AT(0, st_dev, u16, MINOR), AT(2, st_ino, u16, MINOR), AT(4, st_mode, mode),
	AT(6, st_nlink, u16, MINOR), AT(8, st_uid, u16, MINOR), AT(10, st_gid, u16, MINOR),
	AT(16, st_size, u32), AT(20, st_atime, u32, MINOR), AT(24, st_mtime, u32, MINOR),
	AT(28, st_ctime, u32, MINOR));
DECODED(old_sigaction, 16, BITS(0, 0, 32, sa_handler, handler), PART(4, sa_mask, sigset32),
	BITS(8, 0, 32, sa_flags, action_flags), PART(12, sa_restorer, pointer32, UNLESS_ZERO));
PLAIN(old_mmap);
PLAIN(old_select);
PLAIN(old_stat);
PLAIN(old_sigaction);
SAME(id16, POINTED_INT, id16);

#define OLD_UTSNAME(id, part)                                                                      \
	TEXT(id##_part, part);                                                                     \
	STRUCT(id, 5 * (part), AT(0, sysname, id##_part), AT(part, nodename, id##_part),           \
		AT(2 * (part), release, id##_part, USEFUL), AT(3 * (part), version, id##_part, MINOR),\
		AT(4 * (part), machine, id##_part, USEFUL));                                       \
	PLAIN(id)

OLD_UTSNAME(old_utsname, 65);
OLD_UTSNAME(oldest_utsname, 9);

/* The blocks of socketcall, as they go in. */
#define BLOCK(id, words, ...) DECODED(block_##id, 4 * (words), __VA_ARGS__); PLAIN(block_##id)
#define ON_SOCKET PART(0, fd, fd)

BLOCK(socket, 3, PART(0, family, family), PART(4, type, socket_type), PART(8, protocol, s32));
BLOCK(pair, 4, INLINE(0, block_socket), PART(12, usockvec, pointer32));
BLOCK(address, 3, ON_SOCKET, FOLLOW32(4, addr, sockaddr, SIZED(8, 4)), PART(8, addrlen, s32));
BLOCK(listen, 2, ON_SOCKET, PART(4, backlog, s32));
BLOCK(name, 3, ON_SOCKET, PART(4, addr, pointer32), PART(8, addrlen, pointer32));
BLOCK(accept4, 4, INLINE(0, block_name), PART(12, flags, socket_flags));
BLOCK(send, 4, ON_SOCKET, FOLLOW32(4, buff, bytes, SIZED(8, 4)), PART(8, len, u32),
	PART(12, flags, message_flags));
BLOCK(sendto, 6, INLINE(0, block_send), FOLLOW32(16, addr, sockaddr, SIZED(20, 4)),
	PART(20, addr_len, s32));
BLOCK(recv, 4, ON_SOCKET, PART(4, ubuf, pointer32), PART(8, size, u32), PART(12, flags, message_flags));
BLOCK(recvfrom, 6, INLINE(0, block_recv), PART(16, addr, pointer32), PART(20, addr_len, pointer32));
BLOCK(shutdown, 2, ON_SOCKET, PART(4, how, shutdown));
BLOCK(option, 3, ON_SOCKET, PART(4, level, socket_level),
	PART(8, optname, socket_option, IF_IS(4, 4, 1)), PART(8, optname, ip_option, IF_IS(4, 4, 0)),
	PART(8, optname, tcp_option, IF_IS(4, 4, 6)), PART(8, optname, ipv6_option, IF_IS(4, 4, 41)),
	PART(8, optname, s32));
BLOCK(set, 5, INLINE(0, block_option), FOLLOW32(12, optval, bytes, SIZED(16, 4)), PART(16, optlen, s32));
BLOCK(get, 5, INLINE(0, block_option), PART(12, optval, pointer32), PART(16, optlen, pointer32));
BLOCK(message, 3, ON_SOCKET, PART(4, msg, pointer32), PART(8, flags, message_flags));
BLOCK(messages, 4, ON_SOCKET, PART(4, mmsg, pointer32), PART(8, vlen, u32), PART(12, flags, message_flags));
BLOCK(messages_until, 5, INLINE(0, block_messages), FOLLOW32(16, timeout, timespec32));

#define SOCKET_CALL(name, id) WHEN(IS(0, SYS_##name), [1] = IN(args, block_##id))
#define SOCKET_OPENING(name, id) WHEN_OPENS(IS(0, SYS_##name), [1] = IN(args, block_##id))

static const struct variant socketcall_variants[] = {
	SOCKET_OPENING(SOCKET, socket), SOCKET_CALL(BIND, address), SOCKET_CALL(CONNECT, address),
	SOCKET_CALL(LISTEN, listen), SOCKET_OPENING(ACCEPT, name), SOCKET_CALL(GETSOCKNAME, name),
	SOCKET_CALL(GETPEERNAME, name), SOCKET_CALL(SOCKETPAIR, pair), SOCKET_CALL(SEND, send),
	SOCKET_CALL(RECV, recv), SOCKET_CALL(SENDTO, sendto), SOCKET_CALL(RECVFROM, recvfrom),
	SOCKET_CALL(SHUTDOWN, shutdown), SOCKET_CALL(SETSOCKOPT, set), SOCKET_CALL(GETSOCKOPT, get),
	SOCKET_CALL(SENDMSG, message), SOCKET_CALL(RECVMSG, message), SOCKET_OPENING(ACCEPT4, accept4),
	SOCKET_CALL(RECVMMSG, messages_until), SOCKET_CALL(SENDMMSG, messages), {},
};

/* By the numbers of ipc_call. Its other calls take numbers, or pointers to pointers. */
static const struct variant ipc_variants[] = {
	WHEN(IS(0, 1), [4] = IN(ptr, sembufs, COUNT(2)), IGNORED(fifth)),
	WHEN(IS(0, 2), [1] = HEX(first), [3] = AS(third, ipc_flags), IGNORED(ptr), IGNORED(fifth)),
	WHEN(IS(0, 4), [4] = IN(ptr, sembufs, COUNT(2)), IN(fifth, timespec)),
	WHEN(IS(0, 11), [3] = AS(third, msgsnd_flags), IN(ptr, msgbuf, BYTES_AFTER(2, 4)), IGNORED(fifth)),
	WHEN(IS(0, 13), [1] = HEX(first), AS(second, ipc_flags), IGNORED(third), IGNORED(ptr),
		IGNORED(fifth)),
	WHEN(IS(0, 21), [2] = AS(second, shmat_flags), OUT(third, address), [5] = IGNORED(fifth)),
	WHEN(IS(0, 23), [1] = HEX(first), UINT(second), AS(third, shmget_flags), IGNORED(ptr),
		IGNORED(fifth)),
	{},
};

static const struct syscall_row rows[] = {
	CALL(waitpid, NONE, 7, NONE, PROCESS, R_INT, INT(pid),
		OUT(stat_addr, wait_status, IF_POSITIVE), AS(options, wait_options)),
	CALL(lchown, NONE, 16, NONE, FILES, R_INT, PATH(filename), AS(user, id16), AS(group, id16)),
	BARE(break, NONE, 17, NONE, MEMORY, R_INT),
	CALL(oldstat, NONE, 18, NONE, FILES, R_INT, PATH(filename), OUT(statbuf, old_stat)),
	CALL(umount, NONE, 22, NONE, FILES, R_INT, PATH(name)),
	CALL(setuid, NONE, 23, NONE, 0, R_INT, AS(uid, id16)),
	CALL(stime, NONE, 25, NONE, 0, R_INT, IN(tptr, long)),
	CALL(oldfstat, NONE, 28, NONE, DESC, R_INT, FD(fd), OUT(statbuf, old_stat)),
	BARE(stty, NONE, 31, NONE, 0, R_INT),
	BARE(gtty, NONE, 32, NONE, 0, R_INT),
	CALL(nice, NONE, 34, NONE, 0, R_INT, INT(increment)),
	BARE(ftime, NONE, 35, NONE, 0, R_INT),
	BARE(prof, NONE, 44, NONE, 0, R_INT),
	CALL(setgid, NONE, 46, NONE, 0, R_INT, AS(gid, id16)),
	CALL(signal, NONE, 48, NONE, SIGNAL, R_ADDRESS, AS(sig, signal), AS(handler, handler)),
	BARE(lock, NONE, 53, NONE, 0, R_INT),
	BARE(mpx, NONE, 56, NONE, 0, R_INT),
	BARE(ulimit, NONE, 58, NONE, 0, R_INT),
	CALL(oldolduname, NONE, 59, NONE, 0, R_INT, OUT(name, oldest_utsname)),
	CALL(sigaction, NONE, 67, NONE, SIGNAL, R_INT, AS(sig, signal), IN(act, old_sigaction),
		OUT(oact, old_sigaction)),
	BARE(sgetmask, NONE, 68, NONE, SIGNAL, R_INT),
	CALL(ssetmask, NONE, 69, NONE, SIGNAL, R_INT, HEX(newmask)),
	CALL(setreuid, NONE, 70, NONE, 0, R_INT, AS(ruid, id16), AS(euid, id16)),
	CALL(setregid, NONE, 71, NONE, 0, R_INT, AS(rgid, id16), AS(egid, id16)),
	CALL(sigsuspend, NONE, 72, NONE, SIGNAL, R_INT, IGNORED(unused1), IGNORED(unused2),
		HEX(mask)),
	CALL(sigpending, NONE, 73, NONE, SIGNAL, R_INT, OUT(set32, old_sigset)),
	CALL(getgroups, NONE, 80, NONE, 0, R_INT, INT(gidsetsize),
		OUT(grouplist, ids16, RESULT_UP_TO(0))),
	CALL(setgroups, NONE, 81, NONE, 0, R_INT, INT(gidsetsize), IN(grouplist, ids16, COUNT(0))),
	CALL(select, NONE, 82, NONE, DESC, R_INT, TIMEOUT(arg, old_select)),
	CALL(oldlstat, NONE, 84, NONE, FILES, R_INT, PATH(filename), OUT(statbuf, old_stat)),
	CALL(readdir, NONE, 89, NONE, DESC, R_INT, FD(fd), ADDRESS(dirent), UINT(count)),
	CALL(mmap, NONE, 90, NONE, DESC | MEMORY, R_ADDRESS, IN(arg, old_mmap)),
	CALL(fchown, NONE, 95, NONE, DESC, R_INT, FD(fd), AS(user, id16), AS(group, id16)),
	BARE(profil, NONE, 98, NONE, 0, R_INT),
	VARIED(socketcall, socketcall, NONE, 102, NONE, NET, R_INT, AS(call, socket_call),
		ADDRESS(args)),
	CALL(olduname, NONE, 109, NONE, 0, R_INT, OUT(name, old_utsname)),
	BARE(idle, NONE, 112, NONE, 0, R_INT),
	CALL(vm86old, NONE, 113, NONE, 0, R_INT, ADDRESS(user_vm86)),
	VARIED(ipc, ipc, NONE, 117, NONE, IPC, R_INT, AS(call, ipc_call), INT(first), INT(second),
		HEX(third), ADDRESS(ptr), HEX(fifth)),
	BARE(sigreturn, NONE, 119, NONE, SIGNAL, R_INT),
	CALL(sigprocmask, NONE, 126, NONE, SIGNAL, R_INT, AS(how, sigmask_how),
		IN(nset, old_sigset), OUT(oset, old_sigset)),
	BARE(bdflush, NONE, 134, NONE, 0, R_INT),
	CALL(setfsuid, NONE, 138, NONE, 0, R_INT, AS(uid, id16)),
	CALL(setfsgid, NONE, 139, NONE, 0, R_INT, AS(gid, id16)),
	CALL(_llseek, NONE, 140, NONE, DESC, R_INT, FD(fd), UINT(offset_high), UINT(offset_low),
		OUT(result, offset), AS(whence, whence)),
	CALL(_newselect, NONE, 142, NONE, DESC, R_INT, INT(n), FD_SET_OF(inp), FD_SET_OF(outp),
		FD_SET_OF(exp), TIMEOUT(tvp, timeval)),
	CALL(setresuid, NONE, 164, NONE, 0, R_INT, AS(ruid, id16), AS(euid, id16), AS(suid, id16)),
	CALL(getresuid, NONE, 165, NONE, 0, R_INT, OUT(ruidp, id16), OUT(euidp, id16),
		OUT(suidp, id16)),
	CALL(vm86, NONE, 166, NONE, 0, R_INT, ULONG(cmd), LONG_HEX(arg)),
	CALL(setresgid, NONE, 170, NONE, 0, R_INT, AS(rgid, id16), AS(egid, id16), AS(sgid, id16)),
	CALL(getresgid, NONE, 171, NONE, 0, R_INT, OUT(rgidp, id16), OUT(egidp, id16),
		OUT(sgidp, id16)),
	CALL(pread64, NONE, 180, NONE, DESC, R_INT, FD(fd), OUT(ubuf, bytes, RESULT_UP_TO(2)),
		UINT(count), UINT(poslo), UINT(poshi)),
	CALL(pwrite64, NONE, 181, NONE, DESC, R_INT, FD(fd), IN(ubuf, bytes, COUNT(2)),
		UINT(count), UINT(poslo), UINT(poshi)),
	CALL(chown, NONE, 182, NONE, FILES, R_INT, PATH(filename), AS(user, id16), AS(group, id16)),
	CALL(sendfile, NONE, 187, NONE, DESC | NET, R_INT, FD(out_fd), FD(in_fd),
		INOUT(offset, long), ULONG(count)),
	CALL(ugetrlimit, NONE, 191, NONE, 0, R_INT, AS(resource, resource), OUT(rlim, rlimit)),
	CALL(mmap2, NONE, 192, NONE, DESC | MEMORY, R_ADDRESS, ADDRESS(addr), ULONG(len),
		AS(prot, prot), AS(flags, map_flags), FD(fd), HEX(pgoff)),
	CALL(truncate64, NONE, 193, NONE, FILES, R_INT, PATH(filename), UINT(offset_low),
		UINT(offset_high)),
	CALL(ftruncate64, NONE, 194, NONE, DESC, R_INT, FD(fd), UINT(offset_low),
		UINT(offset_high)),
	CALL(stat64, NONE, 195, NONE, FILES, R_INT, PATH(filename), OUT(statbuf, stat64)),
	CALL(lstat64, NONE, 196, NONE, FILES, R_INT, PATH(filename), OUT(statbuf, stat64)),
	CALL(fstat64, NONE, 197, NONE, DESC, R_INT, FD(fd), OUT(statbuf, stat64)),
	CALL(lchown32, NONE, 198, NONE, FILES, R_INT, PATH(filename), ID(user), ID(group)),
	BARE(getuid32, NONE, 199, NONE, 0, R_INT),
	BARE(getgid32, NONE, 200, NONE, 0, R_INT),
	BARE(geteuid32, NONE, 201, NONE, 0, R_INT),
	BARE(getegid32, NONE, 202, NONE, 0, R_INT),
	CALL(setreuid32, NONE, 203, NONE, 0, R_INT, ID(ruid), ID(euid)),
	CALL(setregid32, NONE, 204, NONE, 0, R_INT, ID(rgid), ID(egid)),
	CALL(getgroups32, NONE, 205, NONE, 0, R_INT, INT(gidsetsize),
		OUT(grouplist, ids, RESULT_UP_TO(0))),
	CALL(setgroups32, NONE, 206, NONE, 0, R_INT, INT(gidsetsize), IN(grouplist, ids, COUNT(0))),
	CALL(fchown32, NONE, 207, NONE, DESC, R_INT, FD(fd), ID(user), ID(group)),
	CALL(setresuid32, NONE, 208, NONE, 0, R_INT, ID(ruid), ID(euid), ID(suid)),
	CALL(getresuid32, NONE, 209, NONE, 0, R_INT, OUT(ruidp, uint), OUT(euidp, uint),
		OUT(suidp, uint)),
	CALL(setresgid32, NONE, 210, NONE, 0, R_INT, ID(rgid), ID(egid), ID(sgid)),
	CALL(getresgid32, NONE, 211, NONE, 0, R_INT, OUT(rgidp, uint), OUT(egidp, uint),
		OUT(sgidp, uint)),
	CALL(chown32, NONE, 212, NONE, FILES, R_INT, PATH(filename), ID(user), ID(group)),
	CALL(setuid32, NONE, 213, NONE, 0, R_INT, ID(uid)),
	CALL(setgid32, NONE, 214, NONE, 0, R_INT, ID(gid)),
	CALL(setfsuid32, NONE, 215, NONE, 0, R_INT, ID(uid)),
	CALL(setfsgid32, NONE, 216, NONE, 0, R_INT, ID(gid)),
	VARIED(fcntl64, fcntl, NONE, 221, NONE, DESC, R_INT, FD(fd), AS(cmd, fcntl), LONG_HEX(arg)),
	CALL(readahead, NONE, 225, NONE, DESC, R_INT, FD(fd), UINT(off_lo), UINT(off_hi),
		UINT(count)),
	CALL(sendfile64, NONE, 239, NONE, DESC | NET, R_INT, FD(out_fd), FD(in_fd),
		INOUT(offset, offset), ULONG(count)),
	CALL(fadvise64, NONE, 250, NONE, DESC, R_INT, FD(fd), UINT(offset_lo), UINT(offset_hi),
		UINT(len), AS(advice, fadvice)),
	CALL(statfs64, NONE, 268, NONE, FILES, R_INT, PATH(pathname), UINT(sz), OUT(buf, statfs64)),
	CALL(fstatfs64, NONE, 269, NONE, DESC, R_INT, FD(fd), UINT(sz), OUT(buf, statfs64)),
	CALL(fadvise64_64, NONE, 272, NONE, DESC, R_INT, FD(fd), UINT(offset_low),
		UINT(offset_high), UINT(len_low), UINT(len_high), AS(advice, fadvice)),
	CALL(fstatat64, NONE, 300, NONE, FILES | DESC, R_INT, DIRFD(dfd), STRING(filename),
		OUT(statbuf, stat64), AS(flag, stat_flags)),
	CALL(sync_file_range, NONE, 314, NONE, DESC, R_INT, FD(fd), UINT(off_low), UINT(off_hi),
		UINT(n_low), UINT(n_hi), AS(flags, sync_range_flags)),
	CALL(fallocate, NONE, 324, NONE, DESC, R_INT, FD(fd), AS(mode, fallocate_mode),
		UINT(offset_lo), UINT(offset_hi), UINT(len_lo), UINT(len_hi)),
	CALL(preadv, NONE, 333, NONE, DESC, R_INT, FD(fd), OUT(vec, iovec, COUNT(2)),
		ULONG(vlen), UINT(pos_l), UINT(pos_h)),
	CALL(pwritev, NONE, 334, NONE, DESC, R_INT, FD(fd), IN(vec, iovec, COUNT(2)),
		ULONG(vlen), UINT(pos_l), UINT(pos_h)),
	CALL(fanotify_mark, NONE, 339, NONE, FILES | DESC, R_INT, FD(fanotify_fd),
		AS(flags, fanotify_mark_flags), HEX(mask_lo), HEX(mask_hi), DIRFD(dfd),
		STRING(pathname)),
	CALL(preadv2, NONE, 378, NONE, DESC, R_INT, FD(fd), OUT(vec, iovec, COUNT(2)),
		ULONG(vlen), UINT(pos_l), UINT(pos_h), AS(flags, rw_flags)),
	CALL(pwritev2, NONE, 379, NONE, DESC, R_INT, FD(fd), IN(vec, iovec, COUNT(2)),
		ULONG(vlen), UINT(pos_l), UINT(pos_h), AS(flags, rw_flags)),
	CALL(clock_gettime64, NONE, 403, NONE, 0, R_INT, AS(which_clock, clock),
		OUT(tp, timespec64)),
	CALL(clock_settime64, NONE, 404, NONE, 0, R_INT, AS(which_clock, clock),
		IN(tp, timespec64)),
	NAMED(clock_adjtime64, clock_state, NONE, 405, NONE, 0, R_INT, AS(which_clock, clock),
		INOUT(utx, timex64)),
	CALL(clock_getres_time64, NONE, 406, NONE, 0, R_INT, AS(which_clock, clock),
		OUT(tp, timespec64)),
	CALL(clock_nanosleep_time64, NONE, 407, NONE, 0, R_INT, AS(which_clock, clock),
		AS(flags, timer_flags), IN(rqtp, timespec64),
		OUT(rmtp, timespec64, IF_INTERRUPTED)),
	CALL(timer_gettime64, NONE, 408, NONE, 0, R_INT, INT(timer_id), OUT(setting, itimerspec64)),
	CALL(timer_settime64, NONE, 409, NONE, 0, R_INT, INT(timer_id), AS(flags, timer_flags),
		IN(new_setting, itimerspec64), OUT(old_setting, itimerspec64)),
	CALL(timerfd_gettime64, NONE, 410, NONE, DESC, R_INT, FD(ufd), OUT(otmr, itimerspec64)),
	CALL(timerfd_settime64, NONE, 411, NONE, DESC, R_INT, FD(ufd), AS(flags, timerfd_flags),
		IN(utmr, itimerspec64), OUT(otmr, itimerspec64)),
	CALL(utimensat_time64, NONE, 412, NONE, FILES | DESC, R_INT, DIRFD(dfd), STRING(filename),
		IN(utimes, file_times64), AS(flags, at_flags)),
	CALL(pselect6_time64, NONE, 413, NONE, DESC, R_INT, INT(n), FD_SET_OF(inp), FD_SET_OF(outp),
		FD_SET_OF(exp), TIMEOUT(tsp, timespec64), IN(sig, select_mask)),
	CALL(ppoll_time64, NONE, 414, NONE, DESC, R_INT, INOUT(ufds, pollfds, COUNT(1)),
		UINT(nfds), TIMEOUT(tsp, timespec64), IN(sigmask, sigset), ULONG(sigsetsize)),
	CALL(io_pgetevents_time64, NONE, 416, NONE, 0, R_INT, LONG_HEX(ctx_id), LONG(min_nr),
		LONG(nr), OUT(events, io_events, RESULT_UP_TO(2)), IN(timeout, timespec64),
		IN(usig, aio_sigset)),
	CALL(recvmmsg_time64, NONE, 417, NONE, NET, R_INT, FD(fd),
		OUT(mmsg, messages_out, RESULT_UP_TO(2), UNLESS_DISCARDED(3)), UINT(vlen),
		AS(flags, message_flags), TIMEOUT(timeout, timespec64)),
	CALL(mq_timedsend_time64, NONE, 418, NONE, DESC, R_INT, FD(mqdes),
		IN(u_msg_ptr, bytes, COUNT(2)), ULONG(msg_len), UINT(msg_prio),
		IN(u_abs_timeout, timespec64)),
	CALL(mq_timedreceive_time64, NONE, 419, NONE, DESC, R_INT, FD(mqdes),
		OUT(u_msg_ptr, bytes, RESULT_UP_TO(2)), ULONG(msg_len), OUT(u_msg_prio, uint),
		IN(u_abs_timeout, timespec64)),
	CALL(semtimedop_time64, NONE, 420, NONE, IPC, R_INT, INT(semid),
		IN(tsops, sembufs, COUNT(2)), UINT(nsops), IN(timeout, timespec64)),
	CALL(rt_sigtimedwait_time64, NONE, 421, NONE, SIGNAL, R_INT, IN(uthese, sigset),
		OUT(uinfo, siginfo), IN(uts, timespec64), ULONG(sigsetsize)),
	VARIED(futex_time64, futex_time64, NONE, 422, NONE, 0, R_INT, ADDRESS(uaddr),
		AS(op, futex_op), UINT(val), ADDRESS(utime), ADDRESS(uaddr2), HEX(val3)),
	CALL(sched_rr_get_interval_time64, NONE, 423, NONE, 0, R_INT, INT(pid),
		OUT(interval, timespec64)),
};
/* clang-format on */

const struct syscall_rows i386_syscalls = { rows, ARRAY_SIZE(rows) };
