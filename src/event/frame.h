/* What an address stands for, and the walk over a stack's frames that every format shares. */
#pragma once

#include "base/buffer.h"
#include "event/value.h"

/* A copy of a function that was inlined, and the line of that function which is running. */
struct inlined_call {
	const char *symbol, *file;
	uint32_t line;
	int64_t start; /* the copy's lowest address, from where the frame's `offset` counts */
};

/* What it points to lasts until the next lookup. */
struct frame {
	const char *symbol; /* NULL if unknown */
	uint64_t offset; /* from the symbol; without one, in the module's file, or 0 if unknown */
	const char *module; /* a file's path, "kernel" or a module's name; NULL if unknown */
	uint64_t function;  /* without a symbol: where in the file its function starts, or 0 */

	const char *file; /* of the source; NULL if unknown */
	uint32_t line;	  /* 0 if unknown */
	uint32_t inlined_count;
	const struct inlined_call *inlined; /* innermost first; `line` calls the last */

	bool is_inlined; /* frames_next() made this frame of an inlined call */
	bool interrupts; /* a signal or an interrupt began here, so the next frame made no call */
	bool is_pinned;	 /* it already describes the call, if the address is one to return to */
};

/* Names addresses: from the running system, or from what a recording kept. */
struct symbolizer {
	/* `record` is the event being delivered. It gives a user address its process and time. */
	struct frame (*lookup)(struct symbolizer *symbolizer, const struct record *record,
			       uint64_t address, bool user);
	/*
	 * For a record that is kept: a copy, valid until the next call, whose user addresses keep
	 * their names for good. The same code gets the same address in every process, and the
	 * copy's `pid` is the same for all. NULL where names last anyway.
	 */
	struct record *(*pin)(struct symbolizer *symbolizer, const struct schema *schema,
			      const struct record *record);
	/* As `lookup`, and reads debug data for the source. NULL where `lookup` tells all. */
	struct frame (*lookup_source)(struct symbolizer *symbolizer, const struct record *record,
				      uint64_t address, bool user);
};

/* Whether a return address needs the byte before it to say where the call was. */
static inline bool frame_needs_call(const struct frame *frame)
{
	return !frame->symbol || !frame->offset || frame->file;
}

/* A function that has just been called has entered nothing that is inlined at its start. */
static inline void frame_trim_entry(struct frame *frame)
{
	if (frame->symbol && !frame->offset)
		frame->inlined_count = 0;
}

/* The function that holds an address. With `is_return`, the one that made the call before it. */
struct frame symbolizer_frame(struct symbolizer *symbolizer, const struct record *record,
			      uint64_t address, bool user, bool is_return);

/* The same with its line and the calls that were inlined there. */
struct frame symbolizer_source_frame(struct symbolizer *symbolizer, const struct record *record,
				     uint64_t address, bool user, bool is_return);

/* A walk over a stack. Set the first three, and leave the rest zeroed. */
struct frames {
	struct symbolizer *symbolizer; /* may be NULL */
	const struct record *record;
	struct value stack;

	uint64_t address; /* of the frame that was last given */
	uint32_t index, left;
	struct frame whole;
};

/* Gives the frames innermost first, with one of its own for each inlined call. */
bool frames_next(struct frames *frames, struct frame *frame);

/* Appends bytes that are the same only for frames that say the same. */
void frame_key(const struct frame *frame, struct buffer *key);

/* A copy that lasts as long as the arena. */
struct frame frame_copy(struct arena *arena, const struct frame *frame);
