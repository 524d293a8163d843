/* The sinks that write a stream of bytes, and the stages that can stand before any sink. */
#pragma once

#include "event/sink.h"

enum text_style {
	TEXT_COLUMNS, /* bcc trace's */
	TEXT_CALLS,   /* perf trace's lines */
};

enum time_style {
	TIME_NONE,
	TIME_RELATIVE,
	TIME_UNIX,
	TIME_CLOCK,  /* the time of day in columns; for calls the monotonic clock, as perf has it */
	TIME_OF_DAY, /* for calls, in microseconds */
};

struct text_options {
	enum text_style style;
	enum time_style time; /* TEXT_CALLS: TIME_NONE is relative too */
	bool cpu;
	bool addresses;	   /* of frames */
	bool has_messages; /* the header ends with "-" */
	bool colour;
	bool verbose; /* structs have their minor members too */
};

/* Where bytes go. The descriptor stays the caller's. If a pipe's reader goes, the sink is done. */
struct destination {
	int fd;
	const char *name;
};

struct sink *text_sink_new(struct destination destination, const struct text_options *options);
struct sink *json_sink_new(struct destination destination);
struct sink *perfetto_sink_new(struct destination destination);
struct sink *folded_sink_new(struct destination destination);

/* For a JSON sink that is fed no events: returns the object instead, until the next call. */
const char *json_sink_render(struct sink *sink, const struct schema *schema,
			     const struct record *record);

struct selection {
	const char *name;		 /* only threads whose name contains this */
	const char *message;		 /* only events whose message contains this */
	uint64_t max_events;		 /* done after so many; 0 for no limit */
	const struct warnings *warnings; /* is told if no thread had the name; may be NULL */
};

static inline bool selection_is_set(const struct selection *selection)
{
	return selection->name || selection->message || selection->max_events;
}

/* Each of these takes `next` over. This one returns `next` itself if it would pass everything. */
struct sink *select_stage_new(const struct selection *selection, struct sink *next);

/* Counts equal messages and stacks, and passes them on at the end as rows, the largest first. */
struct sink *tally_stage_new(struct sink *next);
