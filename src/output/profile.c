/* The sink that gathers the stacks of events into a profile. */
#include "output/profile.h"

#include "base/clock.h"
#include "base/text.h"
#include "output/escape.h"
#include "output/writer.h"

/* The frames of the thread that ended a sleep, innermost first, until that sleep's sample comes. */
struct waker {
	size_t count;
	const struct profile_function *frames[];
};

struct profile_sink {
	struct writer writer;
	struct profile *profile, *owned;
	profile_format *format;		  /* NULL for a baseline */
	bool keeps_lines, keeps_inlining; /* frames that differ only in these stay apart */
	uint64_t last_time;

	VECTOR(const struct profile_function *) frames; /* of the event being added */
	bool is_cut;
	struct buffer key;
	struct map wakers;
};

struct profile *profile_new(void)
{
	return memory_new(struct profile);
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	vector_free(&profile->functions);
	vector_free(&profile->stacks);
	map_free(&profile->functions_by_key);
	map_free(&profile->stacks_by_key);
	arena_free(&profile->arena);
	free(profile);
}

bool function_is_of_program(const struct profile_function *function)
{
	return function->kind == FUNCTION_USER && *function->module && *function->module != '[' &&
	       !strstr(basename(function->module), ".so");
}

static const char *escaped_keep(struct arena *arena, const char *text)
{
	AUTO_BUFFER struct buffer escaped = {};

	escape_name(&escaped, text);
	return arena_strdup(arena, buffer_string(&escaped));
}

static void function_keep(struct profile_sink *sink, struct profile_function function)
{
	struct profile *profile = sink->profile;
	struct arena *arena = &profile->arena;

	/* A label is escaped already. Code is escaped only here, since most frames repeat. */
	function.name = function.kind == FUNCTION_LABEL ? arena_strdup(arena, function.name)
							: escaped_keep(arena, function.name);
	function.module = escaped_keep(arena, function.module);
	function.file = function.file ? escaped_keep(arena, function.file) : NULL;
	function.index = profile->functions.count;
	map_put_bytes(
		&profile->functions_by_key, arena_copy(arena, sink->key.bytes, sink->key.size),
		sink->key.size,
		*vector_push(&profile->functions, arena_copy(arena, &function, sizeof(function))));
}

static void function_add(struct profile_sink *sink, struct profile_function function)
{
	const struct map *known = &sink->profile->functions_by_key;
	struct buffer *key = &sink->key;

	key->size = 0;
	buffer_add_char(key, (char)(function.kind * 2 + function.is_inlined));
	buffer_add(key, &function.line, sizeof(function.line));
	buffer_add(key, function.name, strlen(function.name) + 1);
	buffer_add(key, function.file ?: "", strlen(function.file ?: "") + 1);
	/* Two builds that are compared often lie in two folders. */
	buffer_add_string(key, basename(function.module));

	const struct profile_function *found = map_get_bytes(known, key->bytes, key->size);

	if (!found)
		function_keep(sink, function);
	vector_push(&sink->frames, found ?: *vector_last(&sink->profile->functions));
}

static void label_add(struct profile_sink *sink, const char *escaped)
{
	function_add(sink, (struct profile_function){ FUNCTION_LABEL, escaped, .module = "" });
}

static void traced_label_add(struct profile_sink *sink, const char *text, size_t size)
{
	struct buffer *label = &sink->writer.printer.scratch;

	label->size = 0;
	escape_bare(label, text, size);
	label_add(sink, buffer_string(label));
}

/*
 * In a profile of samples, code with no name is known by where its function starts. If that is not
 * known either, and without `is_placed`, all such code of a module is taken as one function.
 */
static void code_add(struct profile_sink *sink, const struct frame *frame, bool user,
		     bool is_placed)
{
	struct buffer *name = &sink->writer.printer.scratch;
	struct profile_function function = { user ? FUNCTION_USER : FUNCTION_KERNEL, frame->symbol,
					     .module = frame->module ?: "" };

	if (!frame->symbol) {
		uint64_t offset = is_placed || sink->keeps_lines ? frame->offset : 0;

		if (sink->profile->is_timed && frame->function)
			offset = frame->function;
		name->size = 0;
		buffer_add_char(name, '[');
		buffer_add_string(name, frame->module ? basename(frame->module) : "unknown");
		if (frame->module && offset) {
			buffer_add_char(name, '+');
			put_hex(name, offset);
		}
		buffer_add_char(name, ']');
		function.name = buffer_string(name);
	}
	function.was_inlined = frame->is_inlined;
	function.is_inlined = frame->is_inlined && sink->keeps_inlining;
	if (sink->keeps_lines) {
		function.file = frame->file;
		function.line = frame->line;
	}
	function_add(sink, function);
}

