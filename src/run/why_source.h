/*
 * Failed system calls with the kernel function in which each error began, as the source of a run.
 */
#pragma once

#include "run/call_source.h"
#include "sources/why/why.h"

struct why_source {
	struct run_source source;

	const char *list;    /* as syscall_select() takes it; NULL for all */
	const char *error;   /* a name such as "ENOENT", or a number; NULL for all */
	uint32_t max_probes; /* 0 for what suits the kernel */

	struct call_source calls;
	struct why_options options;
	struct why *why;
};

/* Makes it the description's sources and its stage. */
void why_source_describe(struct why_source *source, struct run_spec *spec);
