/* Starts a command so that its execve is the first thing that tracing sees of it. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct child {
	pid_t pid, parent;
	int pidfd;   /* readable once it has exited */
	int channel; /* a socket that closes at execve */
	struct barrier *barrier;
};

#define CHILD_NONE                                                                                 \
	{                                                                                          \
		.pidfd = -1, .channel = -1                                                         \
	}

/* Finds argv[0] on PATH and forks. The child sleeps. */
struct sonde_error *child_fork(struct child *child, const char *const *argv);

/* Returns when the child has made its last system call before execve. It then spins. */
struct sonde_error *child_prepare(struct child *child);

/* Lets it execute the command, and returns when it has. */
struct sonde_error *child_release(struct child *child);

bool child_has_exited(const struct child *child, int wait_ms);

/* Ends a child that never became the command. A command runs on, and is reaped when it ends. */
void child_end(struct child *child);
