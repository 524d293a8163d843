/*
 * Keeps sonde's output out of a regular file for as long as the traced command may write to it.
 *
 * Two writers of one open file share its position. write() holds a lock while it moves that, but
 * copy_file_range(), sendfile() and splice() do not, so either side can overwrite the other.
 * O_APPEND would make those three calls fail, and a pipe in the file's place would break a command
 * that seeks. So the command has the file to itself, and what sonde wrote follows when it ends.
 *
 * A log on standard error alone is the exception, since people watch it grow. It is a stream of
 * messages, in which no program seeks, so it gets O_APPEND meanwhile, as if opened with `2>>`.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* One of sonde's descriptors, which leads to a temporary file meanwhile. */
struct spooled_file {
	int fd;
	int file;
	int temporary; /* -1 if it shares that of the first */
	char *path;    /* of the temporary file; NULL if it has no name */
};

/* A zeroed spool holds nothing. */
struct spool {
	VECTOR(struct spooled_file) files;
	bool is_open;
	bool made_stderr_append;
};

/* Before the command is started: finds which of `output` and standard error need spooling. */
struct sonde_error *spool_prepare(struct spool *spool, int output, const struct warnings *warnings);

/* Once the command has its own descriptors: redirects sonde's. */
void spool_open(struct spool *spool);

/* When the command has ended: restores the descriptors, and appends what was written to them. */
struct sonde_error *spool_close(struct spool *spool);

void spool_free(struct spool *spool);
