/* The JSON Lines sink: an object for each event, and a summary at the end. */
#include "base/clock.h"
#include "output/json_bytes.h"
#include "output/json_totals.h"
#include "output/json_value.h"
#include "output/writer.h"

struct json_sink {
	struct writer writer;
	uint64_t events;
	time_t second; /* that `opening` shows */
	size_t opening_size;
	char opening[64];
};

static void time_write(struct json_sink *json, const struct record *record)
{
	uint64_t real = record->time + json->writer.stream.epoch_offset;
	time_t second = (time_t)(real / NS_PER_S);
	struct buffer *out = &json->writer.out;
	struct tm utc;

	if (unlikely(second != json->second || !json->opening_size)) {
		json->second = second;
		json->opening_size = strftime(json->opening, sizeof(json->opening),
					      "{\"time\":\"%FT%T.", gmtime_r(&second, &utc));
	}
	put_snippet(out, (struct snippet){ json->opening, json->opening_size });
	put_digits(out, real % NS_PER_S, 9);
	put_literal(out, "Z\",");
}

static void thread_write(struct writer *writer, const struct record *record)
{
	put_literal(&writer->out, ",\"pid\":");
	put_unsigned(&writer->out, record->pid);
	put_literal(&writer->out, ",\"tid\":");
	put_unsigned(&writer->out, record->tid);
	put_literal(&writer->out, ",\"comm\":");
	json_text(&writer->printer, &writer->out, record->comm, comm_size(record));
}

static void title_write(struct writer *writer, struct view *view)
{
	const struct schema *schema = view->schema;
	struct printer *printer = &writer->printer;
	struct buffer *text = &printer->scratch;

	if (unlikely(!view->title.bytes)) {
		uint32_t strays = printer->strays;

		text->size = 0;
		put_literal(text, ",\"event\":");
		json_name(printer, text, schema_event_name(schema));
		if (schema->may_be)
			json_may_be(printer, text, schema->may_be);
		if (kind_is_call(schema->kind) && schema->category)
			put_literal(text, ",\"compat\":true");
		/*
		 * A title with a stray byte is not kept, so that the printer counts it each time.
		 */
		if (printer->strays != strays)
			return buffer_add(&writer->out, text->bytes, text->size);
		view->title = snippet_take(&printer->arena, text);
	}
	put_snippet(&writer->out, view->title);
}

static void aggregate_write(struct writer *writer, struct view *view)
{
	struct value value = printer_field(&writer->printer, view, view->aggregate);
	struct buffer *out = &writer->out;

	put_literal(out, "\"aggregate\":");
	json_name(&writer->printer, out, view->schema->format ?: "count()");
	if (view->schema->aggregate_name) {
		put_literal(out, ",\"name\":");
		json_name(&writer->printer, out, view->schema->aggregate_name);
	}
	title_write(writer, view);
	put_literal(out, ",\"keys\":");

	size_t start = out->size;
	uint64_t cut = json_members(&writer->printer, out, view, view->values | view->stacks);

	json_enclose(out, start);
	put_literal(out, ",\"value\":");
	json_value(&writer->printer, out, &value);
	cut |= json_contexts(&writer->printer, out, view);
	json_cut(out, view, cut);
}

static void call_summary_write(struct writer *writer, const struct view *view)
{
	struct buffer *out = &writer->out;
	size_t start = out->size;

	thread_write(writer, writer->printer.record);
	if (schema_find(view->schema, "syscall") < 0) {
		put_literal(out, ",\"syscall\":");
		escape_json_name(out, view->name);
	}
	json_members(&writer->printer, out, view, view->values);
	json_contexts(&writer->printer, out, view);
	out->bytes[start] = '{';
}

static void object_write(struct json_sink *json, const struct schema *schema,
			 const struct record *record)
{
	struct writer *writer = &json->writer;
	struct view *view = printer_begin(&writer->printer, schema, record);
	uint32_t strays = writer->printer.strays;

	if (schema->kind == EVENT_AGGREGATE) {
		if (record->flags & RECORD_PERIODIC)
			time_write(json, record);
		else
			buffer_add_char(&writer->out, '{');
		aggregate_write(writer, view);
	} else if (schema->kind == EVENT_CALL_SUMMARY) {
		call_summary_write(writer, view);
	} else {
		time_write(json, record);
		put_literal(&writer->out, "\"cpu\":");
		put_unsigned(&writer->out, record->cpu);
		writer_thread(writer, record, thread_write);
		title_write(writer, view);
		json_event_members(&writer->printer, &writer->out, view,
				   !kind_is_lifecycle(schema->kind));
		json->events++;
	}
	if (unlikely(writer->printer.strays != strays))
		json_bytes(&writer->printer, &writer->out, view);
	buffer_add_char(&writer->out, '}');
}

static struct sonde_error *json_event(struct sink *sink, const struct schema *schema,
				      const struct record *record)
{
	struct json_sink *json = (struct json_sink *)sink;

	/* A call is one object, and it comes again when it ends. */
	if (schema->kind == EVENT_CALL_BLOCKED)
		return NULL;
	object_write(json, schema, record);
	buffer_add_char(&json->writer.out, '\n');
	return writer_batch(&json->writer);
}

const char *json_sink_render(struct sink *sink, const struct schema *schema,
			     const struct record *record)
{
	struct json_sink *json = (struct json_sink *)sink;

	json->writer.out.size = 0;
	object_write(json, schema, record);
	return buffer_string(&json->writer.out);
}

static struct sonde_error *json_finish(struct sink *sink, const struct totals *totals)
{
	struct json_sink *json = (struct json_sink *)sink;

	buffer_printf(&json->writer.out, "{\"summary\":{\"events\":%llu,",
		      (unsigned long long)json->events);
	json_totals(&json->writer.out, totals, json->writer.stream.epoch_offset);
	put_literal(&json->writer.out, "}}\n");
	return writer_flush(&json->writer);
}

struct sink *json_sink_new(struct destination destination)
{
	static const struct sink_ops ops = {
		.start = writer_start,
		.event = json_event,
		.tick = writer_tick,
		.finish = json_finish,
		.free = writer_free,
	};
	struct json_sink *json = writer_new(sizeof(*json), &ops, destination);

	json->writer.printer.raw = true;
	return &json->writer.sink;
}
