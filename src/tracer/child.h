/* The traced command: found, forked and held, then released into its execve. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"

/* A zeroed child stands for no command. */
struct child {
	char *const *arguments;
	char *const *environment; /* NULL for the caller's */
	char *path;

	bool changes_user;
	uid_t uid;
	gid_t gid, *groups;
	int group_count;

	/* As they were before sonde changed any. */
	sigset_t blocked, ignored;
	struct rlimit files;

	pid_t pid;  /* 0 before it is forked and after it is waited for */
	int socket; /* while it is held */
	bool held;
	int status;
};

/* `user` is a name or a number, or NULL. */
struct sonde_error *child_prepare(struct child *child, char *const *arguments, const char *user);

/*
 * The child waits to be released, and exits if sonde dies first. Its last act before execve is to
 * set a bit in `followed`, which is shared memory, so that nothing before that is traced.
 */
struct sonde_error *child_fork(struct child *child, uint64_t *followed);

/* Returns once the execve has succeeded or failed. */
struct sonde_error *child_release(struct child *child, uint32_t bit);

/* The status as a shell gives it, or -1 if something else has reaped it. */
int child_wait(struct child *child);

/* A command that is running runs on, and stays the caller's to reap. */
void child_free(struct child *child);
