/*
 * Turns the steps of a tree into its calls. They are nested by their frames and not by counting,
 * so a call that is unwound, or whose return is lost, misplaces none that come after it.
 */
#include "event/tree_call.h"
#include "sources/tree/source.h"

#define TAIL_SEARCH_DEPTH 4

/* An entry or a return. */
struct event {
	const struct tree_step *step;
	const struct record *record;
	const struct probe_event *of;
	const struct callee *callee; /* NULL for a system call */
	bool is_return;
};

struct call {
	struct event entry;
	const struct record *result; /* or NULL */
	size_t parent;
	uint64_t end, calls_beneath;
	uint32_t depth, marks;
	bool is_shown;
};

typedef VECTOR(size_t) index_vector;

struct assembly {
	struct tree_source *source;
	VECTOR(struct call) calls; /* a caller before its callees */
	index_vector open;
	index_vector ended; /* by the last return instruction: a chain of tail calls */
	uint64_t last_time;
};

static void assembly_free(struct assembly *assembly)
{
	vector_free(&assembly->calls);
	vector_free(&assembly->open);
	vector_free(&assembly->ended);
}

static bool event_next(const struct tree_source *source, struct buffer *steps, size_t *at,
		       struct event *event)
{
	if (*at + sizeof(struct tree_step) + sizeof(struct record) > steps->size)
		return false;

	struct tree_step *step = (void *)(steps->bytes + *at);
	struct record *record = (void *)(step + 1);
	const struct probe *probe = map_get(&source->probes, record->source);

	*at += sizeof(*step) + ALIGN_UP(step->size, 8);
	if (*at > steps->size || !probe || record->event >= probe->events.count)
		return false;
	record->size = step->size;
	*event = (struct event){ step, record, &probe->events.items[record->event],
				 .is_return = probe->target.kind == TARGET_RETURN };
	event->callee = map_get(&source->plan->callee_of_site, (uintptr_t)event->of->site);
	return true;
}

static struct call *innermost(const struct assembly *assembly)
{
	return &assembly->calls.items[*vector_last(&assembly->open)];
}

static void call_abandon(struct assembly *assembly, enum tree_mark mark, uint64_t end)
{
	struct call *call = innermost(assembly);

	call->end = end;
	call->marks |= call->marks & MARK_POINTER_JUMP ? 0 : mark;
	assembly->open.count--;
}

static bool jumps_to(const struct callee *from, const struct callee *to, unsigned depth)
{
	vector_for_each(next, &from->tail_calls)
		if (*next == to ||
		    (depth && ((*next)->choice != CALLEE_PROBED || (*next)->is_hot) &&
		     jumps_to(*next, to, depth - 1)))
			return true;
	return false;
}

/* A new call in the frame of an open one is its tail call, or else that one was unwound. */
static bool is_tail_call(const struct callee *from, const struct callee *to, bool is_unwinding)
{
	if (!from || !to || from == to)
		return false;
	if (from->exit->point.kind == POINT_KERNEL ||
	    (from->exit->has_pointer_jump && !is_unwinding))
		return true;
	return from->is_leaf ? from->exit->follows_calls : jumps_to(from, to, TAIL_SEARCH_DEPTH);
}

static void entry_take(struct assembly *assembly, const struct event *entry)
{
	uint64_t frame = entry->step->frame, unwound_frame = 0;

	/* A frame above the root's is on another stack, such as that of a signal handler. */
	while (assembly->open.count > 1 && frame <= assembly->calls.items->entry.step->frame) {
		const struct event *last = &innermost(assembly)->entry;

		if (last->callee && last->step->frame > frame)
			break;
		/* A chain of tail calls is unwound as a whole. */
		if (last->step->frame == frame && unwound_frame != frame &&
		    is_tail_call(last->callee, entry->callee, unwound_frame != 0))
			break;
		unwound_frame = last->step->frame;
		call_abandon(assembly, MARK_UNWOUND, assembly->last_time);
	}

	struct call call = { *entry,
			     .parent = assembly->open.count ? *vector_last(&assembly->open) : 0,
			     .depth = assembly->open.count };

	assembly->ended.count = 0;
	vector_push(&assembly->open, assembly->calls.count);
	vector_push(&assembly->calls, call);
}

