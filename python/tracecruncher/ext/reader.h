/* Reads the per-CPU buffers of an instance, and merges their records into time order. */
#pragma once

#include "ext/run.h"
#include "ext/tep.h"

#include <poll.h>

/* The records of one CPU that were read and not yet taken. */
struct lane {
	int cpu, fd;
	struct record *first, *last;
	size_t bytes;
	bool behind; /* the kernel holds more */
};

/* Starts zeroed. */
struct reader {
	struct tracefs_instance *instance;
	VECTOR(struct lane) lanes;
	VECTOR(struct pollfd) polled;
	struct kbuffer *parser;
	char *page;
	uint64_t newest;	       /* the latest time of any record read */
	uint64_t horizon;	       /* no earlier record can still come */
	uint64_t mark, mark_timestamp; /* `newest` as it was at a moment of the monotonic clock */
	uint64_t lost_before;
};

/* How long a record is held back for earlier ones of other CPUs. */
#define READER_WINDOW_MS 50

struct sonde_error *reader_open(struct reader *reader, struct run *run);
void reader_free(struct reader *reader);

/* Throws away what the buffers hold. Tracing must be off. */
struct sonde_error *reader_discard(struct reader *reader);

/* Moves records from the kernel to the lanes. */
struct sonde_error *reader_fill(struct reader *reader);

/* The same, and holds back none of those read so far; none at all if tracing has `stopped`. */
struct sonde_error *reader_flush(struct reader *reader, bool stopped);

/* The earliest record, as a new reference, or NULL if none is due yet. */
struct sonde_error *reader_take(struct reader *reader, struct record **record);

/* Waits a moment, without the GIL, for a buffer to fill or for `fd` to be readable. */
void reader_wait(struct reader *reader, int fd);

/* How many records the kernel overwrote or dropped since the reader was opened or emptied. */
uint64_t reader_lost(const struct reader *reader);
