/* Refuses a scope whose parts contradict each other, so that it would silently show nothing. */
#pragma once

#include "base/process.h"
#include "runtime/child.h"
#include "runtime/tracer.h"

/*
 * `tids` are the threads that the scope names now, and `child` is its command. `cpus` has the CPUs
 * that it selects, or is NULL. What cannot match now, but well may later, gets a warning.
 */
struct sonde_error *scope_check(const struct scope *scope, const struct child *child,
				const id_vector *tids, const id_vector *cpus,
				const struct notes *notes);
