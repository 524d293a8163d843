/* Trees of calls as JSON Lines: an object for each tree, and a summary at the end. */
#include "output/json_totals.h"
#include "output/json_value.h"
#include "output/tree.h"
#include "output/writer.h"

struct tree_json {
	struct writer writer;
	uint64_t trees, start; /* of the root */
	uint32_t open;	       /* objects whose "calls" are not closed yet */
};

static void root_write(struct writer *writer, const struct record *record)
{
	struct buffer *out = &writer->out;
	size_t start = out->size;

	json_time_member(out, "time", record->time + writer->stream.epoch_offset);
	out->bytes[start] = '{';
	buffer_printf(out, ",\"cpu\":%u,\"pid\":%u,\"tid\":%u,\"comm\":", record->cpu, record->pid,
		      record->tid);
	json_text(&writer->printer, out, record->comm, comm_size(record));
	buffer_add_char(out, ',');
}

static void marks_write(struct buffer *out, uint64_t marks)
{
	const char *separator = ",\"incomplete\":[\"";

	if (!marks)
		return;
	while (marks) {
		buffer_add_string(out, separator);
		buffer_add_string(out, tree_mark_names.items[fields_take(&marks)].text);
		separator = "\",\"";
	}
	put_literal(out, "\"]");
}

static void call_write(struct tree_json *json, const struct view *view, const struct record *record)
{
	const struct schema *schema = view->schema;
	struct printer *printer = &json->writer.printer;
	struct buffer *out = &json->writer.out;
	struct value result = printer_field(printer, view, tree_field(schema, TREE_RESULT));

	put_literal(out, "\"event\":");
	json_name(printer, out, schema->name);
	if (schema->may_be)
		json_may_be(printer, out, schema->may_be);
	if (tree_call_is_syscall(schema))
		put_literal(out, ",\"syscall\":true");
	put_literal(out, ",\"start_ns\":");
	put_unsigned(out, record->time - json->start);
	put_literal(out, ",\"duration_ns\":");
	put_unsigned(out, tree_number(schema, record, TREE_DURATION));
	put_literal(out, ",\"probes_ns\":");
	put_unsigned(out, tree_number(schema, record, TREE_PROBE_TIME));
	put_literal(out, ",\"fields\":");

	size_t start = out->size;
	uint64_t cut = json_members(printer, out, view, tree_arguments(schema));

	json_enclose(out, start);
	json_cut(out, view, cut);
	put_literal(out, ",\"ret\":");
	if (result.state == VALUE_ABSENT)
		put_literal(out, "null");
	else
		json_value(printer, out, &result);
	marks_write(out, tree_number(schema, record, TREE_MARKS));
	put_literal(out, ",\"calls\":[");
}

static void calls_close(struct tree_json *json, uint32_t depth)
{
	for (; json->open > depth; json->open--)
		put_literal(&json->writer.out, "]}");
}

static struct sonde_error *tree_json_event(struct sink *sink, const struct schema *schema,
					   const struct record *record)
{
	struct tree_json *json = (struct tree_json *)sink;
	uint32_t depth = tree_number(schema, record, TREE_DEPTH);
	bool has_sibling = json->open > depth;

	calls_close(json, depth);
	if (depth) {
		buffer_add_string(&json->writer.out, has_sibling ? ",{" : "{");
	} else {
		json->start = record->time;
		root_write(&json->writer, record);
	}
	call_write(json, printer_begin(&json->writer.printer, schema, record), record);
	json->open++;
	if (!tree_number(schema, record, TREE_IS_LAST))
		return NULL;
	calls_close(json, 0);
	buffer_add_char(&json->writer.out, '\n');
	json->trees++;
	return writer_batch(&json->writer);
}

static struct sonde_error *tree_json_finish(struct sink *sink, const struct totals *totals)
{
	struct tree_json *json = (struct tree_json *)sink;

	buffer_printf(&json->writer.out, "{\"summary\":{\"events\":%llu,",
		      (unsigned long long)json->trees);
	json_totals(&json->writer.out, totals, json->writer.stream.epoch_offset);
	put_literal(&json->writer.out, "}}\n");
	return writer_flush(&json->writer);
}

struct sink *tree_json_sink_new(struct destination destination)
{
	static const struct sink_ops ops = {
		.start = writer_start,
		.event = tree_json_event,
		.tick = writer_tick,
		.finish = tree_json_finish,
		.free = writer_free,
	};
	struct tree_json *json = writer_new(sizeof(*json), &ops, destination);

	json->writer.printer.raw = true;
	return &json->writer.sink;
}
