/* One use of each kind of argument. It builds for 32 and for 64 bits. */
#include <arpa/inet.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <poll.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "scene.h"

#ifdef SYS_fstatat64
#define SYS_newfstatat SYS_fstatat64
#endif

static void files(void)
{
	char buffer[256];
	struct iovec out[] = { { "ab", 2 }, { "cde", 3 } },
		     in[] = { { buffer, 1 }, { buffer + 1, 9 } };

	umask(0);
	scene("files");
	syscall(SYS_openat, AT_FDCWD, "file", O_RDWR | O_CREAT | 1 << 30, 0640);
	syscall(SYS_openat, AT_FDCWD, "missing", O_RDONLY | O_CLOEXEC, 0777);
	syscall(SYS_openat2, AT_FDCWD, "missing",
		&(struct open_how){ O_WRONLY, 0, RESOLVE_BENEATH }, 24);
	syscall(SYS_writev, 3, out, 2);
	syscall(SYS_lseek, 3, 1, SEEK_SET);
	syscall(SYS_readv, 3, in, 2);
	syscall(SYS_write, 3, "0123456789012345678901234567890123456789", 40);
	syscall(SYS_read, 99, buffer, 10);
	syscall(SYS_newfstatat, AT_FDCWD, "file", buffer, AT_SYMLINK_NOFOLLOW);
	syscall(SYS_statx, 3, "", AT_EMPTY_PATH, STATX_SIZE, buffer);
	syscall(SYS_fcntl, 3, F_SETFD, FD_CLOEXEC);
	syscall(SYS_fcntl, 3, F_GETFD, 77);
	syscall(SYS_ioctl, 3, FIONREAD, buffer);
	syscall(SYS_ioctl, 3, 0x1234abcd, 16);
	syscall(SYS_faccessat, AT_FDCWD, "file", R_OK | W_OK);
	syscall(SYS_getcwd, buffer, sizeof(buffer));
	close(3);
}

static void waiting(void)
{
	struct epoll_event event = { EPOLLOUT | EPOLLET, { .u64 = 0x1122334455 } }, events[4];
	struct pollfd polled[] = { { 3, POLLIN }, { 4, POLLOUT } };
	long timeout[] = { 0, 5000 };
	int pair[2], word = 1;
	fd_set readers, writers;

	FD_ZERO(&readers);
	FD_SET(3, &readers);
	FD_ZERO(&writers);
	FD_SET(4, &writers);
	FD_SET(70, &writers);
	scene("waiting");
	syscall(SYS_pipe2, pair, O_CLOEXEC);
	syscall(SYS_dup3, 4, 70, 0);
	syscall(SYS_ppoll, polled, 2, NULL, NULL, 8);
	syscall(SYS_pselect6, 71, &readers, &writers, NULL, NULL, NULL);
	syscall(SYS_epoll_create1, 0);
	syscall(SYS_epoll_ctl, 5, EPOLL_CTL_ADD, 4, &event);
	syscall(SYS_epoll_pwait, 5, events, 4, -1, NULL, 8);
	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, timeout, 1, 2);
	syscall(SYS_futex, &word, FUTEX_WAKE, 3, 4, 5, 6);
	syscall(SYS_close_range, 3, 70, 0);
}

static void sockets(void)
{
	struct sockaddr_un name = { AF_UNIX, "\0sonde" };
	struct sockaddr_in in = { AF_INET, htons(8080), { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in6 in6 = { AF_INET6, htons(443), .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	struct sockaddr_nl netlink = { AF_NETLINK, .nl_pid = 7, .nl_groups = 1 };
	char buffer[64], control[CMSG_SPACE(sizeof(int))] = {};
	struct iovec out = { "hello", 5 }, into = { buffer, sizeof(buffer) };
	struct msghdr message = { NULL, 0, &out, 1, control, sizeof(control) };
	struct mmsghdr many[2] = { { { NULL, 0, &out, 1 } }, { { NULL, 0, &out, 1 } } };
	int pair[2], one = 1, size = 5;

	*CMSG_FIRSTHDR(&message) =
		(struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	*(int *)CMSG_DATA(CMSG_FIRSTHDR(&message)) = 2;
	if (unshare(CLONE_NEWNET))
		abort();
	scene("sockets");
	syscall(SYS_socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair);
	syscall(SYS_bind, 3, &name, offsetof(struct sockaddr_un, sun_path) + 6);
	syscall(SYS_getsockname, 3, buffer, &size);
	syscall(SYS_connect, -1, &in, sizeof(in));
	syscall(SYS_connect, -1, &in6, sizeof(in6));
	syscall(SYS_connect, -1, &netlink, sizeof(netlink));
	syscall(SYS_setsockopt, 3, SOL_SOCKET, SO_REUSEADDR, &one, sizeof(one));
	syscall(SYS_sendmsg, 3, &message, MSG_DONTWAIT);
	message = (struct msghdr){ &name, sizeof(name), &into, 1, control, sizeof(control) };
	syscall(SYS_recvmsg, 4, &message, 0);
	syscall(SYS_sendmmsg, 3, many, 2, 0);
	many[0].msg_hdr.msg_iov = many[1].msg_hdr.msg_iov = &into;
	syscall(SYS_recvmmsg, 4, many, 1, 0, NULL);
	syscall(SYS_recvfrom, 4, buffer, 2, MSG_TRUNC, NULL, NULL);
}

static void processes(void)
{
	unsigned long long set = 1 << (SIGINT - 1) | 1 << (SIGUSR1 - 1), limit[] = { 0, -1ULL };
	struct clone_args arguments = { .flags = CLONE_FS, .exit_signal = SIGCHLD };
	struct sigaction action = { .sa_handler = SIG_IGN, .sa_flags = SA_RESTART };
	int status;

	sigaddset(&action.sa_mask, SIGHUP);
	scene("processes");
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &set, NULL, 8);
	sigaction(SIGUSR2, &action, NULL);
	syscall(SYS_prlimit64, -1, RLIMIT_CORE, limit, NULL);
	syscall(SYS_prctl, PR_SET_NAME, "renamed", 0, 0, 0);
	syscall(SYS_mprotect, NULL, 0, PROT_NONE);
	syscall(SYS_madvise, NULL, 0, MADV_DONTNEED);
	if (!syscall(SYS_clone3, &arguments, sizeof(arguments)))
		syscall(SYS_exit, 3);
	syscall(SYS_wait4, -1, &status, 0, NULL);
}

int main(void)
{
	syscall(SYS_close_range, 3, ~0U, 0);
	folder_enter();
	files();
	waiting();
	sockets();
	processes();
	scene("end");
}
