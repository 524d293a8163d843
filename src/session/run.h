/* One channel from a start to a stop: a tracer whose probes change while it runs. */
#pragma once

#include "session/rule.h"
#include "session/tracking.h"

struct run_options {
	uint32_t extras;
	size_t buffer_size; /* for each CPU; 0 for the default */
	const struct warnings *warnings;
};

struct run;

struct run *run_new(const struct run_options *options);
void run_free(struct run *run);
DEFINE_CLEANUP(struct run *, run_free)

/*
 * Makes the probes those of the rules. An event that is wanted before and after is neither missed
 * nor doubled in between. After a failure, the probes are as they were.
 */
struct sonde_error *run_apply(struct run *run, const struct rule *rules, size_t count);

/* Whether a rule would work. Where only the kernel can tell, it is asked. Nothing is recorded. */
struct sonde_error *rule_try(const struct rule *rule, bool asks_kernel,
			     const struct warnings *warnings);

/* It exists from the first run_apply() on. */
struct tracer *run_tracer(const struct run *run);

struct sonde_error *run_track(struct run *run, const struct tracking *tracking);

/* Takes the sink over. */
struct sonde_error *run_start(struct run *run, struct sink *sink);

/* Returns when the sink has every event from before this call. */
struct sonde_error *run_catch_up(struct run *run);

struct sonde_error *run_stop(struct run *run, struct totals *totals);
