/* The system calls in which one argument decides what the others mean. */
#include <asm/ioctls.h>
#include <asm/socket.h>
#include <asm/termbits.h>
#include <linux/eventpoll.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/mount.h>
#include <linux/prctl.h>
#include <linux/tcp.h>
#include <linux/wait.h>

#include "sources/syscalls/table/rows.h"

/* What only the C library's headers, which clash with these, or only one machine's have. */
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define I386_F_GETLK64 12
#define I386_F_SETLK64 13
#define I386_F_SETLKW64 14
#define ARCH_GET_FS 0x1003
#define ARCH_GET_GS 0x1004
#define HANDLE_MNT_ID_UNIQUE 1

/* clang-format off */
#define IS(position, number) { position, UINT32_MAX, (uint32_t)(number) }
#define HAS(position, bits) { position, bits, bits }
#define WHEN(condition, ...) { { condition }, { __VA_ARGS__ }, R_SAME }

#define COMMAND(number, argument) { { IS(1, number) }, { [2] = argument }, R_SAME }
#define OPENS(number, argument) { { IS(1, number) }, { [2] = argument }, R_FD }

const struct variant fcntl_variants[] = {
	COMMAND(F_GETFD, IGNORED(arg)),
	COMMAND(F_SETFD, AS(arg, fd_flags)),
	COMMAND(F_GETFL, IGNORED(arg)),
	COMMAND(F_SETFL, AS(arg, open_flags)),
	OPENS(F_DUPFD, INT(arg)),
	OPENS(F_DUPFD_CLOEXEC, INT(arg)),
	COMMAND(F_GETLK, INOUT(arg, flock)),
	COMMAND(F_SETLK, IN(arg, flock)),
	COMMAND(F_SETLKW, IN(arg, flock)),
	COMMAND(I386_F_GETLK64, INOUT(arg, flock64)),
	COMMAND(I386_F_SETLK64, IN(arg, flock64)),
	COMMAND(I386_F_SETLKW64, IN(arg, flock64)),
	COMMAND(F_OFD_GETLK, INOUT(arg, flock64)),
	COMMAND(F_OFD_SETLK, IN(arg, flock64)),
	COMMAND(F_OFD_SETLKW, IN(arg, flock64)),
	COMMAND(F_SETOWN, INT(arg)),
	COMMAND(F_GETOWN, IGNORED(arg)),
	COMMAND(F_SETSIG, AS(arg, signal)),
	COMMAND(F_GETSIG, IGNORED(arg)),
	COMMAND(F_SETLEASE, AS(arg, lease_type)),
	COMMAND(F_GETLEASE, IGNORED(arg)),
	COMMAND(F_SETPIPE_SZ, INT(arg)),
	COMMAND(F_GETPIPE_SZ, IGNORED(arg)),
	COMMAND(F_ADD_SEALS, AS(arg, seals)),
	COMMAND(F_GET_SEALS, IGNORED(arg)),
	{},
};

const struct variant ioctl_variants[] = {
	COMMAND(TCGETS, OUT(arg, termios)),
	COMMAND(TCSETS, IN(arg, termios)),
	COMMAND(TCSETSW, IN(arg, termios)),
	COMMAND(TCSETSF, IN(arg, termios)),
	COMMAND(TCGETS2, OUT(arg, termios)),
	COMMAND(TCSETS2, IN(arg, termios)),
	COMMAND(TCSETSW2, IN(arg, termios)),
	COMMAND(TCSETSF2, IN(arg, termios)),
	COMMAND(TIOCGWINSZ, OUT(arg, winsize)),
	COMMAND(TIOCSWINSZ, IN(arg, winsize)),
	COMMAND(TIOCGPGRP, OUT(arg, int)),
	COMMAND(TIOCSPGRP, IN(arg, int)),
	COMMAND(TIOCGSID, OUT(arg, int)),
	COMMAND(TIOCGPTN, OUT(arg, uint)),
	COMMAND(TIOCSPTLCK, IN(arg, int)),
	OPENS(TIOCGPTPEER, AS(arg, open_flags)),
	COMMAND(TIOCOUTQ, OUT(arg, int)),
	COMMAND(TIOCNOTTY, IGNORED(arg)),
	COMMAND(FIONREAD, OUT(arg, int)),
	COMMAND(FIONBIO, IN(arg, int)),
	COMMAND(FIOASYNC, IN(arg, int)),
	COMMAND(FIOCLEX, IGNORED(arg)),
	COMMAND(FIONCLEX, IGNORED(arg)),
	COMMAND(FICLONE, FD(arg)),
	COMMAND(BLKSSZGET, OUT(arg, int)),
	COMMAND(BLKGETSIZE64, OUT(arg, u64)),
	{},
};

