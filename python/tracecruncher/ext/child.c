/*
 * Starts a command so that its execve is the first thing that tracing sees of it.
 *
 * tracefs filters by process and cannot start at an exec. If tracing began while the child slept
 * in a system call, the return from that call would be recorded. So for the instant in which
 * tracing is switched on, the child waits on shared memory.
 */
#include "ext/child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/process.h"

#define SPINS_BETWEEN_CHECKS (1U << 31)
#define NOT_STARTED 127

struct barrier {
	atomic_bool reached, open;
	atomic_int exec_errno;
};

/* Not left to execvp(), whose failed attempts would be traced. NULL if there is none. */
static char *program_find(const char *name)
{
	AUTO_FREE char *directories = memory_strdup(getenv("PATH") ?: "/bin:/usr/bin");

	if (strchr(name, '/'))
		return memory_strdup(name);
	for (char *rest = directories; rest;) {
		const char *directory = strsep(&rest, ":");
		AUTO_FREE char *candidate =
			memory_printf("%s/%s", *directory ? directory : ".", name);
		struct stat status;

		if (!stat(candidate, &status) && S_ISREG(status.st_mode) &&
		    !access(candidate, X_OK))
			return TAKE(candidate);
	}
	return NULL;
}

static _Noreturn void child_main(const struct child *child, int channel, const char *path,
				 const char *const *argv)
{
	char byte;

	/* Python ignores these two, and that would pass to the command. */
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	close(child->channel);
	if (TEMP_FAILURE_RETRY(read(channel, &byte, 1)) != 1)
		_exit(NOT_STARTED);

	child->barrier->reached = true;
	for (unsigned spins = 1; !child->barrier->open; spins++)
		if (spins % SPINS_BETWEEN_CHECKS == 0 && getppid() != child->parent)
			_exit(NOT_STARTED);
	execvp(path, (char *const *)argv);
	child->barrier->exec_errno = errno;
	_exit(NOT_STARTED);
}

struct sonde_error *child_fork(struct child *child, const char *const *argv)
{
	AUTO_FREE char *path = program_find(argv[0]);
	AUTO_CLOSE int far_end = -1;
	int ends[2];
	void *barrier;

	if (!path)
		return error_new(ERROR_NOT_FOUND, "no such program on PATH");
	barrier = mmap(NULL, sizeof(struct barrier), PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (barrier == MAP_FAILED)
		return error_errno(errno, "cannot map memory");
	child->barrier = barrier;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno(errno, "cannot make a socket");
	child->channel = ends[0];
	far_end = ends[1];

	child->parent = getpid();
	child->pid = fork();
	if (child->pid < 0)
		return error_errno(errno, "cannot fork");
	if (!child->pid)
		child_main(child, far_end, path, argv);
	child->pidfd = (int)syscall(SYS_pidfd_open, child->pid, 0);
	return child->pidfd < 0 ? error_errno(errno, "cannot watch the new process") : NULL;
}

bool child_has_exited(const struct child *child, int wait_ms)
{
	struct pollfd polled = { .fd = child->pidfd, .events = POLLIN };

	return poll(&polled, 1, wait_ms) > 0;
}

struct sonde_error *child_prepare(struct child *child)
{
	if (send(child->channel, "", 1, MSG_NOSIGNAL) < 0)
		return error_errno(errno, "cannot wake the new process");
	while (!child->barrier->reached)
		if (child_has_exited(child, 1))
			return error_new(ERROR_OTHER,
					 "the new process was killed before it started");
	return NULL;
}

struct sonde_error *child_release(struct child *child)
{
	char byte;

	child->barrier->open = true;
	if (TEMP_FAILURE_RETRY(read(child->channel, &byte, 1)) < 0)
		return error_errno(errno, "cannot wait for the new process");
	return child->barrier->exec_errno ? error_errno(child->barrier->exec_errno, "execve")
					  : NULL;
}

void child_end(struct child *child)
{
	fd_close(&child->channel); /* ends a child that still sleeps */

	/* A process forked by a callback comes through here too, and the command is not its own. */
	if (child->pid > 0 && getpid() == child->parent) {
		if (child->barrier->open && !child->barrier->exec_errno) {
			process_reap_later(child->pid);
		} else {
			syscall(SYS_pidfd_send_signal, child->pidfd, SIGKILL, NULL, 0);
			TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
		}
	}
	fd_close(&child->pidfd);
	if (child->barrier)
		munmap(child->barrier, sizeof(*child->barrier));
}
