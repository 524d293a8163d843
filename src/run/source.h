/*
 * How a kind of source takes part in a run. A source is a struct that starts with a run_source
 * and goes on with its own options, as struct probe_list and struct call_source do.
 */
#pragma once

#include "base/process.h"
#include "run/spec.h"

/* The target as it is before tracing starts, for sources that look up names in it. */
struct run_target {
	const char *program;	  /* the path of the command, or NULL */
	struct id_list processes; /* the named ones first; empty for a command or for everyone */
};

/* What the sources give and need. Each sets what is true of it, and clears nothing. */
struct run_traits {
	bool has_calls;	   /* entries and exits of system calls, which a stage must join */
	bool has_messages; /* events have a column of text */
	bool has_tables;   /* rows of aggregates */
	bool has_histograms;
	bool has_stacks;      /* of its own accord, whatever the context says */
	bool names_user_code; /* address spaces must be followed */
	bool looks_once;      /* at one instant, so the history of address spaces is not needed */
	bool needs_raw_calls; /* as probes_need_raw_calls() says */
	bool sees_kernel;     /* some event can come from a kernel thread */
	bool is_self_driven;  /* no task causes its events, so its output cannot cause more */
	bool summarises;      /* it makes the summary of calls, so no stage has to */
	bool sends_nothing;   /* if it is the only source, the rings stay empty */
	bool sends_slowly;    /* or they fill slowly, as `struct tracer_options` says */
	size_t buffer_size;   /* that it asks for, unless the user has named one; or 0 */
};

struct run_source_ops {
	/* Checks and compiles, and loads nothing. May be NULL. */
	struct sonde_error *(*prepare)(struct run_source *source, const struct run_spec *spec,
				       const struct run_target *target, struct run_traits *traits);
	/* Loads its programs, and adds itself to the tracer. May be NULL. */
	struct sonde_error *(*attach)(struct run_source *source, const struct run_spec *spec,
				      struct tracer *tracer);
	/* Comes after the sinks and the tracer are gone, also if `prepare` failed. May be NULL. */
	void (*free)(struct run_source *source);
};

struct run_source {
	const struct run_source_ops *ops;
};
