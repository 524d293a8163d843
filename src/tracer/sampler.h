/* Runs a program from a perf event on each CPU, and follows CPUs as they come online. */
#pragma once

#include <linux/perf_event.h>

#include "base/vector.h"
#include "tracer/tracer.h"

/* A zeroed one is closed. */
struct sampler {
	struct tracer *tracer;
	struct perf_event_attr event;
	int program;
	const char *name;
	VECTOR(int) fds; /* by CPU; -1 for one that is offline, or lacks the counter */
	uint64_t checked_at;
};

/* `program` and `name`, which is for messages, must outlive the sampler. */
struct sonde_error *sampler_open(struct sampler *sampler, struct tracer *tracer,
				 struct perf_event_attr event, int program, const char *name);

/* With each tick. A CPU that has come online is sampled from here on, and is a gap until then. */
struct sonde_error *sampler_tick(struct sampler *sampler, uint64_t time);
void sampler_close(struct sampler *sampler);
