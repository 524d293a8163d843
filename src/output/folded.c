/* The folded sink: a line for each distinct stack, root first, as flame-graph tools read them. */
#include "base/vector.h"
#include "output/escape.h"
#include "output/writer.h"

struct fold {
	const char *text;
	__int128 weight;
};

struct folded_sink {
	struct writer writer;
	struct map by_text;
	VECTOR(struct fold *) folds;
};

/* A semicolon separates frames, so none may stand inside the one written since `start`. */
static void frame_end(struct buffer *text, size_t start)
{
	for (size_t i = start; i < text->size; i++)
		if (text->bytes[i] == ';')
			text->bytes[i] = ':';
	buffer_add_char(text, ';');
}

static void frame_add(struct buffer *text, const char *name, size_t size)
{
	size_t start = text->size;

	escape_bare(text, name, size);
	frame_end(text, start);
}

static void stack_add(struct printer *printer, struct buffer *text, struct value stack)
{
	bool user = stack.shape->show == SHOW_USER_STACK;
	uint64_t address;

	if (stack.state == VALUE_CUT)
		put_literal(text, "[truncated];");
	else if (stack.state == VALUE_FAULT)
		put_literal(text, "[fault];");
	for (size_t i = stack.size / sizeof(address); i--;) {
		memcpy(&address, stack.data + i * sizeof(address), sizeof(address));

		struct frame frame = printer_frame(printer, address, user, i > 0);
		size_t start = text->size;

		if (frame.symbol) {
			escape_name(text, frame.symbol);
		} else {
			buffer_add_char(text, '[');
			escape_name(text, frame.module ? basename(frame.module) : "unknown");
			buffer_add_char(text, ']');
		}
		/* The mark by which flamegraph.pl colours the kernel's frames. */
		if (!user)
			put_literal(text, "_[k]");
		frame_end(text, start);
	}
}

static void stacks_add(struct printer *printer, struct buffer *text, const struct view *view,
		       enum show show)
{
	for (uint64_t fields = view->values | view->stacks; fields;) {
		struct value value = printer_field(printer, view, fields_take(&fields));

		if (shape_is_stack(value.shape) && value.shape->show == show)
			stack_add(printer, text, value);
	}
}

/* A row's other keys are the frames at the root. */
static void keys_add(struct printer *printer, struct buffer *text, const struct view *view)
{
	for (uint64_t keys = view->values & ~record_absent(printer->record); keys;) {
		int index = fields_take(&keys);
		size_t start = text->size;

		if (shape_is_stack(view->schema->fields[index].shape))
			continue;
		show_field_bare(printer, text, view, index);
		frame_end(text, start);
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
			"the folded format needs one number for each stack, which %s does not give; use count() or sum(), or --format text",
			view->schema->format ?: "a summary");
	*weight = value.state == VALUE_WHOLE ? value_integer(value) : 0;
	if (*weight < 0) {
		printer->scratch.size = 0;
		put_wide(&printer->scratch, *weight);
		return error_new(
			ERROR_USAGE,
			"the folded format has no negative weights, and %s gave %s; use --format text",
			view->schema->format ?: "a row", buffer_string(&printer->scratch));
	}
	return NULL;
}

static struct sonde_error *folded_event(struct sink *sink, const struct schema *schema,
					const struct record *record)
{
	struct folded_sink *folded = (struct folded_sink *)sink;
	struct printer *printer = &folded->writer.printer;
	const struct view *view = printer_begin(printer, schema, record);
	struct buffer *text = &printer->scratch;
	__int128 weight = 1;

	if (kind_is_lifecycle(schema->kind) || schema->kind == EVENT_CALL_BLOCKED)
		return NULL;
	text->size = 0;
	if (kind_is_row(schema->kind)) {
		TRY(row_weigh(printer, view, &weight));
		keys_add(printer, text, view);
	} else {
		frame_add(text, record->comm, comm_size(record));
	}

	size_t root = text->size;

	stacks_add(printer, text, view, SHOW_USER_STACK);
	stacks_add(printer, text, view, SHOW_KERNEL_STACK);
	/* A function is in its own stack, but a call or a tracepoint is not. */
	if (text->size == root || kind_is_call(schema->kind) || schema->kind == EVENT_TRACEPOINT)
		frame_add(text, view->name, strlen(view->name));
	text->size--;

	struct fold *fold = map_get_string(&folded->by_text, buffer_string(text));

	if (!fold) {
		fold = arena_new(&printer->arena, struct fold);
		fold->text = arena_strdup(&printer->arena, text->bytes);
		map_put_string(&folded->by_text, fold->text, fold);
		vector_push(&folded->folds, fold);
	}
	fold->weight += weight;
	return NULL;
}

static int fold_compare(const void *left, const void *right)
{
	return strcmp((*(struct fold *const *)left)->text, (*(struct fold *const *)right)->text);
}

static struct sonde_error *folded_finish(struct sink *sink, const struct totals *totals)
{
	struct folded_sink *folded = (struct folded_sink *)sink;

	(void)totals;
	vector_sort(&folded->folds, fold_compare);
	vector_for_each(fold, &folded->folds) {
		buffer_printf(&folded->writer.out, "%s ", (*fold)->text);
		put_wide(&folded->writer.out, (*fold)->weight);
		buffer_add_char(&folded->writer.out, '\n');
		TRY(writer_batch(&folded->writer));
	}
	return writer_flush(&folded->writer);
}

static void folded_free(struct sink *sink)
{
	struct folded_sink *folded = (struct folded_sink *)sink;

	map_free(&folded->by_text);
	vector_free(&folded->folds);
	writer_free(sink);
}

struct sink *folded_sink_new(struct destination destination)
{
	static const struct sink_ops ops = {
		.start = writer_start,
		.event = folded_event,
		.finish = folded_finish,
		.free = folded_free,
	};

	return writer_new(sizeof(struct folded_sink), &ops, destination);
}
