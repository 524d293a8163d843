/* Keeps a program that copies its own code, as to huge pages, from dying of a copied breakpoint. */
#pragma once

#include "loader/attach.h"

struct tracer;

/* Before user probes are attached to these points of one file. The guard lasts for the run. */
struct sonde_error *copy_guard_add(struct tracer *tracer, const struct attachment *points,
				   size_t count);
