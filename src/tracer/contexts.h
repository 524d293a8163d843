/* What the programs of a tracer need to read a session's contexts and perf counters. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "event/context.h"

struct tracer;

/* A zeroed one may be freed. */
struct context_maps {
	pthread_mutex_t lock; /* programs are linked on several threads */
	int offsets, preempt_place, counters;
};

/* Comes before the tracer's config is frozen, and starts the counters on every CPU. */
struct sonde_error *context_maps_start(struct tracer *tracer);
void context_maps_free(struct context_maps *maps);

/* Whether this machine has the counter. It counts nothing. */
struct sonde_error *perf_counter_check(const struct perf_counter *counter);
