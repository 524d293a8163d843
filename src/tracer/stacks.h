/* Sets a tracer up to capture stacks and to name addresses. */
#pragma once

#include "tracer/tracer.h"

/* Before the config is frozen. */
struct sonde_error *stacks_configure(struct tracer *tracer);

/* Before the command is forked, and before any event. */
struct sonde_error *stacks_start(struct tracer *tracer);

/* Goes on following address spaces on the CPUs that have come online since the last call. */
struct sonde_error *stacks_follow_cpus(struct tracer *tracer);
