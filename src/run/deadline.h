/* Switches tracing off after a time, even if the reader is stalled or busy elsewhere just then. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "tracer/tracer.h"

/* A zeroed deadline never passes. */
struct deadline {
	struct tracer *tracer; /* while the thread exists */
	struct timespec time;
	pthread_t thread;
	sem_t cancelled;
	atomic_bool has_passed;
};

struct sonde_error *deadline_start(struct deadline *deadline, struct tracer *tracer,
				   uint64_t duration);
void deadline_cancel(struct deadline *deadline);
