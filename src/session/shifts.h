/* A stage that lets sources replace others at one instant, with no hit missed or doubled. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "event/sink.h"

/* The old and the new sources both see every hit from `start` to `end`. */
struct handover {
	uint64_t start, instant, end;
};

struct shift {
	struct handover arrival, departure;
};

struct shifts {
	struct sink sink;
	VECTOR(struct shift) list; /* by the source's id */
	struct map unanswered;	   /* for a thread and event: the instant before which it passed */
};

/* Freeing the stage frees what it holds, but not `shifts` itself. */
void shifts_init(struct shifts *shifts);

/* No event of a source passes before it has arrived. */
void shift_arrive(struct shifts *shifts, uint16_t source, struct handover handover);
void shift_depart(struct shifts *shifts, uint16_t source, struct handover handover);
