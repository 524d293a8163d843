/* Opens tracefs and debugfs, mounted or not. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/*
 * Each gives a descriptor of the root, for openat(). Where the file system is not mounted, that
 * is a mount that is attached nowhere, which no other process sees and which goes with it.
 */
struct sonde_error *tracefs_root_open(int *fd);
struct sonde_error *debugfs_root_open(int *fd);

/* The events of a category, or with "" the categories, as folder_list() gives them. */
struct sonde_error *tracefs_events_list(int root, const char *category, struct arena *arena,
					const char ***names);
