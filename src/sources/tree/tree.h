/* The calls beneath each call of a function, as a source of the events of event/tree_call.h. */
#pragma once

#include "sites/callees.h"
#include "tracer/tracer.h"

#define TREE_USER_DEPTH 8
#define TREE_KERNEL_DEPTH 3
#define TREE_FUNCTIONS_DEFAULT 256
#define TREE_STRING_SIZE 64

/* What it points to must outlive the plan. */
struct tree_options {
	const char *text; /* "TARGET (PREDICATE)" */
	/*
	 * Zeros stand for the defaults. In a program the default depth bounds only the search for
	 * functions, and a given one also how deep their calls are shown.
	 */
	struct callee_options callees;
	uint64_t min_time;
	double max_overhead; /* of the callees' probes, in percent of one CPU; 0 for no limit */
	uint32_t string_size;
};

/* The functions and their compiled probes. It must outlive the tracer and its sink. */
struct tree_plan;

/* Finds and checks, and loads nothing. */
struct sonde_error *tree_plan_new(const struct tree_options *options,
				  const struct finder_options *finder, struct tree_plan **plan);
void tree_plan_free(struct tree_plan *plan);

bool tree_plan_is_of_kernel(const struct tree_plan *plan);

struct sonde_error *tree_attach(struct tree_plan *plan, struct tracer *tracer);
