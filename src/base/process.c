/* Other processes, as /proc shows them. */
#include "base/process.h"

#include <errno.h>
#include <stdbool.h>

#include "base/cleanup.h"
#include "base/memory.h"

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
