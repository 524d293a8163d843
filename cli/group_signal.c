/* Tells whether a signal was sent to sonde's whole process group. */
#include "group_signal.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* The child answers at once, unless somebody has stopped it. */
#define ANSWER_TIMEOUT_MS 1000

static _Noreturn void watcher_main(int socket)
{
	int number;

	/* `pkill sonde` is for sonde alone, and must not look like a signal to the group. */
	prctl(PR_SET_NAME, "signal-watcher");
	dup2(socket, 0);
	closefrom(1);
	while (read(0, &number, sizeof(number)) == sizeof(number)) {
		sigset_t set;

		sigemptyset(&set);
		sigaddset(&set, number);
		number = sigtimedwait(&set, NULL, &(struct timespec){});
		send(0, &number, sizeof(number), MSG_NOSIGNAL);
	}
	_exit(0);
}

int group_signal_watch(void)
{
	sigset_t all, before;
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		return -1;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	if (fork() == 0)
		watcher_main(sockets[1]);
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(sockets[1]);
	return sockets[0];
}

bool group_signal_take(int socket, int number)
{
	int pending = 0;

	if (send(socket, &number, sizeof(number), MSG_NOSIGNAL) > 0 &&
	    poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, ANSWER_TIMEOUT_MS) > 0)
		recv(socket, &pending, sizeof(pending), 0);
	return pending == number;
}
