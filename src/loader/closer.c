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

struct closing {
	int fd;
	bool is_last;
};

/* What the closer's process is given. */
struct errand {
	const struct closer *closer;
	int barrier;
};

static void closing_add(struct closer *closer, struct closing closing)
{
	struct closing *items = reallocarray(closer->items, closer->count + 1, sizeof(*items));

	if (!items) {
		close(closing.fd);
		return;
	}
	items[closer->count++] = closing;
	closer->items = items;
}

void closer_add(struct closer *closer, int fd)
{
	closing_add(closer, (struct closing){ fd, false });
}

void closer_add_last(struct closer *closer, int fd)
{
	closing_add(closer, (struct closing){ fd, true });
}

static void all_close(const struct closer *closer)
{
	for (int is_last = 0; is_last < 2; is_last++)
		for (size_t i = 0; i < closer->count; i++)
			if (closer->items[i].is_last == is_last)
				syscall(SYS_close, closer->items[i].fd);
}

static int fd_compare(const void *left, const void *right)
{
	return ((const struct closing *)left)->fd - ((const struct closing *)right)->fd;
}

/* The end of the pipe says that sonde has closed its own copies. */
static int closer_main(void *context)
{
	const struct errand *errand = context;
	char byte;

	if (read(errand->barrier, &byte, 1) != 0)
		return 1;
	all_close(errand->closer);
	return 0;
}

/*
 * In a child of what may be a threaded process, so it makes system calls only. It starts the
 * closer and exits, which leaves the caller nothing to wait for later.
 */
static _Noreturn void closer_launch(const struct closer *closer, int barrier)
{
	_Alignas(16) char stack[CLOSER_STACK_SIZE];
	struct errand errand = { closer, barrier };
	unsigned next = 0;

	for (size_t i = 0; i < closer->count; i++) {
		unsigned fd = closer->items[i].fd;

		if (fd > next)
			close_range(next, fd - 1, 0);
		next = fd + 1;
	}
	close_range(next, ~0U, 0);
	prctl(PR_SET_NAME, "sonde-detach");
	if (!chdir("/"))
		clone(closer_main, stack + sizeof(stack), CLONE_VM, &errand);
	syscall(SYS_exit_group, 0);
	__builtin_unreachable();
}

void closer_flush(struct closer *closer)
{
	int barrier[2] = { -1, -1 };
	sigset_t all, before;

	if (closer->count && !pipe2(barrier, O_CLOEXEC)) {
		closer_add(closer, barrier[0]);
		qsort(closer->items, closer->count, sizeof(*closer->items), fd_compare);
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
	all_close(closer);
	fd_close(&barrier[1]);
	free(closer->items);
	*closer = (struct closer){};
}
