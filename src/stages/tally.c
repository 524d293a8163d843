/* The stage that counts equal messages and stacks, for bcc's -A. */
#include "base/vector.h"
#include "output/output.h"
#include "output/printer.h"

/* A row has the message, the event's stacks and the count. Its schema has no format. */
#define MESSAGE_FIELD 0

struct tally {
	const struct schema *schema;
	struct record *row; /* with the process and time of the first event, to name its frames */
	uint64_t count;
	size_t order;
};

struct tally_stage {
	struct sink sink;
	struct printer printer;
	struct builder builder;
	struct map schemas; /* of events -> of rows */
	struct map by_text;
	VECTOR(struct tally *) tallies;
};

static struct sonde_error *tally_start(struct sink *sink, const struct stream *stream)
{
	((struct tally_stage *)sink)->printer.symbolizer = stream->symbolizer;
	return sink_start(sink->next, stream);
}

static const struct schema *row_schema(struct tally_stage *stage, const struct view *view)
{
	struct schema *schema = map_get(&stage->schemas, (uintptr_t)view->schema);

	if (schema)
		return schema;

	struct field fields[RECORD_FIELDS_MAX] = { { .name = "message", .shape = &shape_string } };
	struct arena *arena = &stage->printer.arena;
	uint32_t count = 1;

	for (uint64_t stacks = view->stacks; stacks && count < RECORD_FIELDS_MAX - 1; count++) {
		fields[count] = view->schema->fields[fields_take(&stacks)];
		fields[count].role = ROLE_VALUE;
	}
	fields[count++] =
		(struct field){ .name = "count", .shape = &shape_u64, .role = ROLE_AGGREGATE };
	schema = arena_new(arena, struct schema);
	*schema = (struct schema){
		.kind = EVENT_AGGREGATE,
		.name = schema_event_name(view->schema),
		.may_be = view->schema->may_be,
		.fields = arena_copy(arena, fields, count * sizeof(*fields)),
		.field_count = count,
	};
	map_put(&stage->schemas, (uintptr_t)view->schema, schema);
	return schema;
}

static struct tally *tally_new(struct tally_stage *stage, const struct view *view,
			       const char *message, size_t size)
{
	struct printer *printer = &stage->printer;
	const struct schema *schema = row_schema(stage, view);
	struct tally *tally = arena_new(&printer->arena, struct tally);
	struct builder *builder = &stage->builder;
	uint64_t stacks = view->stacks;

	builder_start(builder, schema, printer->record);
	for (uint32_t i = MESSAGE_FIELD + 1; i < schema->field_count - 1; i++)
		builder_set(builder, i, printer_field(printer, view, fields_take(&stacks)));
	if (size)
		builder_set_data(builder, MESSAGE_FIELD, message, size);
	builder_set_int(builder, schema->field_count - 1, 0);

	struct symbolizer *symbolizer = printer->symbolizer;
	const struct record *row = symbolizer && symbolizer->pin
					   ? symbolizer->pin(symbolizer, schema, builder->record)
					   : builder->record;

	*tally = (struct tally){
		.schema = schema,
		.row = arena_copy(&printer->arena, row, row->size),
		.order = stage->tallies.count,
	};
	vector_push(&stage->tallies, tally);
	return tally;
}

static struct sonde_error *tally_event(struct sink *sink, const struct schema *schema,
				       const struct record *record)
{
	struct tally_stage *stage = (struct tally_stage *)sink;
	struct printer *printer = &stage->printer;
	struct buffer *text = &printer->scratch;

	if (kind_is_row(schema->kind))
		return sink_event(sink->next, schema, record);
	if (schema->kind == EVENT_CALL_BLOCKED)
		return NULL;

	const struct view *view = printer_begin(printer, schema, record);

	/* Stacks are compared by name, since each process has its code at other addresses. */
	text->size = 0;
	show_message(printer, text, view);
	size_t message_size = text->size;

	buffer_add_char(text, '\0');
	buffer_add(text, view->name, strlen(view->name) + 1);
	for (uint64_t stacks = view->stacks; stacks;) {
		struct parts frames = { .whole = printer_field(printer, view,
							       fields_take(&stacks)) };
		struct value frame;
		const char *name;

		while (parts_next(&frames, &frame, &name))
			show_frame(printer, text, frame.bits,
				   frames.whole.shape->show == SHOW_USER_STACK, frames.index > 1,
				   true, NULL);
		buffer_add_char(text, (char)frames.whole.state);
	}

	struct tally *tally = map_get_bytes(&stage->by_text, text->bytes, text->size);

	if (!tally) {
		tally = tally_new(stage, view, text->bytes, message_size);
		map_put_bytes(&stage->by_text, arena_copy(&printer->arena, text->bytes, text->size),
			      text->size, tally);
	}
	tally->count++;
	return NULL;
}

static int tally_compare(const void *left, const void *right)
{
	const struct tally *a = *(struct tally *const *)left, *b = *(struct tally *const *)right;

	if (a->count != b->count)
		return a->count < b->count ? 1 : -1;
	return (a->order > b->order) - (a->order < b->order);
}

static struct sonde_error *tally_finish(struct sink *sink, const struct totals *totals)
{
	struct tally_stage *stage = (struct tally_stage *)sink;

	vector_sort(&stage->tallies, tally_compare);
	vector_for_each(item, &stage->tallies) {
		struct tally *tally = *item;

		tally->row->slots[tally->schema->field_count - 1] = tally->count;
		tally->row->flags = item == vector_last(&stage->tallies) ? RECORD_LAST_ROW : 0;
		TRY(sink_event(sink->next, tally->schema, tally->row));
	}
	return sink_finish(sink->next, totals);
}

static void tally_free(struct sink *sink)
{
	struct tally_stage *stage = (struct tally_stage *)sink;

	sink_free(sink->next);
	printer_free(&stage->printer);
	map_free(&stage->schemas);
	map_free(&stage->by_text);
	vector_free(&stage->tallies);
	free(stage->builder.record);
	free(stage);
}

struct sink *tally_stage_new(struct sink *next)
{
	static const struct sink_ops ops = {
		.start = tally_start,
		.event = tally_event,
		.finish = tally_finish,
		.free = tally_free,
	};
	struct tally_stage *stage = memory_new(struct tally_stage);

	stage->sink = (struct sink){ .ops = &ops, .next = next };
	return &stage->sink;
}
