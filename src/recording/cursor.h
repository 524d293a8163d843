/* Walks the events and losses of one stream file. */
#pragma once

#include "base/vector.h"
#include "recording/catalog.h"

/* One CTF trace, as its catalog describes it. */
struct trace {
	struct identity identity;
	VECTOR(const struct event_class *) classes;
	VECTOR(const struct frame *) frames;
	uint32_t origin;
	uint64_t shift;	   /* from its clock to the reader's */
	uint64_t end_time; /* or 0 if it does not say */
};

enum cursor_place {
	CURSOR_START,
	CURSOR_EVENT,
	CURSOR_LOSS,
	CURSOR_END
};

/* Starts as zeros but for the first three. It keeps no file open, so there can be thousands. */
struct cursor {
	const struct trace *trace;
	const char *path;
	uint64_t size; /* later blocks are left out, since the catalog may not describe them */

	enum cursor_place place;
	uint64_t time;	  /* of what it stands at; at the start, no later than the first event's */
	struct loss loss; /* its cause and count */
	uint64_t lost;	  /* in this block, and still to come */
	const struct event_class *class;
	struct sonde_error *damage; /* why it ended early; the caller's to free */

	struct buffer bytes;
	uint64_t offset, next_offset; /* of this block and the next */
	struct packet_head packet;
	bool has_packet;
	const char *flaw; /* what lies where `events` ends, if that is too soon */
	uint64_t flaw_offset;
	const uint8_t *first_event, *event;
	struct input events, remarks;
	uint32_t token; /* of the latest entry or exit of a call */
	struct remark_thread thread;
	char comm[COMM_SIZE];
};

/* Finds the time at which the file starts. */
void cursor_open(struct cursor *cursor);

/* Moves on from the start, a loss or an event that was read. */
void cursor_advance(struct cursor *cursor);

/* Reads the event that it stands at, or else ends. `frames` lasts until it advances. */
bool cursor_read(struct cursor *cursor, struct record *record, struct input *frames);

/* Ends it at its event, which is damaged. Returns false. */
bool cursor_refuse(struct cursor *cursor, const char *flaw);
