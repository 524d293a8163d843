/* Whom a session records: the ids that `track` and `untrack` have left for each attribute. */
#pragma once

#include "base/vector.h"
#include "session/protocol.h"
#include "tracer/tracer.h"

#define TRACKED_MAX 1024

/* A zeroed set takes in everyone. */
struct tracked_set {
	bool is_restricted;
	VECTOR(uint32_t) ids;
};

/* An event is recorded if its task is in every set. */
struct tracking {
	struct tracked_set sets[ATTRIBUTE_COUNT];
};

/* Carries out VERB_TRACK or VERB_UNTRACK, wholly or not at all. */
struct sonde_error *tracking_change(struct tracking *tracking, const struct request *request);

/* `applied` is what this tracer was given before, zeroed at first, and is brought up to date. */
struct sonde_error *tracking_apply(const struct tracking *tracking, struct tracking *applied,
				   struct tracer *tracer);

/* "all", "none" or the ids. */
void tracked_set_format(const struct tracked_set *set, struct buffer *out);

void tracking_free(struct tracking *tracking);
