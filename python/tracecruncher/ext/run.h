/* What a tracing call holds in an instance while it runs: open files and changed settings. */
#pragma once

#include "ext/instance.h"

struct run;

/* Raises tfs_error and returns NULL if there is no such instance. */
struct run *run_open(const char *instance);
struct tracefs_instance *run_instance(const struct run *run);

/* Opens a file of the instance for reads that do not wait. The run closes it. */
struct sonde_error *run_open_file(struct run *run, const char *file, int *fd);

/* Changes a file of 0 or 1 until the run ends. */
struct sonde_error *run_set_flag(struct run *run, const char *file, bool on);

/* Until the run ends, records only this process and its descendants, or all but this thread. */
struct sonde_error *run_follow(struct run *run, pid_t pid);
struct sonde_error *run_ignore_caller(struct run *run);

/* Puts the settings back, the last first. */
void run_close(struct run *run);

/* At exit, for the threads that are still tracing: an instance with open files cannot go. */
void runs_close_all(void);

/* In a forked child, which must neither read the parent's records nor undo its settings. */
void runs_abandon_all(void);

DEFINE_CLEANUP(struct run *, run_close)
#define AUTO_RUN CLEANUP(run_close_pointer)
