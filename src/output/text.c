/* The text sink: bcc trace's columns, or perf trace's lines. */
#include "base/clock.h"
#include "event/call.h"
#include "output/escape.h"
#include "output/table.h"
#include "output/writer.h"

struct text_sink {
	struct writer writer;
	struct text_options options;
	struct table table;
	time_t second; /* that `clock` shows */
	char clock[sizeof("HH:MM:SS")];
};

static size_t time_width(const struct text_sink *text)
{
	return text->options.time == TIME_UNIX ? 17 : 8;
}

static struct sonde_error *text_start(struct sink *sink, const struct stream *stream)
{
	struct text_sink *text = (struct text_sink *)sink;
	struct buffer *out = &text->writer.out;

	TRY(writer_start(sink, stream));
	if (text->options.style != TEXT_COLUMNS)
		return NULL;
	printer_colour(&text->writer.printer, out, COLOUR_BOLD);
	if (text->options.time != TIME_NONE)
		buffer_printf(out, "%-*s ", (int)time_width(text), "TIME");
	if (text->options.cpu)
		put_literal(out, "CPU ");
	buffer_printf(out, "%-7s %-7s %-15s %-16s %s", "PID", "TID", "COMM", "FUNC",
		      text->options.has_messages ? "-" : "");
	printer_colour(&text->writer.printer, out, COLOUR_OFF);
	buffer_add_char(out, '\n');
	return writer_flush(&text->writer);
}

static const char *time_of_day(struct text_sink *text, const struct record *record)
{
	time_t second = (time_t)((record->time + text->writer.stream.epoch_offset) / NS_PER_S);
	struct tm local;

	if ((second != text->second || !*text->clock) && localtime_r(&second, &local))
		strftime(text->clock, sizeof(text->clock), "%H:%M:%S", &local);
	text->second = second;
	return text->clock;
}

static void time_column(struct text_sink *text, const struct record *record)
{
	const struct stream *stream = &text->writer.stream;
	struct buffer *out = &text->writer.out;
	uint64_t real = record->time + stream->epoch_offset;

	if (text->options.time == TIME_CLOCK) {
		buffer_add_string(out, time_of_day(text, record));
	} else {
		uint64_t time =
			text->options.time == TIME_UNIX ? real : record->time - stream->start_time;

		put_fixed(out, (int64_t)time / (int64_t)NS_PER_US, time_width(text), 6);
	}
	buffer_add_char(out, ' ');
}

static void number_column(struct buffer *out, uint32_t number, size_t width)
{
	size_t start = out->size;

	put_unsigned(out, number);
	put_column_end(out, start, width);
}

static void name_column(struct writer *writer, const char *name, size_t size, size_t width,
			const char *colour)
{
	printer_colour(&writer->printer, &writer->out, colour);
	size_t start = writer->out.size;

	escape_bare(&writer->out, name, size);
	put_column_end(&writer->out, start, width);
	printer_colour(&writer->printer, &writer->out, COLOUR_OFF);
}

static void thread_columns(struct writer *writer, const struct record *record)
{
	number_column(&writer->out, record->pid, 7);
	number_column(&writer->out, record->tid, 7);
	name_column(writer, record->comm, comm_size(record), 15, COLOUR_CYAN);
}

/* Keeps what was written since `start` as the view's title. */
static void title_keep(struct writer *writer, struct view *view, size_t start)
{
	struct buffer *scratch = &writer->printer.scratch;

	scratch->size = 0;
	buffer_add(scratch, writer->out.bytes + start, writer->out.size - start);
	view->title = snippet_take(&writer->printer.arena, scratch);
}

