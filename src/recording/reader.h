/* Reads recordings back, in time order and in bounded memory, whatever their bytes are. */
#pragma once

#include "recording/recording.h"

struct reader_options {
	/* Folders. Every recording in or below them is read: archives and snapshots too. */
	const char *const *paths;
	size_t path_count;
	bool with_dump; /* the list of threads at the start, as events */
	bool with_host; /* adds the context "host" to every event */
	bool with_boot; /* adds the context "boot" */
};

enum reading_kind {
	READING_END,
	READING_EVENT,
	READING_LOSS,
	READING_GAP /* out of time order, and with nothing but `gap` */
};

struct reading {
	enum reading_kind kind;
	uint64_t time;
	uint32_t cpu;
	/* Which recording, as in the record's flags; its archives count as the same. */
	uint32_t origin;
	/* The schema lasts as long as the reader, the record until the next reading. */
	const struct schema *schema;
	const struct record *record;
	struct loss loss;
	const struct gap *gap; /* until the next reading */
};

struct reader;

struct sonde_error *reader_open(const struct reader_options *options, struct reader **reader);
void reader_free(struct reader *reader);
DEFINE_CLEANUP(struct reader *, reader_free)

/*
 * Several recordings are put on one clock, by real time. The symbolizer answers from the
 * recordings.
 */
const struct stream *reader_stream(const struct reader *reader);

/* Those of all events that it can give, each once. */
const struct schema *const *reader_schemas(const struct reader *reader, size_t *count);

uint32_t reader_origin_count(const struct reader *reader);
const struct origin *reader_origin(const struct reader *reader, uint32_t index);

/*
 * A damaged file gives its events up to the damage, and the other files go on. In place of
 * READING_END there is then an ERROR_CORRUPT with each such file and offset.
 */
struct sonde_error *reader_next(struct reader *reader, struct reading *reading);

/* Starts the sink, feeds it until the end or until it is done, and finishes it, damage or not. */
struct sonde_error *reader_replay(struct reader *reader, struct sink *sink);

/* Tells the user of a gap that was read, unless it is damage, which the error tells. */
void reader_warn_gap(const struct gap *gap, const struct warnings *warnings);

/* In bytes. */
void reader_progress(const struct reader *reader, uint64_t *done, uint64_t *total);