static bool is_return_of(const struct call *call, const struct event *exit)
{
	if (!exit->callee)
		return call->entry.of->site == exit->of->site;
	return call->entry.callee == exit->callee && call->entry.step->frame == exit->step->frame;
}

/* Ends the call at this place among the open ones, with the whole chain that shares its frame. */
static void chain_end(struct assembly *assembly, size_t place, uint64_t time)
{
	uint64_t frame = assembly->calls.items[assembly->open.items[place]].entry.step->frame;

	while (innermost(assembly)->entry.step->frame != frame)
		call_abandon(assembly, MARK_UNWOUND, assembly->last_time);
	assembly->ended.count = 0;
	while (assembly->open.count && innermost(assembly)->entry.step->frame == frame) {
		innermost(assembly)->end = time;
		vector_push(&assembly->ended, assembly->open.items[--assembly->open.count]);
	}
}

static bool result_give(struct assembly *assembly, const struct event *exit)
{
	bool is_given = false;

	vector_for_each(index, &assembly->ended) {
		struct call *call = &assembly->calls.items[*index];

		if (!call->result && is_return_of(call, exit)) {
			call->result = exit->record;
			is_given = true;
		}
		if (is_given)
			call->end = exit->record->time;
	}
	return is_given;
}

static void return_take(struct assembly *assembly, const struct event *exit)
{
	size_t place = assembly->open.count;

	if (result_give(assembly, exit))
		return;
	while (place &&
	       !is_return_of(&assembly->calls.items[assembly->open.items[place - 1]], exit))
		place--;
	if (!place)
		return;
	if (exit->step->exit == EXIT_POINTER_JUMP) {
		assembly->calls.items[assembly->open.items[place - 1]].marks |= MARK_POINTER_JUMP;
		return;
	}
	chain_end(assembly, place - 1, exit->record->time);
	result_give(assembly, exit);
}

/* Between two steps with next to no code between them, there is only the cost of a probe. */
static void gap_time(struct probe_times *shortest, const struct event *last,
		     const struct event *next)
{
	uint64_t *least = last->is_return ? &shortest->exit : &shortest->entry;
	uint64_t gap = next->record->time - last->record->time;
	bool shares_trap = last->step->frame == next->step->frame && next->is_return &&
			   (last->is_return || last->of->site->exit_count ||
			    (next->of->site->exit_count &&
			     next->of->site->exits->point.offset == last->of->site->point.offset));

	if (last->callee && !shares_trap && (!*least || gap < *least))
		*least = gap;
}

void tree_steps_time(struct tree_source *source, struct buffer *steps, size_t at)
{
	for (struct event event, last = {}; event_next(source, steps, &at, &event); last = event)
		if (last.record)
			gap_time(&source->shortest, &last, &event);
}

/* The system calls that follow the last step of a root that was unwound are not its own. */
static void trailing_syscalls_cut(const struct tree_source *source, struct buffer *steps)
{
	struct event event;
	size_t end = 0;

	for (size_t at = 0; event_next(source, steps, &at, &event);)
		end = event.callee ? at : end;
	steps->size = end;
}

static void steps_read(struct assembly *assembly, struct buffer *steps, enum tree_end end)
{
	struct event event;

	for (size_t at = 0; event_next(assembly->source, steps, &at, &event);) {
		const struct call *root = assembly->calls.items;

		if (event.callee && event.callee->is_hot) {
			if (assembly->open.count && !event.is_return)
				innermost(assembly)->calls_beneath++;
			continue;
		}
		if (!root && (event.is_return || !event.callee || !event.callee->is_root))
			return;
		if (event.is_return)
			return_take(assembly, &event);
		else if (root && (!assembly->open.count ||
				  (end == TREE_ABANDONED && event.callee &&
				   event.step->frame == root->entry.step->frame &&
				   !is_tail_call(root->entry.callee, event.callee, true))))
			return;
		else
			entry_take(assembly, &event);
		assembly->last_time = event.record->time;
	}
}

