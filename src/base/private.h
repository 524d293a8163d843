/* Opens output where other users may have laid traps, as in /tmp, for its owner alone. */
#pragma once

#include "base/error.h"

/*
 * Opens the folder that holds `path`, with O_PATH, and points `name` at the path's last part.
 * It follows no link that another user can have planted.
 */
struct sonde_error *private_parent_open(const char *path, int *directory, const char **name);

/* Creates or empties a file. Refuses a link or a file that another user can have planted. */
struct sonde_error *private_file_create(const char *path, int *fd);

/* The same, but what the file holds stays, and so do its permissions. */
struct sonde_error *private_file_append(const char *path, int *fd);

/* Makes the folders above `path` that are missing. */
struct sonde_error *private_parents_make(const char *path);
