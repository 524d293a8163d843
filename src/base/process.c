/* Other processes, as /proc shows them. */
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"

#define STAT_SIZE_MAX 4096
#define STAT_FLAGS 9
#define STAT_PENDING 31
#define PF_EXITING 0x4
#define PF_SIGNALED 0x400

static bool has_memory(int tid)
{
	AUTO_FREE char *path = memory_printf("/proc/%d/exe", tid);
	char first;

	return readlink(path, &first, 1) > 0 || errno != ENOENT;
}

int process_live_thread(int pid)
{
	AUTO_FREE char *path = memory_printf("/proc/%d/task", pid);
	AUTO_CLOSEDIR DIR *threads = has_memory(pid) ? NULL : opendir(path);

	for (struct dirent *entry; threads && (entry = readdir(threads));) {
		int tid = (int)strtol(entry->d_name, NULL, 10);

		if (tid && has_memory(tid))
			return tid;
	}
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

	AUTO_FREE char *path = memory_printf("/proc/%d/task/%d/stat", pid, tid);
	AUTO_BUFFER struct buffer stat = {};
	AUTO_ERROR struct sonde_error *gone = file_read(AT_FDCWD, path, STAT_SIZE_MAX, &stat);

	/* When a whole process ends, the kernel sends each thread SIGKILL. */
	return !gone && !(stat_field(buffer_string(&stat), STAT_PENDING) & BIT(SIGKILL - 1)) &&
	       !(stat_field(buffer_string(&stat), STAT_FLAGS) & (PF_EXITING | PF_SIGNALED));
}
