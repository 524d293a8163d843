/* The inside of the source of trees. */
#pragma once

#include "compiler/check/probe.h"
#include "loader/maps.h"
#include "loader/program.h"
#include "sources/tree/tree.h"

/* An entry probe and a return probe on the same functions or system calls. */
struct probe_pair {
	struct probe *entry, *exit;
	struct source *entry_source, *exit_source; /* once they are attached */
};

struct tree_plan {
	struct tree_options options;
	uint32_t shown_depth;
	struct arena arena;
	struct finder *finder;
	struct target target;
	struct callees callees;
	struct map callee_of_site;

	/* Each is all NULL if there is nothing to probe. */
	struct probe_pair root, syscalls;
	VECTOR(struct probe_pair) pairs; /* of the callees */
	struct map schemas;		 /* of the events, by the entry's schema */

	/* A generation's pairs take over from all before them, which is how callees are dropped. */
	uint32_t generation;
	size_t first_pair;
	VECTOR(struct callee *) attached; /* its callees, in the order of struct tree_state */
};

/* Adds a generation with the callees that are not hot. */
struct sonde_error *tree_plan_compile_callees(struct tree_plan *plan);

/* Adds a pair to the generation, if callees have been chosen since its last. */
struct sonde_error *tree_plan_compile_additions(struct tree_plan *plan);

/* The steps of a tree that has not ended yet. */
struct pending_tree {
	struct buffer steps;
	uint32_t serial, sequence;
	bool is_open, has_losses;
};

/* The shortest times from an entry and from a return to the next step; 0 until one is seen. */
struct probe_times {
	uint64_t entry, exit;
};

struct tree_source {
	struct source source;
	struct tree_plan *plan;
	struct tracer *tracer;

	struct tree_config config;
	struct shared_data state, logs;
	int config_fd, owners;
	struct binding bindings[4];
	struct map probes; /* by the id of their source */
	size_t removed;	   /* how many of the plan's pairs */

	struct pending_tree pending[TREE_LOGS];
	uint64_t delivered, unjudged, searched_at;
	struct builder builder;
	struct map explained; /* the candidates of whose first calls the user has been told */

	struct probe_times shortest;
	uint64_t debt, restarted_at, weighed_at, weighed_hits, roots_before;
	uint64_t hits_before[TREE_CALLEES_MAX];
};

static inline volatile struct tree_state *tree_state_of(const struct tree_source *source)
{
	return source->state.memory;
}

/* source.c: attaches the last generation of callees, and lets it take over from the one before. */
struct sonde_error *tree_callees_attach(struct tree_source *source);

struct sonde_error *tree_pair_attach(struct tree_source *source, struct probe_pair *pair);

/* pointers.c: the first comes before tracing, and the second adds probes beneath those called. */
struct sonde_error *tree_candidates_attach(struct tree_source *source);
struct sonde_error *tree_candidates_follow(struct tree_source *source);

/* assemble.c: `until` is how long a tree that goes on is known to have lasted, or 0. */
struct sonde_error *tree_deliver(struct tree_source *source, struct sink *sink,
				 struct pending_tree *tree, enum tree_end end, uint64_t until);

/* Learns from the steps that start at `at` how long a probe takes. */
void tree_steps_time(struct tree_source *source, struct buffer *steps, size_t at);

/* overhead.c: about how long the probes of one call take. */
uint64_t tree_call_cost(const struct tree_source *source);

/* Forgets the hits so far, of the first `events` callees. */
void tree_overhead_restart(struct tree_source *source, size_t events);

/* Drops the callees that cost more than is allowed. */
struct sonde_error *tree_overhead_check(struct tree_source *source, uint64_t time);
