/* Where events go. A sink knows no source, and a stage is a sink that feeds another. */
#pragma once

#include "base/error.h"
#include "event/frame.h"
#include "event/loss.h"
#include "event/schema.h"

/* What holds for a whole stream of events. It outlives the sink's finish(). */
struct stream {
	uint64_t start_time;
	int64_t epoch_offset; /* add to a record's time for nanoseconds since the Epoch */
	uint32_t cpu_count;   /* above every record's CPU */
	const char *hostname, *boot_id;
	struct symbolizer *symbolizer;
	int command_pid; /* of the command that is traced, or 0 */
};

struct sink;

/* `event` and `free` are required; the others may be NULL. */
struct sink_ops {
	/* Once, when everything is attached and before any event. */
	struct sonde_error *(*start)(struct sink *sink, const struct stream *stream);
	/* In time order. The record lasts only for the call. */
	struct sonde_error *(*event)(struct sink *sink, const struct schema *schema,
				     const struct record *record);
	struct sonde_error *(*lost)(struct sink *sink, const struct loss *loss);
	/* As soon as the gap is known, which may be long before or after the events around it. */
	struct sonde_error *(*gap)(struct sink *sink, const struct gap *gap);
	/* Every event before `time` has been delivered. Comes often, events or not: flush here. */
	struct sonde_error *(*tick)(struct sink *sink, uint64_t time);
	struct sonde_error *(*finish)(struct sink *sink, const struct totals *totals);
	/* Whether a hit that is to be summed, and not delivered, is selected. It then counts. */
	bool (*admits)(struct sink *sink, const struct schema *schema, const struct record *hit);
	/*
	 * After the start, makes a part: a sink that gets only events, those of some CPUs, while
	 * other threads feed other parts. The rest still comes to this sink, when no part is being
	 * fed. It frees its parts. NULL where events are needed in one order.
	 */
	struct sink *(*split)(struct sink *sink);
	/* A stage frees the sink that it feeds too. */
	void (*free)(struct sink *sink);
};

struct sink {
	const struct sink_ops *ops;
	struct sink *next; /* what a stage feeds: an operation that is NULL goes straight there */
	bool done; /* it wants no more events: a limit was reached, or the reader went away */
};

static inline struct sonde_error *sink_event(struct sink *sink, const struct schema *schema,
					     const struct record *record)
{
	return sink->ops->event(sink, schema, record);
}

struct sonde_error *sink_start(struct sink *sink, const struct stream *stream);
struct sonde_error *sink_lost(struct sink *sink, const struct loss *loss);
struct sonde_error *sink_gap(struct sink *sink, const struct gap *gap);
struct sonde_error *sink_tick(struct sink *sink, uint64_t time);
struct sonde_error *sink_finish(struct sink *sink, const struct totals *totals);
bool sink_admits(struct sink *sink, const struct schema *schema, const struct record *hit);
bool sink_can_split(const struct sink *sink); /* and every sink after it */
struct sink *sink_split(struct sink *sink);
bool sink_done(const struct sink *sink); /* or any sink after it */
void sink_free(struct sink *sink);

DEFINE_CLEANUP(struct sink *, sink_free)
#define AUTO_SINK CLEANUP(sink_free_pointer)