/* --- SIGINT {code: 0} ---, or +++ exited with 0 +++ */
static void lifecycle_show(struct printer *printer, struct buffer *out, const struct view *view)
{
	const char *mark = view->schema->kind == EVENT_SIGNAL ? "---" : "+++";
	uint64_t fields = view->values & ~record_absent(printer->record);

	buffer_add_string(out, mark);
	buffer_add_char(out, ' ');
	if (fields) {
		int index = fields_take(&fields);
		struct value value = printer_field(printer, view, index);
		const char *name =
			value.state == VALUE_WHOLE ? names_find(value.shape, value.bits) : NULL;

		if (name && value.shape->show == SHOW_ENUM)
			escape_name(out, name);
		else
			show_field(printer, out, view, index);
	} else {
		escape_name(out, view->name);
	}
	if (fields) {
		put_literal(out, " {");
		show_pairs(printer, out, view, fields);
		buffer_add_char(out, '}');
	}
	buffer_add_char(out, ' ');
	buffer_add_string(out, mark);
}

static void columns_show(struct text_sink *text, struct view *view, const struct record *record)
{
	struct writer *writer = &text->writer;
	struct buffer *out = &writer->out;

	if (text->options.time != TIME_NONE) {
		printer_colour(&writer->printer, out, COLOUR_DIM);
		time_column(text, record);
		printer_colour(&writer->printer, out, COLOUR_OFF);
	}
	if (text->options.cpu)
		number_column(out, record->cpu, 3);
	writer_thread(writer, record, thread_columns);
	if (likely(view->title.bytes)) {
		put_snippet(out, view->title);
	} else {
		size_t start = out->size;

		name_column(writer, view->name, strlen(view->name), 16, COLOUR_BOLD);
		title_keep(writer, view, start);
	}
	if (kind_is_lifecycle(view->schema->kind))
		lifecycle_show(&writer->printer, out, view);
	else
		show_message(&writer->printer, out, view);
}

static void thread_name(struct writer *writer, const struct record *record)
{
	printer_colour(&writer->printer, &writer->out, COLOUR_CYAN);
	escape_bare(&writer->out, record->comm, comm_size(record));
	buffer_add_char(&writer->out, '/');
	put_unsigned(&writer->out, record->tid);
	printer_colour(&writer->printer, &writer->out, COLOUR_OFF);
	buffer_add_char(&writer->out, ' ');
}

static int64_t microseconds(int64_t nanoseconds)
{
	return (int64_t)((uint64_t)nanoseconds + NS_PER_US / 2) / (int64_t)NS_PER_US;
}

static void call_times_show(struct text_sink *text, const struct view *view,
			    const struct record *record)
{
	struct printer *printer = &text->writer.printer;
	struct buffer *out = &text->writer.out;
	struct value duration = printer_field(printer, view, view->duration);
	uint64_t time = record->time;

	if (text->options.time == TIME_UNIX)
		time += text->writer.stream.epoch_offset;
	else if (text->options.time != TIME_CLOCK)
		time -= text->writer.stream.start_time;
	printer_colour(printer, out, COLOUR_DIM);
	if (text->options.time == TIME_OF_DAY) {
		buffer_add_string(out, time_of_day(text, record));
		buffer_add_char(out, '.');
		put_digits(out,
			   (record->time + text->writer.stream.epoch_offset) % NS_PER_S / NS_PER_US,
			   6);
	} else {
		put_fixed(out, microseconds((int64_t)time), 10, 3);
	}
	if (duration.state == VALUE_WHOLE && view->schema->kind != EVENT_CALL_BLOCKED) {
		put_literal(out, " (");
		put_fixed(out, microseconds((int64_t)duration.bits), 6, 3);
		put_literal(out, " ms): ");
	} else {
		put_literal(out, " (         ): ");
	}
	printer_colour(printer, out, COLOUR_OFF);
}

static void call_title_show(struct writer *writer, struct view *view)
{
	const struct schema *schema = view->schema;
	struct buffer *out = &writer->out;
	size_t start = out->size;

	if (likely(view->title.bytes))
		return put_snippet(out, view->title);
	printer_colour(&writer->printer, out, COLOUR_BOLD);
	if (schema->kind == EVENT_TRACEPOINT && schema->category && !schema->label) {
		escape_name(out, schema->category);
		buffer_add_char(out, ':');
	}
	escape_name(out, view->name);
	printer_colour(&writer->printer, out, COLOUR_OFF);
	buffer_add_char(out, '(');
	title_keep(writer, view, start);
}

