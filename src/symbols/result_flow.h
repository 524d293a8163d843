/*
 * Follows the result of a call through the kernel function that made it. A function that gets an
 * error from a callee and then returns the same one may have passed it on, or may have handled it
 * and failed for a reason of its own. Only its code tells which.
 */
#pragma once

#include "symbols/kernel_code.h"

#define HANDOVERS_MAX 6

/* A direct call that may get the value as an argument. */
struct handover {
	uint64_t callee;
	unsigned argument; /* the first that holds it, from 0 */
};

/* What becomes of the value on at least one way through the code. */
struct result_fate {
	bool is_returned;
	bool escapes; /* into memory, or into code that could not be followed */
	struct handover handovers[HANDOVERS_MAX];
	unsigned handover_count;
};

struct result_flow;

struct sonde_error *result_flow_new(struct kernel_code *code, struct result_flow **flow);
void result_flow_free(struct result_flow *flow);

/*
 * For the call that returns to `site` with minus `error`. A branch that tests the value is taken
 * as it would be, and any other both ways. The answer lasts as long as `flow`.
 */
const struct result_fate *result_follow(struct result_flow *flow, uint64_t site, int error);