static void frames_reverse(const struct profile_function **frames, size_t count)
{
	for (size_t i = 0; i < count / 2; i++) {
		const struct profile_function *outer = frames[i];

		frames[i] = frames[count - 1 - i];
		frames[count - 1 - i] = outer;
	}
}

static void stack_add(struct profile_sink *sink, struct value stack)
{
	struct frames frames = printer_frames(&sink->writer.printer, stack);
	size_t first = sink->frames.count;
	struct frame frame;

	/* A sample may land on any instruction, and each would seem a function of its own. */
	while (frames_next(&frames, &frame))
		code_add(sink, &frame, stack.shape->show == SHOW_USER_STACK,
			 !sink->profile->is_timed || sink->frames.count > first);
	if (stack.state == VALUE_CUT || stack.state == VALUE_FAULT) {
		label_add(sink, stack.state == VALUE_CUT ? "[truncated]" : "[fault]");
		sink->is_cut = true;
	}
	if (sink->frames.count > first)
		frames_reverse(sink->frames.items + first, sink->frames.count - first);
}

static void stacks_add(struct profile_sink *sink, const struct view *view, enum show show)
{
	for (uint64_t fields = view->values | view->stacks; fields;) {
		struct value value =
			printer_field(&sink->writer.printer, view, fields_take(&fields));

		if (shape_is_stack(value.shape) && value.shape->show == show)
			stack_add(sink, value);
	}
}

/* A row's other keys are the frames at the root. */
static void keys_add(struct profile_sink *sink, const struct view *view)
{
	struct printer *printer = &sink->writer.printer;

	for (uint64_t keys = view->values & ~record_absent(printer->record); keys;) {
		int index = fields_take(&keys);

		if (shape_is_stack(view->schema->fields[index].shape))
			continue;
		printer->scratch.size = 0;
		show_field_bare(printer, &printer->scratch, view, index);
		label_add(sink, buffer_string(&printer->scratch));
	}
}

static struct sonde_error *row_weigh(struct printer *printer, const struct view *view,
				     __int128 *weight)
{
	struct value value = printer_field(printer, view, view->aggregate);

	if (view->aggregate == NO_FIELD ||
	    (value.shape->kind != SHAPE_INT && value.shape->show != SHOW_WIDE))
		return error_new(
			ERROR_USAGE,
			"this format needs one number for each stack, which %s does not give; use count() or sum(), or --format text",
			view->schema->format ?: "a summary");
	*weight = value.state == VALUE_WHOLE ? value_integer(value) : 0;
	if (*weight < 0) {
		printer->scratch.size = 0;
		put_wide(&printer->scratch, *weight);
		return error_new(
			ERROR_USAGE,
			"this format has no negative weights, and %s gave %s; use --format text",
			view->schema->format ?: "a row", buffer_string(&printer->scratch));
	}
	return NULL;
}

/* 0 if the event has no such number. */
static uint64_t number_read(const struct printer *printer, const struct view *view,
			    const char *name)
{
	struct value value = printer_field(printer, view, schema_find(view->schema, name));

	return value.state == VALUE_WHOLE ? value.bits : 0;
}

/* The kernel's entry points for an interrupt, on x86 and on arm64. */
static bool is_interrupt_entry(const struct profile_function *function)
{
	static const char *const prefixes[] = { "asm_sysvec_", "asm_common_interrupt",
						"fred_extint", "el1h_64_irq",
						"el0t_64_irq", "el0t_32_irq" };

	for (size_t i = 0; function->kind == FUNCTION_KERNEL && i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(function->name, prefixes[i]))
			return true;
	return false;
}

/* The thread that an interrupt came upon has no part in what the interrupt does. */
static void waker_keep(struct profile_sink *sink, uint64_t key)
{
	size_t first = sink->frames.count - 1;

	while (first && !is_interrupt_entry(sink->frames.items[first]))
		first--;
	if (first) {
		label_add(sink, "[interrupt]");
		sink->frames.items[--first] = sink->frames.items[--sink->frames.count];
	}

	size_t count = sink->frames.count - first;
	struct waker *waker = memory_alloc(offsetof(struct waker, frames[count]));

	waker->count = count;
	memcpy(waker->frames, sink->frames.items + first, count * sizeof(void *));
	frames_reverse(waker->frames, count);
	free(map_get(&sink->wakers, key));
	map_put(&sink->wakers, key, waker);
}

