/* Remembers what a tracing call opened and changed in an instance, and undoes it. */
#include "ext/run.h"

#include <sys/stat.h>

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */

struct setting {
	const char *file;
	char *before;
};

struct run {
	struct run *next;
	struct tracefs_instance *instance;
	VECTOR(int) fds;
	VECTOR(struct setting) settings;
};

static struct run *runs; /* those in progress, under the GIL */

struct run *run_open(const char *instance)
{
	AUTO_FREE struct run *run = memory_new(struct run);

	if (!instance_find(instance, &run->instance))
		return NULL;
	run->next = runs;
	runs = run;
	return TAKE(run);
}

struct tracefs_instance *run_instance(const struct run *run)
{
	return run->instance;
}

struct sonde_error *run_open_file(struct run *run, const char *file, int *fd)
{
	AUTO_FREE char *path = instance_path(run->instance, file);

	*fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (*fd < 0)
		return error_errno(errno, "cannot open %s", path);
	vector_push(&run->fds, *fd);
	return NULL;
}

struct sonde_error *run_set_flag(struct run *run, const char *file, bool on)
{
	bool before;

	TRY(flag_read(run->instance, file, &before));
	if (before == on)
		return NULL;
	vector_push(&run->settings, { file, memory_strdup(before ? "1" : "0") });
	return flag_write(run->instance, file, on);
}

static struct sonde_error *run_add_pid(struct run *run, const char *file, pid_t pid)
{
	AUTO_FREE char *text = memory_printf("%d", pid);
	AUTO_BUFFER struct buffer before = {};

	TRY(instance_read(run->instance, file, &before));
	vector_push(&run->settings,
		    { file, memory_strdup(strcmp(before.bytes, "no pid") ? before.bytes : "") });
	return instance_write(run->instance, file, O_APPEND, text);
}

/* tracefs knows a task only by its id in the first PID namespace. */
static bool pids_are_the_kernels(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) || status.st_ino == INITIAL_PID_NAMESPACE;
}

static bool has_function_tracer(const struct run *run)
{
	return tracefs_file_exists(run->instance, "set_ftrace_pid");
}

struct sonde_error *run_follow(struct run *run, pid_t pid)
{
	if (!pids_are_the_kernels())
		return error_new(ERROR_UNSUPPORTED,
				 "tracefs cannot follow a process of a nested PID "
				 "namespace; run in the host's (--pid=host)");
	TRY(run_set_flag(run, "options/event-fork", true));
	TRY(run_add_pid(run, "set_event_pid", pid));
	if (!has_function_tracer(run))
		return NULL;
	TRY(run_set_flag(run, "options/function-fork", true));
	return run_add_pid(run, "set_ftrace_pid", pid);
}

struct sonde_error *run_ignore_caller(struct run *run)
{
	if (!pids_are_the_kernels())
		return NULL; /* this thread's id would name another */
	TRY(run_add_pid(run, "set_event_notrace_pid", gettid()));
	return has_function_tracer(run) ? run_add_pid(run, "set_ftrace_notrace_pid", gettid())
					: NULL;
}

/* Lets go of the files but keeps their numbers, which the run's thread may still use. */
static void run_release_files(struct run *run)
{
	AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	vector_for_each(fd, &run->fds)
		dup3(nothing, *fd, O_CLOEXEC);
}

static void run_end_settings(struct run *run, bool restore)
{
	while (run->settings.count) {
		struct setting *setting = &run->settings.items[--run->settings.count];

		/* This fails only if the instance has gone, and the setting with it. */
		if (restore)
			error_free(instance_write(run->instance, setting->file, O_TRUNC,
						  setting->before));
		free(setting->before);
	}
}

void run_close(struct run *run)
{
	struct run **link = &runs;

	while (*link != run)
		link = &(*link)->next;
	*link = run->next;
	run_end_settings(run, true);
	vector_for_each(fd, &run->fds)
		close(*fd);
	vector_free(&run->fds);
	vector_free(&run->settings);
	tracefs_instance_free(run->instance);
	free(run);
}

void runs_close_all(void)
{
	for (struct run *run = runs; run; run = run->next) {
		run_end_settings(run, true);
		run_release_files(run);
	}
}

void runs_abandon_all(void)
{
	for (struct run *run = runs; run; run = run->next) {
		run_end_settings(run, false);
		run_release_files(run);
	}
}
