/*
 * A profile: the distinct stacks of a stream of events, by name, and what each weighs. The table of
 * functions, folded stacks, pprof and the flame graph are four ways to write one.
 */
#pragma once

#include "base/vector.h"
#include "event/sample.h"
#include "output/output.h"
#include "output/printer.h"

enum function_kind {
	FUNCTION_USER,
	FUNCTION_KERNEL,
	FUNCTION_LABEL, /* no code: a thread's name, a key, an event, "[truncated]" */
};

/* Its texts are escaped. */
struct profile_function {
	enum function_kind kind;
	const char *name;
	const char *module; /* "" if unknown */
	uint32_t index;
	bool was_inlined; /* where it was first seen */

	/* Only for the formats that show them. A function then has an entry for each value. */
	const char *file; /* or NULL */
	uint32_t line;
	bool is_inlined;
};

/* Rather than of a shared library, the kernel or an unknown file. */
bool function_is_of_program(const struct profile_function *function);

struct profile_stack {
	enum sample_kind state;
	/* Root first. After the first `own` come "--" and the waker's, innermost first. */
	const struct profile_function *const *frames;
	uint32_t count, own;
	__int128 weight, baseline;
	uint64_t events;
};

struct profile_sums {
	__int128 weight, by_state[SAMPLE_KINDS];
	uint64_t events, cut, lost, gaps;
	uint64_t start, duration; /* nanoseconds: since the Epoch, and to the end of the stream */
	const char *hostname;
};

struct profile {
	VECTOR(struct profile_function *) functions;
	VECTOR(struct profile_stack *) stacks;
	struct profile_sums sums, baseline;
	bool has_baseline;
	bool is_timed; /* it is of samples, so its weights are microseconds */

	struct arena arena;
	struct map functions_by_key, stacks_by_key;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)

/* Writes a finished profile. */
typedef void profile_format(const struct profile *profile, struct buffer *out);
profile_format profile_table, profile_folded, profile_pprof, profile_flamegraph, profile_stacks;

/*
 * Adds events to a profile, and writes it at the end. A sample weighs its time, a row of a table
 * its value, and any other event 1. `baseline` stays the caller's, and may be NULL.
 */
struct sink *profile_sink_new(struct destination destination, profile_format *format,
			      struct profile *baseline);

/* Makes the events that it is given the baseline of a new profile. */
struct sink *profile_baseline_sink_new(struct profile *profile);

/* "2.98s on a CPU and 1.2s asleep in 295 samples over 3.01s; 2 cut, 0 lost" */
void profile_describe(const struct profile *profile, const struct profile_sums *sums,
		      struct buffer *out);

/* A weight as people read it. */
void profile_put_weight(const struct profile *profile, struct buffer *out, __int128 weight);
