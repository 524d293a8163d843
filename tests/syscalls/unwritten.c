/* Calls that leave a buffer, or a part of one, as it was. Each such byte is an S, for stale. */
#include <arpa/inet.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "scene.h"

static char buffer[8];
static struct iovec into = { buffer, sizeof(buffer) };

static char *stale(void)
{
	return memset(buffer, 'S', sizeof(buffer));
}

static void truncating(const char *name, int ends[2])
{
	struct mmsghdr message = { { .msg_iov = &into, .msg_iovlen = 1 } };

	scene("setup");
	for (int i = 0; i < 3; i++)
		write(ends[1], "new data", 8);
	scene(name);
	syscall(SYS_recvfrom, ends[0], stale(), 8, MSG_TRUNC, NULL, NULL);
	stale();
	syscall(SYS_recvmsg, ends[0], &message, MSG_TRUNC);
	stale();
	syscall(SYS_recvmmsg, ends[0], &message, 1, MSG_TRUNC, NULL);
	scene("setup");
}

static void sockets(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int server = socket(AF_INET, SOCK_STREAM, 0), ends[2];

	bind(server, (void *)&address, sizeof(address));
	listen(server, 1);
	getsockname(server, (void *)&address, &(socklen_t){ sizeof(address) });
	ends[1] = socket(AF_INET, SOCK_STREAM, 0);
	connect(ends[1], (void *)&address, sizeof(address));
	ends[0] = accept(server, NULL, NULL);
	truncating("tcp", ends);
	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	truncating("stream", ends);
	socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
	truncating("datagram", ends);
}

static void addresses(void)
{
	char names[4][32];
	struct mmsghdr messages[] = { { { names[0], 5 } },
				      { { names[1], 32 } },
				      { { names[2], 3 } } };
	int ends[2];

	memset(names, 'S', sizeof(names));
	socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
	bind(ends[1], (void *)&(struct sockaddr_un){ AF_UNIX, "sender" },
	     sizeof(struct sockaddr_un));
	for (int i = 0; i < 3; i++)
		write(ends[1], "", 0);
	scene("addresses");
	syscall(SYS_recvmmsg, ends[0], messages, 3, 0, NULL);
	syscall(SYS_getsockname, ends[1], names[3], &(socklen_t){ 4 });
	scene("setup");
}

static void pipes(void)
{
	struct iovec late = { untouched("late"), 4 };
	int ends[2];

	pipe(ends);
	stale();
	scene("vmsplice");
	syscall(SYS_vmsplice, ends[1], &(struct iovec){ "new", 3 }, 1, 0);
	syscall(SYS_vmsplice, ends[0], &into, 1, 0);
	stale();
	syscall(SYS_vmsplice, ends[0], &into, 1, SPLICE_F_NONBLOCK);
	syscall(SYS_vmsplice, ends[1], &late, 1, 0);
	scene("offsets");
	syscall(SYS_preadv2, -1, NULL, 0, -1L, 0, 0);
	syscall(SYS_pwritev2, -1, NULL, 0, -1L, 0, 0);
	scene("setup");
}

/* Since Linux 6.13, most file systems leave out the times that were not asked for. */
static void statuses(void)
{
	struct statx status = {};
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_statx, 1, 0),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO),
	};
	long room[32];

	utimensat(AT_FDCWD, ".", (struct timespec[]){ { -5 }, { -5 } }, 0);
	scene("statuses");
	syscall(SYS_statx, AT_FDCWD, ".", 0, STATX_INO, &status);
#ifdef SYS_fstatat64
	syscall(SYS_fstatat64, AT_FDCWD, ".", room, 0);
#else
	syscall(SYS_newfstatat, AT_FDCWD, ".", room, 0);
#endif
	scene("setup");
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code });
	scene("faked");
	syscall(SYS_statx, AT_FDCWD, ".", 0, STATX_INO, &status);
	scene("setup");
}

int main(int count, char **arguments)
{
	struct pollfd polled = { -1, POLLIN, POLLHUP };
	int ends[2];

	if (count > 1) {
		pipe(ends);
		stale();
		if (!strcmp(arguments[1], "ppoll"))
			return ppoll(&polled, 1, NULL, NULL);
		return vmsplice(ends[0], &into, 1, 0);
	}
	folder_enter();
	sockets();
	addresses();
	pipes();
	statuses();
	scene("failures");
	syscall(SYS_ppoll, &polled, 1, &(struct timespec){ -1 }, NULL, 8);
	syscall(SYS_capset, &(struct __user_cap_header_struct){ 7 }, buffer);
	scene("end");
}
