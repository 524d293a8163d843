/* Other processes, as /proc shows them. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

typedef VECTOR(int) id_vector;

struct id_list {
	const int *items;
	size_t count;
};

/* Makes `text` the contents of /proc/PID/NAME. Most callers take a failure for a process gone. */
struct sonde_error *process_file_read(struct buffer *text, int pid, const char *name_format, ...)
	PRINTF(3) MUST_CHECK;

/* These append the ids of all processes, and of a process's threads: none if it has gone. */
void processes_list(id_vector *pids);
void process_threads_list(int pid, id_vector *tids);

/* A process's id in its own PID namespace; 0 if it has gone. */
int process_inner_id(int pid);

/*
 * A thread that still has the process's memory and files; `pid` itself if it does, or if none does.
 * The first thread may exit before the others, and then its folder in /proc shows neither.
 */
int process_live_thread(int pid);

/* Whether the first thread has exited, and another goes on and is not just slower to end. */
bool process_outlives_first_thread(int pid);

/* Whether every thread has exited, so that at most a zombie is left. */
bool process_has_exited(int pid);

bool process_is_kernel_thread(int pid);

/* Says that a kernel thread has neither system calls nor user code to trace. */
struct sonde_error *error_kernel_thread(int pid);

/* Appends the living descendants of `pids` to it, but for `except` and those below that. */
void process_descendants_add(id_vector *pids, int except);

/* Reaps a child whenever it ends, from a thread of its own, so that it leaves no zombie. */
void process_reap_later(int pid);

bool ids_have(const id_vector *ids, int id);
