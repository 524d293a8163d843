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

struct sonde_error *profile_mode_choose(bool off_cpu, bool wall, enum profile_mode *mode);

/* Makes it the description's only source, and a table of functions its text. */
void profile_source_describe(struct profile_source *profile, struct run_spec *spec);