/* What the code of a function says may be missing beneath its calls. */
static uint32_t callee_marks(const struct callee *callee)
{
	uint32_t marks = callee->calls_pointers ? MARK_POINTER_CALLS : 0;

	vector_for_each(each, &callee->calls) {
		marks |= (*each)->is_hot ? MARK_HOT : 0;
		marks |= (*each)->choice == CALLEE_BEYOND ? MARK_DEEPER : 0;
		marks |= (*each)->choice == CALLEE_REFUSED ? MARK_UNPROBED : 0;
	}
	return marks;
}

/* Whether it began before its callees had their probes. */
static bool is_shallow(const struct call *call)
{
	const struct callee *callee = call->entry.callee;

	return callee && (callee->is_closed || call->entry.record->time < callee->whole_since);
}

/* Beneath such a call, functions that are probed for another's sake would pass for its callees. */
static bool is_frontier(const struct tree_plan *plan, const struct call *call)
{
	const struct callee *callee = call->entry.callee;

	if (!callee)
		return false;
	if (is_shallow(call))
		return true;
	if (callee->is_leaf)
		return tree_plan_is_of_kernel(plan);
	return callee->depth == plan->options.callees.depth && callee_marks(callee) & MARK_DEEPER;
}

static bool lasted_enough(const struct tree_plan *plan, const struct call *call)
{
	return call->end - call->entry.record->time >= plan->options.min_time ||
	       call->marks & MARK_UNFINISHED;
}

/* Returns the last call that is shown. */
static const struct call *calls_choose(struct assembly *assembly)
{
	const struct tree_plan *plan = assembly->source->plan;
	struct call *calls = assembly->calls.items, *last = calls;

	for (size_t i = assembly->calls.count; --i;)
		calls[calls[i].parent].calls_beneath +=
			calls[i].calls_beneath + (calls[i].entry.callee != NULL);
	calls->is_shown = true;
	for (struct call *call = calls + 1; call < calls + assembly->calls.count; call++) {
		struct call *parent = &calls[call->parent];

		/* A hidden call passes its shown ancestor on, under which its system calls go. */
		if (!parent->is_shown)
			parent = &calls[call->parent = parent->parent];
		call->depth = parent->depth + 1;
		if (call->entry.callee &&
		    (call->depth > plan->shown_depth ||
		     (is_frontier(plan, parent) &&
		      !globs_match(plan->options.callees.also, call->entry.callee->name))))
			parent->marks |= MARK_DEEPER;
		else
			call->is_shown = lasted_enough(plan, call);
		last = call->is_shown ? call : last;
	}
	return last;
}

/* False for a function that gives none. A register of unknown type is shown in hex. */
static bool result_find(const struct probe *probe, const struct callee *callee,
			struct field *result)
{
	struct variable variable = {};

	vector_for_each(event, &probe->events) {
		if (event->site != callee->exit || !event->schema.field_count)
			continue;
		*result = *event->schema.fields;
		error_free(callee->exit->ops->result(callee->exit, &variable));
		if (!variable.type &&
		    (!variable.held_type || variable.held_type->kind == TYPE_POINTER))
			result->shape = &shape_hex64;
		return true;
	}
	return false;
}

