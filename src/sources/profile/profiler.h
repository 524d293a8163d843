/* The source of a profile's samples. event/sample.h describes what it gives. */
#pragma once

#include "tracer/tracer.h"

#define PROFILE_HZ_DEFAULT 99
#define PROFILE_HZ_MAX 10000

enum profile_mode {
	PROFILE_CPU,
	PROFILE_OFF_CPU, /* asleep */
	PROFILE_WALL,	 /* on a CPU, asleep, and waiting for a CPU */
};

struct profiler_options {
	enum profile_mode mode;
	uint32_t hz; /* 0 for the default */
	bool wakers;
	uint64_t duration; /* no time after this counts; 0 for no limit */
};

/* The tracer must have been made with `stacks.wanted`. */
struct sonde_error *profiler_add(struct tracer *tracer, const struct profiler_options *options);
