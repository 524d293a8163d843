/* Runs a script's interval and signal probes from a thread, whatever the reader is busy with. */
#pragma once

#include <pthread.h>

#include "sources/probes/probes.h"

struct alarm {
	struct source *probe;
	uint64_t period, next; /* nanoseconds; 0 for a signal */
	int signal;
};

/* A zeroed clock has no alarms. */
struct script_clock {
	VECTOR(struct alarm) alarms;
	const volatile uint64_t *exits; /* nothing runs once this is not 0 */
	pthread_t thread;
	int stop, signals;
	bool is_running;
	int failure; /* the errno of a probe that could not be run */
};

/* Blocks the signal of a TARGET_SIGNAL in the calling thread, for good. */
void script_clock_add(struct script_clock *clock, const struct target *target,
		      struct source *probe);

struct sonde_error *script_clock_start(struct script_clock *clock, const volatile uint64_t *exits);

/* When it returns, no probe is running or will be. */
void script_clock_stop(struct script_clock *clock);
