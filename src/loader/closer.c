/* Closes descriptors in the background. */
#include "loader/closer.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"

#define CLOSER_STACK_SIZE 32768

void closer_add(struct closer *closer, int fd)
{
	int *fds = reallocarray(closer->fds, closer->count + 1, sizeof(*fds));

	if (!fds) {
		close(fd);
		return;
	}
	fds[closer->count++] = fd;
	closer->fds = fds;
}

static int fd_compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

/* The end of the pipe says that sonde has closed its own copies. Exiting closes these. */
static int closer_main(void *barrier)
{
	char byte;

	return read((int)(intptr_t)barrier, &byte, 1) != 0;
}

/*
 * In a child of what may be a threaded process, so it makes system calls only. It starts the
 * closer and exits, which leaves the caller nothing to wait for later.
 */
static _Noreturn void closer_launch(const struct closer *closer, int barrier)
{
	_Alignas(16) char stack[CLOSER_STACK_SIZE];
	unsigned next = 0;

	for (size_t i = 0; i < closer->count; i++) {
		if ((unsigned)closer->fds[i] > next)
			close_range(next, closer->fds[i] - 1, 0);
		next = closer->fds[i] + 1;
	}
	close_range(next, ~0U, 0);
	prctl(PR_SET_NAME, "sonde-detach");
	if (!chdir("/"))
		clone(closer_main, stack + sizeof(stack), CLONE_VM, (void *)(intptr_t)barrier);
	syscall(SYS_exit_group, 0);
	__builtin_unreachable();
}

void closer_flush(struct closer *closer)
{
	int barrier[2] = { -1, -1 };
	sigset_t all, before;

	if (closer->count && !pipe2(barrier, O_CLOEXEC)) {
		closer_add(closer, barrier[0]);
		qsort(closer->fds, closer->count, sizeof(*closer->fds), fd_compare);
		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, &before);

		/* Unlike fork(), this runs no handler of the host's and sends it no SIGCHLD. */
		pid_t pid = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);

		if (pid == 0)
			closer_launch(closer, barrier[0]);
		if (pid > 0)
			waitpid(pid, NULL, __WCLONE);
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	}
	for (size_t i = 0; i < closer->count; i++)
		close(closer->fds[i]);
	fd_close(&barrier[1]);
	free(closer->fds);
	*closer = (struct closer){};
}
