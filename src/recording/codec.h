/* Turns the fields of a record into those of a CTF event, and back. */
#pragma once

#include "base/buffer.h"
#include "recording/class.h"
#include "recording/wire.h"

/* Keeps its memory from one event to the next. A zeroed encoder is ready. */
struct encoder {
	struct buffer body;	/* the event after its header */
	struct buffer oddities; /* struct oddity, by ordinal */
	struct buffer padded;
	uint32_t ordinal;
	uint32_t empties; /* a hash of which strings are empty; 0 if none is */
	uint32_t string_place;
};

void event_encode(struct encoder *encoder, const struct event_class *class,
		  const struct record *record, const char *hostname);
void encoder_free(struct encoder *encoder);

/*
 * Fills in a record's size, masks, slots and tail, in RECORD_SIZE_MAX bytes. Returns false if the
 * input ends too soon or describes no record.
 */
bool event_decode(const struct event_class *class, struct input *body, struct input oddities,
		  struct record *record);
