/* Refuses a scope whose parts contradict each other, so that it would silently show nothing. */
#pragma once

#include "base/process.h"
#include "tracer/child.h"
#include "tracer/tracer.h"

/*
 * `tids` are the threads that the scope names now, and `child` is its command. `cpus` has the CPUs
 * that it selects, or is NULL. What cannot match now, but well may later, gets a warning.
 */
struct sonde_error *scope_check(const struct tracee *scope, const struct child *child,
				const id_vector *tids, const id_vector *cpus,
				const struct warnings *warnings);