static const struct schema *schema_of(struct tree_plan *plan, const struct event *entry)
{
	const struct schema *schema = map_get(&plan->schemas, (uintptr_t)entry->of->site);
	struct field result;

	if (schema)
		return schema;

	bool has_result = entry->callee && result_find(plan->root.exit, entry->callee, &result);

	for (size_t i = 0; entry->callee && !has_result && i < plan->pairs.count; i++)
		has_result = result_find(plan->pairs.items[i].exit, entry->callee, &result);
	schema = tree_schema_new(&plan->arena, &entry->of->schema, has_result ? &result : NULL,
				 !entry->callee);
	map_put(&plan->schemas, (uintptr_t)entry->of->site, (void *)schema);
	return schema;
}

static void shallow_explain(struct tree_source *source, const struct call *call)
{
	const struct callee *callee = call->entry.callee;

	if (!callee->is_candidate || call->depth >= source->plan->shown_depth ||
	    map_get(&source->explained, (uintptr_t)callee))
		return;
	map_put(&source->explained, (uintptr_t)callee, source);
	warn_user(tracer_options(source->tracer)->warnings,
		  "%s was reached through a pointer, so its first calls lack their callees; "
		  "--also %s probes those from the start",
		  callee->name, callee->name);
}

static struct sonde_error *call_deliver(struct tree_source *source, struct sink *sink,
					const struct call *call, bool is_last)
{
	const struct event *entry = &call->entry;
	const struct schema *schema = schema_of(source->plan, entry), *given = &entry->of->schema;
	uint32_t marks = call->marks | (entry->callee ? callee_marks(entry->callee) : 0);
	uint64_t duration = call->end - entry->record->time;
	struct builder *builder = &source->builder;

	if (is_shallow(call)) {
		marks |= MARK_DEEPER;
		shallow_explain(source, call);
	}
	builder_start(builder, schema, entry->record);
	for (uint32_t i = 0; i < given->field_count; i++) {
		struct value value = record_field(given, entry->record, i);

		/* A system call's integers come as whole registers. */
		if (!entry->callee && value.shape->kind == SHAPE_INT && value.shape->size)
			value.bits = bits_extend(value.bits, value.shape->size * 8,
						 value.shape->is_signed);
		builder_set(builder, i, value);
	}
	if (call->result) {
		const struct schema *exit = probe_output(
			map_get(&source->probes, call->result->source), call->result->event);

		if (exit->field_count)
			builder_set(builder, tree_field(schema, TREE_RESULT),
				    record_field(exit, call->result, 0));
	}
	builder_set_int(builder, tree_field(schema, TREE_DURATION), duration);
	builder_set_int(builder, tree_field(schema, TREE_DEPTH), call->depth);
	builder_set_int(builder, tree_field(schema, TREE_PROBE_TIME),
			call->calls_beneath
				? MIN(call->calls_beneath * tree_call_cost(source), duration)
				: 0);
	builder_set_int(builder, tree_field(schema, TREE_MARKS), marks);
	builder_set_int(builder, tree_field(schema, TREE_IS_LAST), is_last);
	return sink_event(sink, schema, builder->record);
}

struct sonde_error *tree_deliver(struct tree_source *source, struct sink *sink,
				 struct pending_tree *tree, enum tree_end end, uint64_t until)
{
	CLEANUP(assembly_free) struct assembly assembly = { source, .last_time = 0 };

	if (end == TREE_ABANDONED)
		trailing_syscalls_cut(source, &tree->steps);
	steps_read(&assembly, &tree->steps, end);
	if (!assembly.calls.count)
		return NULL;
	while (assembly.open.count)
		call_abandon(&assembly, end == TREE_GOES_ON ? MARK_UNFINISHED : MARK_UNWOUND,
			     MAX(until, assembly.last_time));
	if (!lasted_enough(source->plan, assembly.calls.items))
		return NULL;
	assembly.calls.items->marks |= tree->has_losses ? MARK_LOST : 0;

	const struct call *last = calls_choose(&assembly);

	vector_for_each(call, &assembly.calls)
		if (call->is_shown)
			TRY(call_deliver(source, sink, call, call == last));
	source->delivered++;
	return NULL;
}
