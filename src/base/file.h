/* Whole-file reads and writes, and lists of folders. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

/* Opens for reading, and refuses anything but a regular file without opening or waiting for it. */
struct sonde_error *file_open_regular(int directory, const char *path, int *fd);

/* Appends a regular file, of procfs too, to `out`. Fails past `limit` bytes. */
struct sonde_error *file_read(int directory, const char *path, size_t limit, struct buffer *out);

/* The same for what is left in any open file. `name` is for messages. */
struct sonde_error *fd_read_all(int fd, const char *name, size_t limit, struct buffer *out);

struct sonde_error *fd_write_all(int fd, const char *name, const void *bytes, size_t size);

/* Gives the names in a folder that do not start with a dot and have a d_type, sorted, and NULL. */
struct sonde_error *folder_list(int directory, const char *path, unsigned type, struct arena *arena,
				const char ***names);

/* For `type`. Only the kernel's own file systems are sure to tell the types of their entries. */
#define ENTRY_ANY DT_UNKNOWN
