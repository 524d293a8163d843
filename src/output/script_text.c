/* The sink of a script: what printf() says, with nothing added, and maps in bpftrace's notation. */
#include <ctype.h>

#include "output/escape.h"
#include "output/script_library.h"
#include "output/script_value.h"
#include "output/table.h"
#include "output/writer.h"

static bool is_tuple(const struct shape *shape)
{
	return shape->kind == SHAPE_STRUCT && shape->member_count &&
	       isdigit((uint8_t)*shape->members->name);
}

static void parts_write(struct printer *printer, struct buffer *out, struct value whole)
{
	struct parts parts = { .whole = whole };
	struct value part;
	const char *name;

	while (parts_next(&parts, &part, &name)) {
		if (parts.index > 1)
			put_literal(out, ", ");
		if (!is_tuple(whole.shape)) {
			buffer_add_char(out, '.');
			escape_name(out, name);
			put_literal(out, " = ");
		}
		script_value_text(printer, out, part);
	}
}

void script_value_text(struct printer *printer, struct buffer *out, struct value value)
{
	if (script_shape_of(value.shape))
		return script_kind_show(printer, out, value, true);
	if (value.shape->kind == SHAPE_STRING)
		return script_traced(printer, out, value.data, value.size);
	if (value.shape->kind != SHAPE_STRUCT)
		return show_value(printer, out, &value);
	buffer_add_string(out, is_tuple(value.shape) ? "(" : "{ ");
	parts_write(printer, out, value);
	buffer_add_string(out, is_tuple(value.shape) ? ")" : " }");
}

static void row_write(struct writer *writer, const struct view *view)
{
	struct value key = printer_field(&writer->printer, view, __builtin_ctzll(view->values));
	struct value value = printer_field(&writer->printer, view, view->aggregate);
	struct buffer *out = &writer->out;

	escape_name(out, view->name);
	if (value_has_data(key)) {
		buffer_add_char(out, '[');
		(is_tuple(key.shape) ? parts_write : script_value_text)(&writer->printer, out, key);
		buffer_add_char(out, ']');
	}
	if (value.shape->show == SHOW_HISTOGRAM) {
		put_literal(out, ":\n");
		histogram_show(out, value);
	} else {
		put_literal(out, ": ");
		script_value_text(&writer->printer, out, value);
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
		script_message(&writer->printer, &writer->out, view);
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
