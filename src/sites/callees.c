/* Walks a call graph breadth first, and chooses the functions to probe. */
#include "sites/callees.h"

#include "sites/finder.h"

/* With --only, most of what is read is not probed, and this bounds the search. */
#define FUNCTIONS_READ_MAX 20000

bool globs_match(const char *const *globs, const char *name)
{
	for (; globs && *globs; globs++)
		if (!strcmp(*globs, name) || !fnmatch(*globs, name, 0))
			return true;
	return false;
}

static bool only_admits(const struct callee_options *options, const char *name)
{
	return !options->only || !*options->only || globs_match(options->only, name);
}

bool callee_name_is_wanted(const struct callee_options *options, const char *name)
{
	return only_admits(options, name) && !globs_match(options->skip, name);
}

struct callee *callee_at(const struct callees *callees, const void *file, uint64_t address)
{
	uint64_t place[] = { (uintptr_t)file, address };

	return map_get_bytes(&callees->by_place, place, sizeof(place));
}

struct callee *callee_add(struct callees *callees, struct callee like)
{
	struct arena *arena = &callees->finder->arena;
	uint64_t place[] = { (uintptr_t)like.file, like.address };
	struct callee *callee = callee_at(callees, like.file, like.address);

	if (callee)
		return callee;
	callee = *vector_push(&callees->list, arena_copy(arena, &like, sizeof(like)));
	map_put_bytes(&callees->by_place, arena_copy(arena, place, sizeof(place)), sizeof(place),
		      callee);
	return callee;
}

void callee_link(struct callee *caller, struct callee *callee, bool is_tail)
{
	vector_push(&caller->calls, callee);
	if (is_tail)
		vector_push(&caller->tail_calls, callee);
}

/* Returns whether the search goes on through it. */
static bool callee_choose(struct callees *callees, struct callee *callee, size_t index,
			  const struct callee_reader *reader)
{
	const struct callee_options *options = callees->options;
	bool is_wanted = only_admits(options, callee->name);

	callee->choice = CALLEE_UNWANTED;
	if (globs_match(options->skip, callee->name))
		return false;
	if (callee->depth > options->depth || index >= FUNCTIONS_READ_MAX ||
	    callees->probed == options->max_functions) {
		callee->choice = is_wanted ? CALLEE_BEYOND : CALLEE_UNWANTED;
		callees->crowded_out += is_wanted && callee->depth <= options->depth;
		return false;
	}
	if (is_wanted)
		callee->choice = reader->place(callees, callee, reader->context);
	callees->probed += callee->choice == CALLEE_PROBED;
	return !callee->is_leaf;
}

void callees_walk(struct callees *callees, size_t first, const struct callee_reader *reader)
{
	for (size_t i = first; i < callees->list.count; i++) {
		struct callee *callee = callees->list.items[i];

		if (callee->is_root || callee_choose(callees, callee, i, reader))
			reader->read(callees, callee, reader->context);
	}
}

void callee_revisit(struct callees *callees, struct callee *callee,
		    const struct callee_reader *reader)
{
	if (callee->choice == CALLEE_PROBED
		    ? callee->is_leaf
		    : !callee_choose(callees, callee, callees->list.count, reader))
		return;
	callee->calls.count = callee->tail_calls.count = 0;
	reader->read(callees, callee, reader->context);
}

struct sonde_error *callees_find(struct callees *callees, const site_vector *roots,
				 const struct callee_options *options)
{
	struct finder *finder = roots->items[0]->finder;
	const struct warnings *warnings = TAKE(finder->options.warnings);

	callees->finder = finder;
	callees->options = options;

	/* What is worth a warning in a function that the user has named is not in a hundred. */
	struct sonde_error *error = roots->items[0]->point.kind == POINT_USER
					    ? user_callees_find(callees, roots)
					    : kernel_callees_find(callees, roots);

	finder->options.warnings = warnings;
	return error;
}

void callees_free(struct callees *callees)
{
	vector_for_each(callee, &callees->list) {
		vector_free(&(*callee)->calls);
		vector_free(&(*callee)->tail_calls);
	}
	vector_free(&callees->list);
	map_free(&callees->by_place);
	kernel_search_free(callees->kernel);
}
