/* The system calls in which one argument decides what the others mean. */
#include <asm/ioctls.h>
#include <asm/socket.h>
#include <asm/termbits.h>
#include <linux/eventpoll.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/in.h>
#include <linux/mount.h>
#include <linux/prctl.h>
#include <linux/tcp.h>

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

/* clang-format off */
#define IS(position, number) { position, UINT32_MAX, (uint32_t)(number) }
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
	COMMAND(F_SETLEASE, AS(arg, lock_type)),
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
	COMMAND(TIOCGPTN, OUT(arg, int)),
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
	COMMAND(BLKGETSIZE64, OUT(arg, offset)),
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
	OPTION(PR_SET_PDEATHSIG, AS(arg2, signal)),
	OPTION(PR_GET_PDEATHSIG, OUT(arg2, signal)),
	OPTION(PR_SET_DUMPABLE, INT(arg2)),
	OPTION(PR_GET_DUMPABLE, IGNORED(arg2)),
	OPTION(PR_SET_KEEPCAPS, INT(arg2)),
	OPTION(PR_GET_KEEPCAPS, IGNORED(arg2)),
	OPTION(PR_CAPBSET_READ, INT(arg2)),
	OPTION(PR_CAPBSET_DROP, INT(arg2)),
	OPTION(PR_SET_CHILD_SUBREAPER, INT(arg2)),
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
	{ { IS(1, level), IS(2, number) }, { [2] = AS(optname, set), __VA_ARGS__ }, R_SAME }
#define SOCKET_LEVEL(level, set, ...)                                                              \
	{ { IS(1, level) }, { [2] = AS(optname, set), __VA_ARGS__ }, R_SAME }

/* Most options are an int, or a struct of a few. */
#define SOCKET_OPTIONS(WAY, size)                                                                  \
	SOCKET_OPTION(SOL_SOCKET, SO_RCVTIMEO_OLD, socket_option, WAY(optval, timeval, size)),     \
	SOCKET_OPTION(SOL_SOCKET, SO_SNDTIMEO_OLD, socket_option, WAY(optval, timeval, size)),     \
	SOCKET_OPTION(SOL_SOCKET, SO_LINGER, socket_option, WAY(optval, linger, size)),            \
	SOCKET_OPTION(SOL_SOCKET, SO_PEERCRED, socket_option, WAY(optval, ucred, size)),           \
	SOCKET_OPTION(SOL_SOCKET, SO_BINDTODEVICE, socket_option, WAY(optval, text, size)),        \
	SOCKET_OPTION(SOL_SOCKET, SO_PEERSEC, socket_option, WAY(optval, text, size)),             \
	SOCKET_OPTION(IPPROTO_TCP, TCP_CONGESTION, tcp_option, WAY(optval, text, size)),           \
	SOCKET_OPTION(IPPROTO_TCP, TCP_ULP, tcp_option, WAY(optval, text, size)),                  \
	SOCKET_LEVEL(SOL_SOCKET, socket_option, WAY(optval, ints, size)),                          \
	SOCKET_LEVEL(IPPROTO_TCP, tcp_option, WAY(optval, ints, size)),                            \
	SOCKET_LEVEL(IPPROTO_IP, ip_option, WAY(optval, ints, size)),                              \
	SOCKET_LEVEL(IPPROTO_IPV6, ipv6_option, WAY(optval, ints, size))

const struct variant setsockopt_variants[] = { SOCKET_OPTIONS(IN, BYTES(4)), {} };
const struct variant getsockopt_variants[] = { SOCKET_OPTIONS(OUT, POINTED(4)), {} };
