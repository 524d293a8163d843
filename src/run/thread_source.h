/* One look at the target's threads, as the source of a run: at once, or after its duration. */
#pragma once

#include "run/source.h"

extern const struct run_source_ops thread_source_ops;

/* It has no options of its own, so this initialises a plain struct run_source. */
#define THREAD_SOURCE .ops = &thread_source_ops

/* Makes it the description's only source, with the formats of output/threads.h. */
void thread_source_describe(struct run_source *threads, struct run_spec *spec);