/* The outputs that the line of the blocked call could not show follow the result. */
static void continued_show(struct text_sink *text, struct view *view, const struct record *record)
{
	struct printer *printer = &text->writer.printer;
	struct buffer *out = &text->writer.out;
	int from_exit = schema_find(view->schema, CALL_FROM_EXIT);
	uint64_t outputs = from_exit < 0 ? 0 : record->slots[from_exit] & view->values;

	put_literal(out, " ... [continued]: ");
	call_title_show(&text->writer, view);
	put_literal(out, "))");
	show_result(printer, out, view);
	if (outputs) {
		put_literal(out, " {");
		show_pairs(printer, out, view, outputs);
		buffer_add_char(out, '}');
	}
}

static void call_show(struct text_sink *text, struct view *view, const struct record *record)
{
	struct printer *printer = &text->writer.printer;
	struct buffer *out = &text->writer.out;
	enum event_kind kind = view->schema->kind;

	call_times_show(text, view, record);
	if (text->options.cpu) {
		buffer_add_char(out, '[');
		put_digits(out, record->cpu, record->cpu < 1000 ? 3 : 5);
		put_literal(out, "] ");
	}
	writer_thread(&text->writer, record, thread_name);
	if (kind_is_lifecycle(view->schema->kind))
		return lifecycle_show(printer, out, view);
	if (kind == EVENT_CALL_CONTINUED)
		return continued_show(text, view, record);
	call_title_show(&text->writer, view);
	show_steps(printer, out, view);
	buffer_add_char(out, ')');
	if (kind == EVENT_CALL || kind == EVENT_CALL_EXIT) {
		show_result(printer, out, view);
	} else if (kind == EVENT_CALL_BLOCKED) {
		put_literal(out, " ...");
	}
}

static struct sonde_error *text_event(struct sink *sink, const struct schema *schema,
				      const struct record *record)
{
	struct text_sink *text = (struct text_sink *)sink;
	struct printer *printer = &text->writer.printer;
	struct buffer *out = &text->writer.out;
	struct view *view = printer_begin(printer, schema, record);

	if (kind_is_row(schema->kind)) {
		table_row(&text->table, printer, out, view,
			  record->flags & RECORD_PERIODIC ? time_of_day(text, record) : "");
		return writer_batch(&text->writer);
	}
	/* The line that showed the call as blocked is still true. */
	if (schema->kind == EVENT_CALL_CONTINUED && view->result >= 0 &&
	    record_state(record, view->result) == VALUE_ABSENT)
		return NULL;
	if (text->options.style == TEXT_COLUMNS)
		columns_show(text, view, record);
	else
		call_show(text, view, record);
	if (view->contexts & ~record_absent(record)) {
		buffer_add_string(out, out->bytes[out->size - 1] == ' ' ? "[" : " [");
		show_pairs(printer, out, view, view->contexts);
		buffer_add_char(out, ']');
	}
	buffer_add_char(out, '\n');
	if (view->stacks) {
		for (uint64_t stacks = view->stacks; stacks;)
			show_stack(printer, out, printer_field(printer, view, fields_take(&stacks)),
				   text->options.addresses);
		buffer_fill(out, '\n', text->options.style == TEXT_COLUMNS);
	}
	return writer_batch(&text->writer);
}

static struct sonde_error *text_finish(struct sink *sink, const struct totals *totals)
{
	struct text_sink *text = (struct text_sink *)sink;

	(void)totals;
	table_flush(&text->table, &text->writer.out);
	return writer_flush(&text->writer);
}

static void text_free(struct sink *sink)
{
	struct text_sink *text = (struct text_sink *)sink;

	table_free(&text->table);
	writer_free(sink);
}

struct sink *text_sink_new(struct destination destination, const struct text_options *options)
{
	static const struct sink_ops ops = {
		.start = text_start,
		.event = text_event,
		.tick = writer_tick,
		.finish = text_finish,
		.free = text_free,
	};
	struct text_sink *text = writer_new(sizeof(*text), &ops, destination);

	text->options = *options;
	text->table.addresses = options->addresses;
	text->writer.printer.colour = options->colour;
	text->writer.printer.verbose = options->verbose;
	return &text->writer.sink;
}
