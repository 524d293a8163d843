/* What the workloads of system calls share. Each runs in a new folder of its own. */
#pragma once

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static inline void scene(const char *name)
{
	write(-2, name, strlen(name));
}

/* The folder is /tmp, as a file system that no other process sees. */
static inline void folder_enter(void)
{
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("none", "/tmp", "tmpfs", 0, NULL) || chdir("/tmp"))
		abort();
}

/* A copy of `text` on a page that is not in this process's page tables yet. */
static inline char *untouched(const char *text)
{
	int fd = memfd_create("untouched", MFD_CLOEXEC);

	pwrite(fd, text, strlen(text) + 1, 0);
	return mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0);
}