#define FUTEX(command, ...)                                                                        \
	{ { { 1, (uint32_t)FUTEX_CMD_MASK, FUTEX_##command } }, { [2] = __VA_ARGS__ }, R_SAME }
#define FUTEX_VARIANTS(time)                                                                       \
	FUTEX(WAIT, UINT(val), IN(utime, time), IGNORED(uaddr2), IGNORED(val3)),                   \
	FUTEX(WAKE, INT(val), IGNORED(utime), IGNORED(uaddr2), IGNORED(val3)),                     \
	FUTEX(WAIT_BITSET, UINT(val), IN(utime, time), IGNORED(uaddr2)),                           \
	FUTEX(WAKE_BITSET, INT(val), IGNORED(utime), IGNORED(uaddr2)),                             \
	FUTEX(REQUEUE, INT(val), INT(utime), ADDRESS(uaddr2), IGNORED(val3)),                      \
	FUTEX(CMP_REQUEUE, INT(val), INT(utime)),                                                  \
	FUTEX(WAKE_OP, INT(val), INT(utime)),                                                      \
	FUTEX(LOCK_PI, IGNORED(val), IN(utime, time), IGNORED(uaddr2), IGNORED(val3)),             \
	FUTEX(LOCK_PI2, IGNORED(val), IN(utime, time), IGNORED(uaddr2), IGNORED(val3)),            \
	FUTEX(UNLOCK_PI, IGNORED(val), IGNORED(utime), IGNORED(uaddr2), IGNORED(val3)),            \
	FUTEX(TRYLOCK_PI, IGNORED(val), IGNORED(utime), IGNORED(uaddr2), IGNORED(val3)),           \
	FUTEX(WAIT_REQUEUE_PI, UINT(val), IN(utime, time), ADDRESS(uaddr2), IGNORED(val3)),        \
	FUTEX(CMP_REQUEUE_PI, INT(val), INT(utime))

const struct variant futex_variants[] = { FUTEX_VARIANTS(timespec), {} };
const struct variant futex_time64_variants[] = { FUTEX_VARIANTS(timespec64), {} };

#define OPTION(number, argument)                                                                   \
	{ { IS(0, number) }, { [1] = argument, IGNORED(arg3), IGNORED(arg4), IGNORED(arg5) }, R_SAME }

const struct variant prctl_variants[] = {
	OPTION(PR_SET_NAME, STRING(arg2)),
	OPTION(PR_GET_NAME, OUT(arg2, task_name)),
	OPTION(PR_SET_PDEATHSIG, AS(arg2, signal64)),
	OPTION(PR_GET_PDEATHSIG, OUT(arg2, signal)),
	OPTION(PR_SET_DUMPABLE, ULONG(arg2)),
	OPTION(PR_GET_DUMPABLE, IGNORED(arg2)),
	OPTION(PR_SET_KEEPCAPS, ULONG(arg2)),
	OPTION(PR_GET_KEEPCAPS, IGNORED(arg2)),
	OPTION(PR_CAPBSET_READ, ULONG(arg2)),
	OPTION(PR_CAPBSET_DROP, ULONG(arg2)),
	OPTION(PR_SET_CHILD_SUBREAPER, ULONG(arg2)),
	OPTION(PR_GET_CHILD_SUBREAPER, OUT(arg2, int)),
	OPTION(PR_SET_TIMERSLACK, ULONG(arg2)),
	OPTION(PR_GET_TIMERSLACK, IGNORED(arg2)),
	OPTION(PR_GET_SECCOMP, IGNORED(arg2)),
	WHEN(IS(0, PR_SET_VMA), [2] = ADDRESS(arg3), ULONG(arg4), STRING(arg5)),
	{},
};

const struct variant arch_prctl_variants[] = {
	WHEN(IS(0, ARCH_GET_FS), [1] = OUT(arg2, address)),
	WHEN(IS(0, ARCH_GET_GS), [1] = OUT(arg2, address)),
	{},
};

const struct variant epoll_ctl_variants[] = {
	WHEN(IS(1, EPOLL_CTL_DEL), [3] = IGNORED(event)),
	{},
};

/* The result is 0 whether or not there was a child, and so does not tell if `ru` was written. */
const struct variant waitid_variants[] = {
	WHEN(HAS(3, WNOHANG), [4] = STRUCT(ru, rusage)),
	{},
};

const struct variant file_handle_variants[] = {
	WHEN(HAS(4, HANDLE_MNT_ID_UNIQUE), [3] = OUT(mnt_id, u64)),
	{},
};

/* A mask may end in the middle of a word. */
const struct variant affinity_variants[] = {
	WHEN(HAS(1, 1), [2] = IN(user_mask_ptr, bytes, COUNT(1))),
	WHEN(HAS(1, 2), [2] = IN(user_mask_ptr, bytes, COUNT(1))),
	{},
};

const struct variant fsconfig_variants[] = {
	WHEN(IS(1, FSCONFIG_SET_STRING), [3] = STRING(_value)),
	WHEN(IS(1, FSCONFIG_SET_BINARY), [3] = IN(_value, bytes, COUNT(4))),
	WHEN(IS(1, FSCONFIG_SET_PATH), [3] = STRING(_value), DIRFD(aux)),
	WHEN(IS(1, FSCONFIG_SET_PATH_EMPTY), [3] = STRING(_value), DIRFD(aux)),
	WHEN(IS(1, FSCONFIG_SET_FD), [4] = FD(aux)),
	{},
};

const struct variant socket_variants[] = {
	WHEN(IS(0, AF_INET), [2] = AS(protocol, ip_protocol)),
	WHEN(IS(0, AF_INET6), [2] = AS(protocol, ip_protocol)),
	WHEN(IS(0, AF_NETLINK), [2] = AS(protocol, netlink_protocol)),
	{},
};

#define SOCKET_OPTION(level, number, set, ...)                                                     \
	{ { IS(1, level), IS(2, number) }, { [2] = AS(optname, set##_option), __VA_ARGS__ }, R_SAME }
#define SOCKET_LEVEL(level, set, ...)                                                              \
	{ { IS(1, level) }, { [2] = AS(optname, set##_option), __VA_ARGS__ }, R_SAME }

/* An option that is not listed is an int if it has the size of one, and bytes otherwise. */
#define SOCKET_OPTIONS(WAY, size)                                                                  \
	SOCKET_OPTION(SOL_SOCKET, SO_RCVTIMEO_OLD, socket, WAY(optval, timeval, size)),            \
	SOCKET_OPTION(SOL_SOCKET, SO_SNDTIMEO_OLD, socket, WAY(optval, timeval, size)),            \
	SOCKET_OPTION(SOL_SOCKET, SO_RCVTIMEO_NEW, socket, WAY(optval, socket_timeval, size)),     \
	SOCKET_OPTION(SOL_SOCKET, SO_SNDTIMEO_NEW, socket, WAY(optval, socket_timeval, size)),     \
	SOCKET_OPTION(SOL_SOCKET, SO_LINGER, socket, WAY(optval, linger, size)),                   \
	SOCKET_OPTION(SOL_SOCKET, SO_PEERCRED, socket, WAY(optval, ucred, size)),                  \
	SOCKET_OPTION(SOL_SOCKET, SO_BINDTODEVICE, socket, WAY(optval, text, size)),               \
	SOCKET_OPTION(SOL_SOCKET, SO_PEERSEC, socket, WAY(optval, text, size)),                    \
	SOCKET_OPTION(SOL_SOCKET, SO_PEERNAME, socket, WAY(optval, sockaddr, size)),               \
	SOCKET_OPTION(SOL_SOCKET, SO_PEERGROUPS, socket, WAY(optval, ids, size)),                  \
	SOCKET_OPTION(SOL_SOCKET, SO_MEMINFO, socket, WAY(optval, ids, size)),                     \
	SOCKET_OPTION(SOL_SOCKET, SO_MARK, socket, WAY(optval, ids, size)),                        \
	SOCKET_OPTION(SOL_SOCKET, SO_MAX_PACING_RATE, socket, WAY(optval, bytes, size)),           \
	SOCKET_OPTION(IPPROTO_TCP, TCP_CONGESTION, tcp, WAY(optval, text, size)),                  \
	SOCKET_OPTION(IPPROTO_TCP, TCP_ULP, tcp, WAY(optval, text, size)),                         \
	SOCKET_OPTION(IPPROTO_TCP, TCP_INFO, tcp, WAY(optval, bytes, size)),                       \
	SOCKET_OPTION(IPPROTO_TCP, TCP_QUEUE_SEQ, tcp, WAY(optval, ids, size)),                    \
	SOCKET_OPTION(IPPROTO_TCP, TCP_TIMESTAMP, tcp, WAY(optval, ids, size)),                    \
	SOCKET_OPTION(IPPROTO_IP, IP_OPTIONS, ip, WAY(optval, bytes, size)),                       \
	SOCKET_OPTION(IPPROTO_IP, IP_UNICAST_IF, ip, WAY(optval, bytes, size)),                    \
	SOCKET_OPTION(IPPROTO_IP, IP_MULTICAST_IF, ip, WAY(optval, ipv4, size)),                   \
	SOCKET_OPTION(IPPROTO_IP, IP_ADD_MEMBERSHIP, ip, WAY(optval, ip_mreq, size)),              \
	SOCKET_OPTION(IPPROTO_IP, IP_DROP_MEMBERSHIP, ip, WAY(optval, ip_mreq, size)),             \
	SOCKET_OPTION(IPPROTO_IPV6, IPV6_UNICAST_IF, ipv6, WAY(optval, bytes, size)),              \
	SOCKET_OPTION(IPPROTO_IPV6, IPV6_ADD_MEMBERSHIP, ipv6, WAY(optval, ipv6_mreq, size)),      \
	SOCKET_OPTION(IPPROTO_IPV6, IPV6_DROP_MEMBERSHIP, ipv6, WAY(optval, ipv6_mreq, size)),     \
	SOCKET_LEVEL(SOL_SOCKET, socket, WAY(optval, option, size)),                               \
	SOCKET_LEVEL(IPPROTO_TCP, tcp, WAY(optval, option, size)),                                 \
	SOCKET_LEVEL(IPPROTO_IP, ip, WAY(optval, option, size)),                                   \
	SOCKET_LEVEL(IPPROTO_IPV6, ipv6, WAY(optval, option, size))

const struct variant setsockopt_variants[] = { SOCKET_OPTIONS(IN, BYTES(4)), {} };
const struct variant getsockopt_variants[] = {
	/* Its length counts instructions. */
	{ { IS(1, SOL_SOCKET), IS(2, SO_GET_FILTER) },
	  { [2] = AS(optname, get_filter), ADDRESS(optval) }, R_SAME },
	SOCKET_OPTIONS(OUT, POINTED(4)),
	{},
};
