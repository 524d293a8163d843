/* Says "ready", and then blocks in the way that its argument names until its input ends. */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

__attribute__((noinline)) static void in_read(void)
{
	char byte;

	while (read(0, &byte, 1) > 0)
		;
}

/* The parent sleeps uninterruptibly until the child exits. */
__attribute__((noinline)) static void in_vfork(void)
{
	if (!vfork()) {
		in_read();
		_exit(0);
	}
}

static void in_sendmsg(void)
{
	static char filler[4096];
	struct iovec vectors[] = { { "head", 4 }, { "tail", 4 } };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = vectors,
				  .msg_iovlen = 2,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	int pair[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	sendmsg(pair[0], &message, 0);
	while (send(pair[0], filler, sizeof(filler), MSG_DONTWAIT) > 0)
		;
	sendmsg(pair[0], &message, 0);
}

static void wait_on(int fd, struct timespec *timeout)
{
	struct pollfd polled[] = { { -1 }, { 1, 0 }, { fd, POLLIN } };
	fd_set set;

	FD_ZERO(&set);
	FD_SET(fd, &set);
	pselect(fd + 1, &set, NULL, NULL, timeout, NULL);
	ppoll(polled, 3, timeout, NULL);
}

/* Uses descriptor 3, which it inherits, under other numbers too, and descriptor 0 beside it. */
static void descriptors_use(void)
{
	int fds[] = { 3, dup2(3, 700), 0 }, epoll = epoll_create1(0);

	for (int i = 0; i < 3; i++) {
		wait_on(fds[i], &(struct timespec){});
		poll(&(struct pollfd){ fds[i], POLLIN }, 1, 0);
		epoll_ctl(epoll, EPOLL_CTL_ADD, fds[i], &(struct epoll_event){ EPOLLIN });
		lseek(fds[i], 0, SEEK_CUR);
	}
	close(700);
	dup2(0, 700);
	wait_on(700, &(struct timespec){});
}

int main(int argc, char **argv)
{
	write(1, "ready\n", 6);
	if (!strcmp(argv[1], "read"))
		in_read();
	else if (!strcmp(argv[1], "vfork"))
		in_vfork();
	else if (!strcmp(argv[1], "sendmsg"))
		in_sendmsg();
	else if (!strcmp(argv[1], "select"))
		wait_on(0, NULL);
	else
		descriptors_use();
	return 0;
}