static void waker_add(struct profile_sink *sink, uint64_t key)
{
	AUTO_FREE struct waker *waker = map_remove(&sink->wakers, key);

	if (!waker)
		return;
	label_add(sink, "--");
	for (size_t i = 0; i < waker->count; i++)
		vector_push(&sink->frames, waker->frames[i]);
}

static void stack_count(struct profile_sink *sink, enum sample_kind state, size_t own,
			__int128 weight)
{
	struct profile *profile = sink->profile;
	struct buffer *key = &sink->key;

	key->size = 0;
	buffer_add(key, sink->frames.items, sink->frames.count * sizeof(void *));
	buffer_add_char(key, (char)state);

	struct profile_stack *stack = map_get_bytes(&profile->stacks_by_key, key->bytes, key->size);

	if (!stack) {
		void *kept = arena_copy(&profile->arena, key->bytes, key->size);

		stack = arena_new(&profile->arena, struct profile_stack);
		*stack = (struct profile_stack){ state, kept, sink->frames.count, .own = own };
		map_put_bytes(&profile->stacks_by_key, kept, key->size, stack);
		vector_push(&profile->stacks, stack);
	}
	stack->weight += weight;
	stack->events++;
	profile->sums.weight += weight;
	profile->sums.by_state[state] += weight;
	profile->sums.events++;
	profile->sums.cut += sink->is_cut;
}

/* Counts cannot be added to microseconds, so where there are samples, nothing else is kept. */
static void counts_drop(struct profile *profile)
{
	struct profile_sums *sums = &profile->sums;

	vector_for_each(stack, &profile->stacks)
		(*stack)->weight = (*stack)->events = 0;
	sums->weight = sums->by_state[SAMPLE_NONE] = sums->events = sums->cut = 0;
	profile->is_timed = true;
}

static struct sonde_error *profile_event(struct sink *base, const struct schema *schema,
					 const struct record *record)
{
	struct profile_sink *sink = (struct profile_sink *)base;
	struct printer *printer = &sink->writer.printer;
	const struct view *view = printer_begin(printer, schema, record);
	enum sample_kind state = schema_sample_kind(schema);
	__int128 weight = state ? number_read(printer, view, SAMPLE_WEIGHT) : 1;

	if (state && !sink->profile->is_timed)
		counts_drop(sink->profile);
	if (kind_is_lifecycle(schema->kind) || schema->kind == EVENT_CALL_BLOCKED ||
	    (!state && sink->profile->is_timed))
		return NULL;
	sink->frames.count = 0;
	sink->is_cut = false;
	if (kind_is_row(schema->kind)) {
		TRY(row_weigh(printer, view, &weight));
		keys_add(sink, view);
	} else {
		sink->last_time = MAX(sink->last_time, record->time);
		traced_label_add(sink, record->comm, comm_size(record));
	}

	size_t root = sink->frames.count;

	stacks_add(sink, view, SHOW_USER_STACK);
	stacks_add(sink, view, SHOW_KERNEL_STACK);
	/* A function is in its own stack, but a call or a tracepoint is not. */
	if (!state && (sink->frames.count == root || kind_is_call(schema->kind) ||
		       schema->kind == EVENT_TRACEPOINT))
		traced_label_add(sink, view->name, strlen(view->name));
	if (state == SAMPLE_RUNNABLE)
		label_add(sink, "[runnable]");

	size_t own = sink->frames.count;
	uint64_t wakeup = state ? number_read(printer, view, SAMPLE_WAKEUP_ID) : 0;

	if (state == SAMPLE_WAKEUP) {
		waker_keep(sink, wakeup ^ record_key(record, 0));
		return NULL;
	}
	if (wakeup)
		waker_add(sink, wakeup ^ record_key(record, 0));
	stack_count(sink, state, own, weight);
	return NULL;
}

static struct sonde_error *profile_tick(struct sink *base, uint64_t time)
{
	struct profile_sink *sink = (struct profile_sink *)base;

	sink->last_time = MAX(sink->last_time, time);
	return NULL;
}

