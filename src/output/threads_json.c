/* Writes one look at threads as JSON Lines. */
#include "event/thread.h"
#include "output/json_bytes.h"
#include "output/json_totals.h"
#include "output/json_value.h"
#include "output/threads.h"
#include "output/writer.h"

struct threads_json {
	struct writer writer;
	size_t threads;
	uint64_t deadlock;	 /* the number of the latest */
	struct buffer deadlocks; /* [8,9],[12 */
};

static void deadlock_note(struct threads_json *json, const struct record *record)
{
	if (record->slots[DEADLOCK_NUMBER] == json->deadlock)
		buffer_add_char(&json->deadlocks, ',');
	else
		buffer_add_string(&json->deadlocks, json->deadlock ? "],[" : "[");
	json->deadlock = record->slots[DEADLOCK_NUMBER];
	put_unsigned(&json->deadlocks, record->tid);
}

static void thread_write(struct writer *writer, const struct schema *schema,
			 const struct record *record)
{
	struct printer *printer = &writer->printer;
	struct buffer *out = &writer->out;
	const struct view *view = printer_begin(printer, schema, record);
	uint64_t state = BIT(thread_field_index(schema, THREAD_STATE));
	uint32_t strays = printer->strays;
	struct view call = *view;

	buffer_printf(out, "{\"pid\":%u,\"tid\":%u,\"comm\":", record->pid, record->tid);
	json_text(printer, out, record->comm, comm_size(record));
	json_members(printer, out, view, state);
	if (kind_is_call(schema->kind)) {
		put_literal(out, ",\"event\":");
		json_name(printer, out, schema->name);
		buffer_add_string(out, schema->category ? ",\"compat\":true" : "");
	} else {
		put_literal(out, ",\"event\":null,\"fields\":{}");
	}
	/* What is a context to other sinks is the subject here, and so is not nested. */
	call.contexts = 0;
	json_event_members(printer, out, &call, true);
	for (uint64_t stacks = view->stacks & record_absent(record); stacks;) {
		put_snippet(out, view->keys[fields_take(&stacks)]);
		put_literal(out, "[]");
	}
	json_members(printer, out, view, view->contexts & ~state);
	if (printer->strays != strays)
		json_bytes(printer, out, view);
	put_literal(out, "}\n");
}

static struct sonde_error *threads_json_event(struct sink *sink, const struct schema *schema,
					      const struct record *record)
{
	struct threads_json *json = (struct threads_json *)sink;

	if (schema == &deadlock_schema)
		deadlock_note(json, record);
	if (!schema_is_of_thread(schema))
		return NULL;
	json->threads++;
	thread_write(&json->writer, schema, record);
	return writer_batch(&json->writer);
}

static struct sonde_error *threads_json_finish(struct sink *sink, const struct totals *totals)
{
	struct threads_json *json = (struct threads_json *)sink;
	struct buffer *out = &json->writer.out;

	buffer_printf(out, "{\"summary\":{\"threads\":%zu,\"deadlocks\":[%s%s],", json->threads,
		      buffer_string(&json->deadlocks), json->deadlock ? "]" : "");
	json_totals(out, totals, json->writer.stream.epoch_offset);
	put_literal(out, "}}\n");
	return writer_flush(&json->writer);
}

static void threads_json_free(struct sink *sink)
{
	buffer_free(&((struct threads_json *)sink)->deadlocks);
	writer_free(sink);
}

struct sink *threads_json_sink_new(struct destination destination)
{
	static const struct sink_ops ops = {
		.start = writer_start,
		.event = threads_json_event,
		.finish = threads_json_finish,
		.free = threads_json_free,
	};
	struct threads_json *json = writer_new(sizeof(*json), &ops, destination);

	json->writer.printer.raw = true;
	return &json->writer.sink;
}
