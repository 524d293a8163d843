/* The samples of a profile, as the source of a run. */
#pragma once

#include "run/source.h"
#include "sources/profile/profiler.h"

extern const struct run_source_ops profile_source_ops;

/* Starts the initialiser of a struct profile_source. */
#define PROFILE_SOURCE .source = { &profile_source_ops }

struct profile_source {
	struct run_source source;
	struct profiler_options options; /* the duration is the run's */
};