static void baseline_take(struct profile *profile)
{
	vector_for_each(stack, &profile->stacks) {
		(*stack)->baseline = (*stack)->weight;
		(*stack)->weight = (*stack)->events = 0;
	}
	profile->baseline = profile->sums;
	profile->sums = (struct profile_sums){};
	profile->has_baseline = true;
}

static struct sonde_error *profile_finish(struct sink *base, const struct totals *totals)
{
	struct profile_sink *sink = (struct profile_sink *)base;
	const struct stream *stream = &sink->writer.stream;
	struct profile *profile = sink->profile;
	struct profile_sums *sums = &profile->sums;
	uint64_t begin = MAX(stream->start_time, totals->begin);
	uint64_t end = MIN(sink->last_time, totals->end ?: UINT64_MAX);
	size_t kept = 0;

	sums->lost = totals->lost;
	sums->gaps = totals->gap_count;
	sums->start = begin + stream->epoch_offset;
	sums->duration = end - MIN(end, begin);
	sums->hostname = escaped_keep(&profile->arena, stream->hostname ?: "");
	if (!sink->format) {
		baseline_take(profile);
		return NULL;
	}
	vector_for_each(stack, &profile->stacks)
		if ((*stack)->events || (*stack)->baseline)
			profile->stacks.items[kept++] = *stack;
	profile->stacks.count = kept;
	sink->format(profile, &sink->writer.out);
	return writer_flush(&sink->writer);
}

static void profile_sink_free(struct sink *base)
{
	struct profile_sink *sink = (struct profile_sink *)base;

	map_for_each(entry, &sink->wakers)
		free(entry->value);
	map_free(&sink->wakers);
	vector_free(&sink->frames);
	buffer_free(&sink->key);
	profile_free(sink->owned);
	writer_free(base);
}

struct sink *profile_sink_new(struct destination destination, profile_format *format,
			      struct profile *baseline)
{
	static const struct sink_ops ops = {
		.start = writer_start,
		.event = profile_event,
		.tick = profile_tick,
		.finish = profile_finish,
		.free = profile_sink_free,
	};
	struct profile_sink *sink = writer_new(sizeof(*sink), &ops, destination);

	sink->format = format;
	sink->keeps_lines = format == profile_pprof;
	sink->keeps_inlining = format == profile_folded && !baseline;
	sink->profile = baseline ?: (sink->owned = profile_new());
	return &sink->writer.sink;
}

struct sink *profile_baseline_sink_new(struct profile *profile)
{
	return profile_sink_new((struct destination){ .fd = -1 }, NULL, profile);
}

static void microseconds_put(struct buffer *out, double time)
{
	if (time >= 1e6)
		buffer_printf(out, "%.2fs", time / 1e6);
	else if (time >= 1e3)
		buffer_printf(out, "%.1fms", time / 1e3);
	else
		buffer_printf(out, time > 0 ? "%.0fus" : "%.0f", time);
}

void profile_put_weight(const struct profile *profile, struct buffer *out, __int128 weight)
{
	if (profile->is_timed)
		microseconds_put(out, (double)weight);
	else
		put_wide(out, weight);
}

void profile_describe(const struct profile *profile, const struct profile_sums *sums,
		      struct buffer *out)
{
	static const char *const states[SAMPLE_KINDS] = { [SAMPLE_NONE] = "",
							  [SAMPLE_RUNNING] = " on a CPU",
							  [SAMPLE_ASLEEP] = " asleep",
							  [SAMPLE_RUNNABLE] = " runnable" };
	bool only_counts = !profile->is_timed && sums->weight == sums->events;
	size_t start = out->size;

	for (enum sample_kind state = 0; !only_counts && state < SAMPLE_WAKEUP; state++) {
		if (!sums->by_state[state])
			continue;
		buffer_add_string(out, out->size > start ? ", " : "");
		profile_put_weight(profile, out, sums->by_state[state]);
		buffer_add_string(out, states[state]);
	}
	buffer_printf(out, "%s%ju %s%s over ", out->size > start ? " in " : "",
		      (uintmax_t)sums->events,
		      profile->is_timed || !sums->events ? "sample"
		      : only_counts			 ? "event"
							 : "row",
		      sums->events == 1 ? "" : "s");
	microseconds_put(out, (double)sums->duration / NS_PER_US);
	buffer_printf(out, "; %ju cut, %ju lost%s", (uintmax_t)sums->cut, (uintmax_t)sums->lost,
		      sums->gaps ? "; incomplete" : "");
}
