/* The inside of a tracer, for the files that implement it. */
#pragma once

#include <sys/utsname.h>

#include "loader/loader.h"
#include "symbols/live_symbolizer.h"
#include "tracer/child.h"
#include "tracer/readers.h"
#include "tracer/watch.h"

/* A source's id is its index. */
struct source_slot {
	struct source *source;
	uint64_t missed[LOST_CAUSES]; /* as last reported */
	uint64_t detached_at;	      /* 0 while it is attached */
	bool finished;
};

struct tracer {
	struct tracer_options options;
	struct config config;
	struct loader loader;
	struct arena arena;

	struct watch watch;
	struct rings rings;
	struct readers readers;
	struct child child;
	struct live_symbolizer *symbolizer;
	VECTOR(struct source_slot) sources;

	struct rlimit files; /* the caller's limit on descriptors */
	bool raised_files;

	int epoll, timer;
	struct sink *sink; /* between the start and the stop */
	struct stream stream;
	struct utsname system;
	bool ended, has_quit;
	int quit_status;

	struct totals totals;
	uint64_t *lost;		 /* for each CPU and cause, as last reported */
	VECTOR(struct gap) gaps; /* that the sink has not been given */
	uint64_t missed_at, cpus_checked_at;
};

static inline volatile struct state *tracer_state(const struct tracer *tracer)
{
	return tracer->watch.state.memory;
}

/*
 * Reports, if there are any, that these CPUs have come online since then, and what that has cost.
 */
void tracer_cpus_gap(struct tracer *tracer, const id_vector *cpus, uint64_t since,
		     const char *cost);
