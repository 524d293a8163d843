/* The readers of a tracer's rings: one for them all, or several that work at the same time. */
#pragma once

#include "tracer/rings.h"
#include "tracer/tracer.h"

struct ring_reader;

/* A zeroed set has no readers. */
struct readers {
	struct ring_reader *list;
	uint32_t count;
	uint64_t time; /* everything before this is delivered */
};

/* Makes one reader of all the rings, which begins at `time`. */
void readers_start(struct tracer *tracer, uint64_t time);

/* Once the sink has started, shares the rings among several readers if nothing needs one order. */
void readers_split(struct tracer *tracer);

/* Delivers what is due. Under a flood, it returns all the same once `deadline` has passed. */
struct sonde_error *readers_deliver(struct tracer *tracer, uint64_t deadline);

/* Delivers all that the rings hold. */
struct sonde_error *readers_drain(struct tracer *tracer);

void readers_free(struct readers *readers);
