/* Whole-file reads and writes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Opens for reading, and refuses anything but a regular file without opening or waiting for it. */
struct sonde_error *file_open_regular(int directory, const char *path, int *fd);

/* Appends a regular file, of procfs too, to `out`. Fails past `limit` bytes. */
struct sonde_error *file_read(int directory, const char *path, size_t limit, struct buffer *out);

/* The same for what is left in any open file. `name` is for messages. */
struct sonde_error *fd_read_all(int fd, const char *name, size_t limit, struct buffer *out);

struct sonde_error *fd_write_all(int fd, const char *name, const void *bytes, size_t size);
