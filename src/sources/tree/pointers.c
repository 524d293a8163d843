/*
 * Follows a kernel tree's calls through pointers. Every function whose type fits is a candidate and
 * gets probes. Few of them are ever called, so their callees get theirs only once that happens.
 */
#include "base/clock.h"
#include "loader/features.h"
#include "sources/tree/source.h"

/* Candidates have few types, and those of one type share a multi link, so many cost little. */
static size_t candidates_room(const struct tree_source *source)
{
	size_t functions = source->plan->options.callees.max_functions;
	bool is_multi = kernel_has(tracer_loader(source->tracer), FEATURE_KPROBE_MULTI);

	return MIN(is_multi ? functions * 8 : functions / 2, TREE_CALLEES_MAX - functions);
}

static struct sonde_error *callees_extend(struct tree_source *source)
{
	struct tree_plan *plan = source->plan;
	size_t pairs = plan->pairs.count;

	TRY(kernel_callees_extend(&plan->callees, candidates_room(source)));
	TRY(tree_plan_compile_additions(plan));
	return plan->pairs.count > pairs ? tree_pair_attach(source, vector_last(&plan->pairs))
					 : NULL;
}

struct sonde_error *tree_candidates_attach(struct tree_source *source)
{
	return tree_plan_is_of_kernel(source->plan) ? callees_extend(source) : NULL;
}

static bool called_candidates_open(struct tree_source *source)
{
	struct tree_plan *plan = source->plan;
	bool has_any = false;

	for (size_t i = 0; i < plan->attached.count; i++)
		if (tree_state_of(source)->called[i])
			has_any |= kernel_callee_open(&plan->callees, plan->attached.items[i]);
	return has_any;
}

struct sonde_error *tree_candidates_follow(struct tree_source *source)
{
	if (!tree_plan_is_of_kernel(source->plan) || !tracer_is_running(source->tracer) ||
	    tracer_over(source->tracer) || !called_candidates_open(source))
		return NULL;
	TRY(callees_extend(source));

	uint64_t now = clock_of_events();

	vector_for_each(callee, &source->plan->callees.list) {
		if ((*callee)->has_grown)
			(*callee)->whole_since = now;
		(*callee)->has_grown = false;
	}
	return NULL;
}
