/* Opens tracefs and debugfs, mounted or not. */
#pragma once

#include "base/error.h"

/*
 * Each gives a descriptor of the root, for openat(). Where the file system is not mounted, that
 * is a mount that is attached nowhere, which no other process sees and which goes with it.
 */
struct sonde_error *tracefs_root_open(int *fd);
struct sonde_error *debugfs_root_open(int *fd);
