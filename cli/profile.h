/* The options of a profile, which `record` takes too. */
#pragma once

#include "options.h"
#include "run/profile_source.h"

/* For a struct profiler_options. */
extern const struct option_row sampling_rows[];
