/* Loads several programs in less time than one after the other would take. */
#pragma once

#include "runtime/program.h"

/* The first, which should be the largest, is loaded beside the rest. Each `fd` is -1 or open. */
struct sonde_error *programs_load(struct tracer *tracer, const struct program_spec *specs,
				  size_t count, int *fds);
