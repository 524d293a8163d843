/* Trees of calls as a profile: each path of calls weighs the time that it took itself. */
#include "base/clock.h"
#include "output/escape.h"
#include "output/tree.h"
#include "output/writer.h"

struct tree_profile {
	struct writer writer;
	struct profile *profile; /* its weights are nanoseconds until the end */
	profile_format *format;
	VECTOR(struct profile_stack *) open; /* by depth */
};

static const struct profile_function *function_find(struct profile *profile,
						    const struct schema *schema)
{
	struct profile_function *function = map_get(&profile->functions_by_key, (uintptr_t)schema);
	AUTO_BUFFER struct buffer name = {};

	if (function)
		return function;
	buffer_add_string(&name, tree_call_is_syscall(schema) ? "sys:" : "");
	escape_name(&name, schema->name);
	function = arena_new(&profile->arena, struct profile_function);
	*function = (struct profile_function){ FUNCTION_USER,
					       arena_strdup(&profile->arena, buffer_string(&name)),
					       .module = "", .index = profile->functions.count };
	map_put(&profile->functions_by_key, (uintptr_t)schema, function);
	return *vector_push(&profile->functions, function);
}

static struct profile_stack *stack_find(struct profile *profile, const struct profile_stack *caller,
					const struct schema *schema)
{
	const void *key[] = { caller, schema };
	struct profile_stack *stack = map_get_bytes(&profile->stacks_by_key, key, sizeof(key));
	uint32_t count = caller ? caller->count + 1 : 1;

	if (stack)
		return stack;

	const struct profile_function **frames =
		arena_array(&profile->arena, const struct profile_function *, count);

	for (uint32_t i = 0; caller && i < caller->count; i++)
		frames[i] = caller->frames[i];
	frames[count - 1] = function_find(profile, schema);
	stack = arena_new(&profile->arena, struct profile_stack);
	*stack = (struct profile_stack){ .frames = frames, .count = count, .own = count };
	map_put_bytes(&profile->stacks_by_key, arena_copy(&profile->arena, key, sizeof(key)),
		      sizeof(key), stack);
	return *vector_push(&profile->stacks, stack);
}

static struct sonde_error *tree_profile_event(struct sink *sink, const struct schema *schema,
					      const struct record *record)
{
	struct tree_profile *tree = (struct tree_profile *)sink;
	uint64_t duration = tree_number(schema, record, TREE_DURATION);

	tree->open.count = tree_number(schema, record, TREE_DEPTH);

	struct profile_stack *caller = tree->open.count ? *vector_last(&tree->open) : NULL;
	struct profile_stack *stack = stack_find(tree->profile, caller, schema);

	vector_push(&tree->open, stack);
	stack->weight += duration;
	stack->events++;
	if (caller)
		caller->weight -= duration;
	tree->profile->sums.events++;
	return NULL;
}

static struct sonde_error *tree_profile_finish(struct sink *sink, const struct totals *totals)
{
	struct tree_profile *tree = (struct tree_profile *)sink;
	const struct stream *stream = &tree->writer.stream;
	struct profile_sums *sums = &tree->profile->sums;

	vector_for_each(each, &tree->profile->stacks) {
		struct profile_stack *stack = *each;

		stack->weight = (MAX(stack->weight, 0) + NS_PER_US / 2) / NS_PER_US;
		sums->weight += stack->weight;
		sums->by_state[stack->state] += stack->weight;
	}
	sums->lost = totals->lost;
	sums->gaps = totals->gap_count;
	sums->start = stream->start_time + stream->epoch_offset;
	sums->duration = clock_of_events() - stream->start_time;
	sums->hostname = stream->hostname;
	tree->format(tree->profile, &tree->writer.out);
	return writer_flush(&tree->writer);
}

static void tree_profile_free(struct sink *sink)
{
	struct tree_profile *tree = (struct tree_profile *)sink;

	profile_free(tree->profile);
	vector_free(&tree->open);
	writer_free(sink);
}

struct sink *tree_profile_sink_new(struct destination destination, profile_format *format)
{
	static const struct sink_ops ops = {
		.start = writer_start,
		.event = tree_profile_event,
		.finish = tree_profile_finish,
		.free = tree_profile_free,
	};
	struct tree_profile *tree = writer_new(sizeof(*tree), &ops, destination);

	tree->profile = profile_new();
	tree->profile->is_timed = true;
	tree->format = format;
	return &tree->writer.sink;
}
