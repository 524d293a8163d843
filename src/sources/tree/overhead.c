/* Estimates what the probes of a tree cost, and drops the callees that would swamp the target. */
#include <inttypes.h>

#include "base/clock.h"
#include "sources/tree/source.h"

/* Of the two probes of a call in the kernel, until some have been timed. */
#define KERNEL_CALL_COST 500
/* An instruction that is stepped over costs so much more than one that is emulated, at most. */
#define COST_RATIO_MAX 16
/* The probes may take this much more than their share, so that a short burst is seen whole. */
#define DEBT_MAX (100 * NS_PER_MS)
/* What a tree calls no more often than this is its outline, and stays however busy the root is. */
#define OUTLINE_CALLS 4
/* The target is taken to have been slowed no more than this many times. */
#define SLOWDOWN_MAX 10

/* The probes of a program count their traps by kind, and the kinds differ tenfold. */
static uint64_t user_call_cost(const struct tree_source *source)
{
	uint64_t time = 0, calls = 0;

	vector_for_each(pair, &source->plan->pairs) {
		struct source_cost entries = { .wants_time = true }, exits = entries;

		if (!pair->entry_source)
			continue;
		pair->entry_source->ops->cost(pair->entry_source, &entries);
		pair->exit_source->ops->cost(pair->exit_source, &exits);
		time += entries.time + exits.time;
		calls += entries.hits;
	}
	return MAX(time / MAX(calls, 1), 1);
}

uint64_t tree_call_cost(const struct tree_source *source)
{
	uint64_t entry = source->shortest.entry, exit = source->shortest.exit;

	if (!tree_plan_is_of_kernel(source->plan))
		return user_call_cost(source);
	if (!entry || !exit)
		return KERNEL_CALL_COST;
	/* If one is far longer, the program did real work after every such probe. */
	return MIN(entry, exit * COST_RATIO_MAX) + MIN(exit, entry * COST_RATIO_MAX);
}

/* How much of a span of time the probes may take. */
static uint64_t allowance(const struct tree_source *source, uint64_t span)
{
	return (uint64_t)((double)span * source->plan->options.max_overhead / 100);
}

static uint64_t recent_hits(const struct tree_source *source, size_t event)
{
	return tree_state_of(source)->hits[event] - source->hits_before[event];
}

void tree_overhead_restart(struct tree_source *source, size_t events)
{
	for (size_t i = 0; i < events; i++)
		source->hits_before[i] = tree_state_of(source)->hits[i];
	source->roots_before = tree_state_of(source)->roots;
	source->debt = source->weighed_hits = 0;
	source->restarted_at = source->weighed_at = clock_of_events();
}

/*
 * How often a callee may have been called lately, so that all such together stay within their
 * share. That is a share of the time that was left beside the probes, since the target will speed
 * up.
 */
static uint64_t hits_limit(const struct tree_source *source, size_t events)
{
	uint64_t cost = tree_call_cost(source), elapsed = source->weighed_at - source->restarted_at;
	uint64_t unprobed =
		MAX(elapsed - MIN(elapsed, source->weighed_hits * cost), elapsed / SLOWDOWN_MAX);
	uint64_t allowed = allowance(source, unprobed) / cost;

	for (uint64_t limit = allowed;; limit /= 2) {
		uint64_t kept = 0;

		for (size_t i = 0; i < events; i++)
			kept += recent_hits(source, i) <= limit ? recent_hits(source, i) : 0;
		if (kept <= allowed || !limit)
			return limit;
	}
}

/* Returns whether there are any. */
static bool hot_callees_mark(struct tree_source *source, uint64_t time)
{
	size_t count = source->plan->attached.count;
	uint64_t roots = tree_state_of(source)->roots - source->roots_before;
	uint64_t limit = MAX(hits_limit(source, count), OUTLINE_CALLS * (roots + 1));
	bool has_hot = false;

	for (size_t i = 0; i < count; i++) {
		struct callee *callee = source->plan->attached.items[i];
		uint64_t hits = recent_hits(source, i);

		if (hits <= limit)
			continue;
		has_hot = callee->is_hot = true;
		tracer_gap(source->tracer, (struct gap){ "hot_callee", .begin = time },
			   "dropped %s, which was called %" PRIu64 " times in %" PRIu64
			   " ms, by the target or by others; see --max-overhead",
			   callee->name, hits,
			   (uint64_t)((source->weighed_at - source->restarted_at) / NS_PER_MS));
	}
	return has_hot;
}

struct sonde_error *tree_overhead_check(struct tree_source *source, uint64_t time)
{
	size_t count = source->plan->attached.count;
	uint64_t now = clock_of_events(), hits = 0;

	if (!count || !source->plan->options.max_overhead)
		return NULL;
	for (size_t i = 0; i < count; i++)
		hits += recent_hits(source, i);

	uint64_t allowed = allowance(source, now - source->weighed_at);

	source->debt += (hits - source->weighed_hits) * tree_call_cost(source);
	source->debt -= MIN(source->debt, allowed);
	source->weighed_hits = hits;
	source->weighed_at = now;
	if (source->debt && source->debt < DEBT_MAX)
		return NULL;
	/* A link cannot give up one of its places, so the rest are attached anew. */
	if (source->debt && hot_callees_mark(source, time)) {
		TRY(tree_plan_compile_callees(source->plan));
		TRY(tree_callees_attach(source));
	}
	tree_overhead_restart(source, count);
	return NULL;
}
