/*
 * Keeps what probes cost the target within a budget.
 *
 * The budget is a share of each second of the run, or of the CPU time that the named processes
 * use in it if that is more. A source takes part through the `cost` of its operations.
 */
#pragma once

#include "tracer/tracer.h"

/* Starts to watch all of the tracer's sources, as its `overhead` says. */
struct sonde_error *overhead_watch(struct tracer *tracer);
