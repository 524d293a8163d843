/* The unified cgroup hierarchy, as its file system shows it. */
#pragma once

#include "base/process.h"

/* Where the hierarchy is mounted, or NULL. */
const char *cgroup_mount(void);

/* These append the members of the cgroup at `path` and of all below it. */
void cgroup_processes_list(const char *path, id_vector *pids);
void cgroup_threads_list(const char *path, id_vector *tids);

/* How many levels the cgroup at `path` lies below the root of its mount. */
int cgroup_depth(const char *path);

/* Whether there is any process in the cgroup at `path`, or below it. */
bool cgroup_is_populated(const char *path);
