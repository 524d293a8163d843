/* The probes of one run, from their text to sources of a tracer. */
#pragma once

#include "compiler/check/probe.h"
#include "tracer/tracer.h"

#define PROBES_MAX 1024
#define MAX_PROBES_DEFAULT 256

/* What the kernel side of a probe needs to know besides its text. */
struct attach_options {
	uint64_t interval; /* between an aggregate's tables, in nanoseconds; 0 for one at the end */
	uint64_t top;	   /* how many rows of each table are shown; 0 for all */
	uint32_t max_probes;  /* how many places may be attached one by one; 0 for the default */
	bool expects_silence; /* that the probe never fired is not worth a warning */
	const struct syscall_options *calls; /* for `sys` probes with no action, or NULL */
	const struct binding *bindings;	     /* what a script's probes share */
	size_t binding_count;
	/* Comes while many places are attached one by one. May be NULL. */
	void (*progress)(void *context, size_t done, size_t all);
	void *context;
};

/* Holds the probes' schemas, so it must outlive the tracer and its sink. */
struct probes;

struct probes *probes_new(const struct finder_options *options);
void probes_free(struct probes *probes);
DEFINE_CLEANUP(struct probes *, probes_free)

/* Checks a probe and finds its places. Nothing is loaded. `probe` may be NULL. */
struct sonde_error *probes_compile(struct probes *probes, const char *text,
				   const struct probe_options *options, const struct probe **probe);

struct probes_traits {
	bool has_actions, has_aggregates;
	bool has_histograms;  /* or any other table whose rows are not one number each */
	bool has_events;      /* some probe is not an aggregate */
	bool has_calls;	      /* some probe gives entries and exits of calls, for a joining stage */
	bool needs_raw_calls; /* as probes_need_raw_calls() says */
	bool sees_kernel;     /* some probe can fire in a kernel thread */
	bool names_user_code; /* the tracer needs `stacks.wanted` */
	bool sends_nothing;   /* all keep their tables in the kernel */
	bool sends_slowly;    /* the others are user probes with small records */
};

struct probes_traits probes_traits(const struct probes *probes);

/* Loads and attaches all that were compiled. */
struct sonde_error *probes_attach(struct probes *probes, struct tracer *tracer,
				  const struct attach_options *options);

/* The same for one. `source`, for tracer_remove_source(), may be NULL. */
struct sonde_error *probe_attach(const struct probe *probe, struct tracer *tracer,
				 const struct attach_options *options, struct source **source);

/* Whether, of several probes like this one on the same event, the kernel runs the newest first. */
bool probe_runs_newest_first(const struct probe *probe, struct tracer *tracer);

/* Whether a script's probe must be attached before those on the exits of system calls. */
bool probe_attaches_first(const struct probe *probe);

/* Runs a probe whose point is POINT_CALLED or POINT_ITERATOR. Returns 0 or an errno. */
int probe_call(struct source *source);

/*
 * Fails if a probe's code cannot be generated. Appends it as text, unless `listing` is NULL. Only
 * after this can its user sites move (sites/placement.h), so it comes before any probe is attached.
 */
struct sonde_error *probe_generate(struct probe *probe, struct buffer *listing);

/* Appends the generated programs as text. */
struct sonde_error *probes_listing(struct probes *probes, struct buffer *out);

/*
 * Whether system calls must be traced at their raw tracepoints, even on a kernel that can skip
 * those (see loader/call_hooks.h). The other way masks kernel probes, and takes few programs.
 */
struct probe;
bool probes_need_raw_calls(struct probe *const *probes, size_t count);
