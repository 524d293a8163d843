/* One channel from a start to a stop: a tracer whose probes change while it runs. */
#pragma once

#include "event/context.h"
#include "session/rule.h"
#include "session/tracking.h"

struct channel_run_options {
	uint32_t extras;
	size_t buffer_size; /* for each CPU; 0 for the default */
	const struct warnings *warnings;
	struct context_set contexts;
	struct session_target target; /* its strings must outlive the run */
	uint64_t delay_max; /* in nanoseconds, of each step on the way to the sink; 0 for any */
};

struct channel_run;

struct channel_run *channel_run_new(const struct channel_run_options *options);
void channel_run_free(struct channel_run *run);
DEFINE_CLEANUP(struct channel_run *, channel_run_free)

/*
 * Makes the probes those of the rules. An event that is wanted before and after is neither missed
 * nor doubled in between. After a failure, the probes are as they were.
 */
struct sonde_error *channel_run_apply(struct channel_run *run, const struct rule *rules,
				      size_t count);

/* Whether a rule would work. Where only the kernel can tell, it is asked. Nothing is recorded. */
struct sonde_error *rule_try(const struct rule *rule, bool asks_kernel,
			     const struct warnings *warnings);

/* It exists from the first channel_run_apply() on. */
struct tracer *channel_run_tracer(const struct channel_run *run);

struct sonde_error *channel_run_track(struct channel_run *run, const struct tracking *tracking);

/* Takes the sink over. */
struct sonde_error *channel_run_start(struct channel_run *run, struct sink *sink);

/* Whether the target has ended, or its time is up. */
bool channel_run_over(const struct channel_run *run);

/* Returns when the sink has every event from before this call. */
struct sonde_error *channel_run_catch_up(struct channel_run *run);

struct sonde_error *channel_run_stop(struct channel_run *run, struct totals *totals);
