/* Other processes, as /proc shows them. */
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/parallel.h"

#define FILE_SIZE_MAX ((size_t)64 << 20)

#define STAT_PARENT 4
#define STAT_FLAGS 9
#define STAT_PENDING 31
#define PF_EXITING 0x4
#define PF_SIGNALED 0x400
#define PF_KTHREAD 0x200000

struct sonde_error *process_file_read(struct buffer *text, int pid, const char *name_format, ...)
{
	va_list arguments;

	va_start(arguments, name_format);
	AUTO_FREE char *name = memory_vprintf(name_format, arguments);
	va_end(arguments);

	AUTO_FREE char *path = memory_printf("/proc/%d/%s", pid, name);

	text->size = 0;
	return file_read(AT_FDCWD, path, FILE_SIZE_MAX, text);
}

static void ids_list(const char *path, id_vector *ids)
{
	AUTO_CLOSEDIR DIR *folder = opendir(path);

	/* An empty list would say that the process has ended. */
	if (!folder && errno == ENOMEM)
		memory_exhausted();
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		int id = (int)strtol(entry->d_name, NULL, 10);

		if (id > 0)
			vector_push(ids, id);
	}
}

void processes_list(id_vector *pids)
{
	ids_list("/proc", pids);
}

void process_threads_list(int pid, id_vector *tids)
{
	AUTO_FREE char *path = memory_printf("/proc/%d/task", pid);

	ids_list(path, tids);
}

/* The line has an id for each namespace, from the outermost inwards. */
int process_inner_id(int pid)
{
	AUTO_BUFFER struct buffer status = {};
	AUTO_ERROR struct sonde_error *gone = process_file_read(&status, pid, "status");
	char *line = strstr(buffer_string(&status), "\nNStgid:\t");

	if (!line)
		return gone ? 0 : pid;
	*strchrnul(line + 1, '\n') = '\0';
	return (int)strtol(strrchr(line, '\t'), NULL, 10);
}

static bool has_memory(int tid)
{
	AUTO_FREE char *path = memory_printf("/proc/%d/exe", tid);
	char first;

	return readlink(path, &first, 1) > 0 || errno != ENOENT;
}

int process_live_thread(int pid)
{
	AUTO_VECTOR id_vector tids = {};

	if (!has_memory(pid))
		process_threads_list(pid, &tids);
	vector_for_each(tid, &tids)
		if (has_memory(*tid))
			return *tid;
	return pid;
}

/* A field of /proc/PID/stat, numbered as in proc(5). The second may hold blanks and brackets. */
static uint64_t stat_field(const char *stat, int number)
{
	const char *at = strrchr(stat, ')');

	for (int field = 2; at && field < number; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

bool process_outlives_first_thread(int pid)
{
	int tid = process_live_thread(pid);

	if (tid == pid)
		return false;

	AUTO_BUFFER struct buffer stat = {};
	AUTO_ERROR struct sonde_error *gone = process_file_read(&stat, pid, "task/%d/stat", tid);

	/* When a whole process ends, the kernel sends each thread SIGKILL. */
	return !gone && !(stat_field(buffer_string(&stat), STAT_PENDING) & BIT(SIGKILL - 1)) &&
	       !(stat_field(buffer_string(&stat), STAT_FLAGS) & (PF_EXITING | PF_SIGNALED));
}

static uint64_t thread_flags(int tid)
{
	AUTO_BUFFER struct buffer stat = {};
	AUTO_ERROR struct sonde_error *gone = process_file_read(&stat, tid, "stat");

	return gone ? PF_EXITING : stat_field(buffer_string(&stat), STAT_FLAGS);
}

bool process_has_exited(int pid)
{
	return thread_flags(process_live_thread(pid)) & PF_EXITING;
}

bool process_is_kernel_thread(int pid)
{
	return thread_flags(pid) & PF_KTHREAD;
}

struct sonde_error *error_kernel_thread(int pid)
{
	return error_new(
		ERROR_USAGE,
		"%d is a kernel thread, which makes no system calls and runs no user code; "
		"probe kernel functions or tracepoints",
		pid);
}

struct kinship {
	int pid, parent;
};

/* The file `children` would be quicker, but it may skip one while another exits. */
void process_descendants_add(id_vector *pids, int except)
{
	AUTO_VECTOR VECTOR(struct kinship) others = {};
	AUTO_VECTOR id_vector all = {};
	AUTO_BUFFER struct buffer stat = {};
	CLEANUP(map_free) struct map family = {};

	vector_for_each(pid, pids)
		map_put(&family, *pid, pids);
	processes_list(&all);
	vector_for_each(pid, &all) {
		AUTO_ERROR struct sonde_error *gone = process_file_read(&stat, *pid, "stat");
		int parent = gone ? 0 : (int)stat_field(buffer_string(&stat), STAT_PARENT);

		if (parent && *pid != except)
			vector_push(&others, (struct kinship){ *pid, parent });
	}
	/* A child's id is below its parent's once the ids have wrapped. */
	for (size_t known = 0; known != pids->count;) {
		known = pids->count;
		vector_for_each(other, &others) {
			if (map_get(&family, other->pid) || !map_get(&family, other->parent) ||
			    process_has_exited(other->pid))
				continue;
			map_put(&family, other->pid, pids);
			vector_push(pids, other->pid);
		}
	}
}

/* By a pidfd, since the caller may reap the child first and its id be given to another. */
static void *reaper_run(void *argument)
{
	AUTO_CLOSE int pidfd = (int)(intptr_t)argument;

	waitid(P_PIDFD, pidfd, &(siginfo_t){}, WEXITED);
	return NULL;
}

void process_reap_later(int pid)
{
	if (waitpid(pid, NULL, WNOHANG))
		return;

	intptr_t pidfd = syscall(SYS_pidfd_open, pid, 0);
	pthread_t thread;

	if (thread_start(&thread, reaper_run, (void *)pidfd))
		close((int)pidfd);
	else
		pthread_detach(thread);
}

bool ids_have(const id_vector *ids, int id)
{
	vector_for_each(member, ids)
		if (*member == id)
			return true;
	return false;
}
