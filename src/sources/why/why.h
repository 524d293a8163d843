/*
 * Finds the kernel function in which each failed system call's error began. A source probes the
 * kernel, and a stage adds what it has found to the calls, as fields of ROLE_WHY.
 */
#pragma once

#include "sources/syscalls/table/lookup.h"
#include "sources/why/findings.h"
#include "tracer/tracer.h"

struct why_options {
	const struct syscall_set *calls; /* NULL for all */
	int error;			 /* 0 for all */
	uint32_t max_probes;		 /* 0 for what suits the kernel */
};

struct why;

/*
 * Must come before the source of the calls, so that a call is explained before it is delivered. A
 * kernel whose functions cannot be probed gets a warning, and its calls no origin.
 */
struct sonde_error *why_add(struct tracer *tracer, const struct why_options *options,
			    struct why **why);

/* Takes joined calls, and passes on only the failures that are wanted. It takes `next` over. */
struct sink *why_stage_new(struct why *why, struct sink *next);

/* For the stage. What is given lasts until the next call. */
bool why_wants(const struct why *why, int error);
const struct explanation *why_take(struct why *why, struct failure call);
