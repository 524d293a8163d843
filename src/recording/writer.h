/* What a recording and its channels know of each other. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "recording/backlog.h"

/* A block that a recording in memory keeps. */
struct kept_block {
	struct kept_block *next;
	struct block block; /* its bytes follow */
};

/* One CPU of one channel. */
struct lane {
	struct block block; /* being filled; `end` is the time of its last event */
	uint32_t token;	    /* of the block's latest entry or exit of a call, or 0 */
	bool has_thread;
	struct remark_thread thread;
	char comm[COMM_SIZE];
	uint64_t lost, lost_by[LOST_CAUSES],
		lost_time; /* waiting for the events before that time */

	struct stream_file file;
	struct block_queue queue; /* if the recording has a backlog */
	struct kept_block *oldest, *newest;
	uint64_t kept_size;
	bool is_full; /* of a channel that keeps its oldest events */
};

struct channel {
	struct recording *recording;
	struct channel_options options;
	uint32_t id;
	size_t block_size;
	struct lane *lanes; /* NULL until it first starts */
	uint32_t lane_count;
	struct sink *sink; /* from its start to its finish */
	uint64_t dropped;  /* events that had no room in the backlog, until someone asks */
};

struct recording {
	struct arena arena;
	struct folder *folder;	 /* NULL in memory */
	struct backlog *backlog; /* for all channels, from the first that overwrites on */
	struct description description;
	bool has_started;
	VECTOR(struct channel *) channels;
	struct recording_progress progress;
	uint64_t end_time;	 /* of the latest run that has finished */
	uint32_t run_count;	 /* of sinks that have started and not finished */
	VECTOR(struct gap) gaps; /* that no checkpoint on disk has */
	uint64_t archive_count, archive_start;

	/* By their lines in the catalog, so that each is there once however many runs use it. */
	struct map schema_numbers, classes;
	VECTOR(const struct schema *) schemas;
	struct map frame_numbers;
	struct buffer key;
};

/* The first stream to start gives the recording its clock. */
struct sonde_error *channel_start(struct channel *channel, const struct stream *stream);

struct stream_file channel_file(const struct channel *channel, uint32_t cpu);

/* Closes the lane's block, if it holds anything, and writes or keeps it. */
struct sonde_error *lane_flush(struct channel *channel, struct lane *lane);

/* Puts the waiting losses, as of no later than `time`, at the end of the block, and flushes it. */
struct sonde_error *lane_settle(struct channel *channel, struct lane *lane, uint64_t time);

/* Puts on disk the new gaps, the sizes of the files, and whether any run goes on. */
struct sonde_error *recording_checkpoint(struct recording *recording);

/* Adds the class to the description unless it is there, and gives the recording's own copy. */
struct sonde_error *recording_class(struct recording *recording, const struct event_class *design,
				    const struct event_class **class);
uint32_t recording_frame(struct recording *recording, const struct frame *frame);

/* Feeds LTTng's state dump to `emit`, as of `time` on CPU 0. */
struct sonde_error *dump_threads(const struct dump_scope *scope, uint64_t time,
				 struct sonde_error *(*emit)(void *context,
							     const struct schema *schema,
							     const struct record *record),
				 void *context);
