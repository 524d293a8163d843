/* A stage that lets sources replace others at one instant, with no hit missed or doubled. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/vector.h"
#include "event/sink.h"

/* The old and the new sources both see every hit from `start` to `end`. */
struct handover {
	uint64_t start, instant, end;
};

struct lifetime {
	struct handover arrival, departure;
};

struct handovers {
	struct sink sink;
	VECTOR(struct lifetime) list; /* by the source's id */
	struct map unanswered; /* for a thread and event: the instant before which it passed */
	struct map calls;      /* for a thread: the latest call whose entry passed */
	uint64_t changed_at;   /* the latest arrival */
	struct buffer exit;    /* a copy of one that gets another token */
};

/* Freeing the stage frees what it holds, but not `handovers` itself. */
void handovers_init(struct handovers *handovers);

/* No event of a source passes before it has arrived. */
void handover_arrive(struct handovers *handovers, uint16_t source, struct handover handover);
void handover_depart(struct handovers *handovers, uint16_t source, struct handover handover);
