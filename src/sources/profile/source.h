/* The inside of the profiler, for the files that implement it. */
#pragma once

#include "base/map.h"
#include "bpf/profile.h"
#include "event/sample.h"
#include "loader/attach.h"
#include "loader/maps.h"
#include "sources/profile/profiler.h"
#include "tracer/sampler.h"
#include "tracer/sleepers.h"

enum profiler_program {
	ON_RETURN, /* in the order of attaching, so that no wait begins whose end would be missed */
	ON_WAKING,
	ON_SWITCH,
	ON_CLOCK,
	PROFILER_PROGRAMS
};

struct profiler {
	struct source source;
	struct tracer *tracer;
	struct profiler_options options;
	uint64_t period; /* of the clocks, in nanoseconds */

	int programs[PROFILER_PROGRAMS];
	struct links links;
	struct shared_data state;
	struct sampler clocks;

	struct sleepers *sleepers;
	struct map threads;		    /* by kernel id: the halves of samples, to be joined */
	VECTOR(struct record *) last_waits; /* raw, of threads that still waited at the end */

	struct builder builder;
	uint64_t samples, cut_samples;
};

/* Describes every record that the programs send. */
extern const struct schema raw_schema;

/* profiler.c */

/*
 * Delivers a sample that stands for `weight` nanoseconds, with the header, wakeup and kernel stack
 * of the raw record.
 */
struct sonde_error *sample_deliver(struct profiler *profiler, struct sink *sink,
				   enum sample_kind kind, uint64_t weight, const struct record *raw,
				   struct value user_stack);

/* waits.c: time off the CPU. */

/* Takes a RAW_OFF_CPU or RAW_USER_STACK, and delivers the samples that it completes. */
struct sonde_error *waits_join(struct profiler *profiler, struct sink *sink,
			       const struct record *raw);

/* Starts a wait for each thread that is asleep. */
struct sonde_error *waits_begin(struct profiler *profiler, uint64_t time);

/*
 * While the programs are still attached: ends the waits that are under way, and takes their stacks.
 */
struct sonde_error *waits_end(struct profiler *profiler, uint64_t time);

/* After the last record: delivers those, and whatever still lacks a user stack. */
struct sonde_error *waits_finish(struct profiler *profiler, struct sink *sink);
void waits_free(struct profiler *profiler);
