/* The sink of a script: what printf() says, with nothing added, and maps in bpftrace's notation. */
#include <ctype.h>

#include "output/escape.h"
#include "output/table.h"
#include "output/writer.h"

static bool is_tuple(const struct shape *shape)
{
	return shape->kind == SHAPE_STRUCT && shape->member_count &&
	       isdigit((uint8_t)*shape->members->name);
}

static void value_write(struct writer *writer, struct value value);

static void parts_write(struct writer *writer, struct value whole)
{
	struct parts parts = { .whole = whole };
	struct value part;
	const char *name;

	while (parts_next(&parts, &part, &name)) {
		if (parts.index > 1)
			put_literal(&writer->out, ", ");
		if (!is_tuple(whole.shape)) {
			buffer_add_char(&writer->out, '.');
			escape_name(&writer->out, name);
			put_literal(&writer->out, " = ");
		}
		value_write(writer, part);
	}
}

static void value_write(struct writer *writer, struct value value)
{
	if (value.shape->kind == SHAPE_STRING)
		return (void)escape_bare(&writer->out, value.data, value.size);
	if (value.shape->kind != SHAPE_STRUCT)
		return show_value(&writer->printer, &writer->out, &value);
	buffer_add_string(&writer->out, is_tuple(value.shape) ? "(" : "{ ");
	parts_write(writer, value);
	buffer_add_string(&writer->out, is_tuple(value.shape) ? ")" : " }");
}

static void row_write(struct writer *writer, const struct view *view)
{
	struct value key = printer_field(&writer->printer, view, __builtin_ctzll(view->values));
	struct value value = printer_field(&writer->printer, view, view->aggregate);
	struct buffer *out = &writer->out;

	escape_name(out, view->name);
	if (value_has_data(key)) {
		buffer_add_char(out, '[');
		(is_tuple(key.shape) ? parts_write : value_write)(writer, key);
		buffer_add_char(out, ']');
	}
	if (value.shape->show == SHOW_HISTOGRAM) {
		put_literal(out, ":\n");
		histogram_show(out, value);
	} else {
		put_literal(out, ": ");
		value_write(writer, value);
	}
	buffer_add_char(out, '\n');
}

static struct sonde_error *script_text_event(struct sink *sink, const struct schema *schema,
					     const struct record *record)
{
	struct writer *writer = (struct writer *)sink;
	const struct view *view = printer_begin(&writer->printer, schema, record);

	if (schema->kind == EVENT_AGGREGATE) {
		row_write(writer, view);
	} else if (schema->format && *schema->format) {
		show_steps(&writer->printer, &writer->out, view);
		/* The steps leave out a last newline, as other sinks end each line themselves. */
		buffer_fill(&writer->out, '\n', strchr(schema->format, '\0')[-1] == '\n');
	}
	return writer_batch(writer);
}

static struct sonde_error *script_text_finish(struct sink *sink, const struct totals *totals)
{
	(void)totals;
	return writer_flush((struct writer *)sink);
}

struct sink *script_text_sink_new(struct destination destination)
{
	static const struct sink_ops ops = {
		.start = writer_start,
		.event = script_text_event,
		.tick = writer_tick,
		.finish = script_text_finish,
		.free = writer_free,
	};

	return writer_new(sizeof(struct writer), &ops, destination);
}
