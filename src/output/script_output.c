/* The sink of a script, which writes what bpftrace would: as text, or as its JSON Lines. */
#include "output/script_output.h"

#include <stdarg.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "event/script_action.h"
#include "output/escape.h"
#include "output/script_library.h"
#include "output/script_value.h"
#include "output/writer.h"

#define TIME_TEXT_MAX 1024

struct script_output {
	struct writer writer;
	struct script_style style;
	struct buffer text; /* on its way into JSON, or to standard error */
	bool has_announced;
};

static struct script_output *output_of(struct sink *sink)
{
	return container_of(sink, struct script_output, writer.sink);
}

static struct sonde_error *item_end(struct script_output *output)
{
	if (unlikely(output->style.buffering == BUFFERING_NONE))
		return script_output_flush(&output->writer.sink);
	return writer_batch(&output->writer);
}

/* Gives the buffer for a piece of text, which text_end() then wraps if the output is JSON. */
static struct buffer *text_begin(struct script_output *output)
{
	output->text.size = 0;
	return output->style.is_json ? &output->text : &output->writer.out;
}

static struct sonde_error *text_end(struct script_output *output, const char *type)
{
	struct buffer *out = &output->writer.out;

	if (output->style.is_json) {
		put_literal(out, "{\"type\": \"");
		buffer_add_string(out, type);
		put_literal(out, "\", \"data\": ");
		escape_json(out, buffer_string(&output->text), output->text.size);
		put_literal(out, "}\n");
	}
	return item_end(output);
}

/* A standard error that cannot be written is no reason to stop tracing. */
static void remark_write(const struct script_style *style, const char *line)
{
	if (style->remarks)
		warn_user(style->remarks, "%.*s", (int)strlen(line) - 1, line);
	else
		error_free(fd_write_all(STDERR_FILENO, "standard error", line, strlen(line)));
}

struct sonde_error *script_output_flush(struct sink *sink)
{
	struct script_output *output = output_of(sink);
	const struct script_style *style = &output->style;

	if (!output->has_announced && !style->is_quiet && !style->is_json) {
		AUTO_FREE char *line = memory_printf("Attached %zu probe%s\n", style->probe_count,
						     style->probe_count == 1 ? "" : "s");

		remark_write(style, line);
	}
	output->has_announced = true;
	return writer_flush(&output->writer);
}

struct sonde_error *script_output_complain(struct sink *sink, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *line = memory_vprintf(format, arguments);
	va_end(arguments);

	TRY(script_output_flush(sink));
	remark_write(&output_of(sink)->style, line);
	return NULL;
}

struct sonde_error *script_output_text(struct sink *sink, const char *type,
				       const struct buffer *text)
{
	struct script_output *output = output_of(sink);

	buffer_add(text_begin(output), text->bytes ?: "", text->size);
	if (!output->style.is_json && !strcmp(type, "syscall"))
		buffer_add_char(&output->writer.out, '\n');
	return text_end(output, type);
}

struct sonde_error *script_output_map(struct sink *sink, const struct map_listing *map)
{
	struct script_output *output = output_of(sink);
	struct writer *writer = &output->writer;
	const struct record header = { .time = clock_of_events() };

	/* Symbols are looked up as of the event being shown. */
	writer->printer.record = &header;
	(output->style.is_json ? script_map_json : script_map_text)(&writer->printer, &writer->out,
								    map);
	if (output->style.maps)
		script_map_exact(&writer->printer, output->style.maps, map);
	writer->printer.record = NULL;
	return item_end(output);
}

void script_output_separate(struct sink *sink)
{
	if (!output_of(sink)->style.is_json)
		put_literal(&output_of(sink)->writer.out, "\n\n");
}

bool script_output_piece(struct sink *sink, const struct schema *schema,
			 const struct record *record, uint32_t index, struct buffer *out,
			 struct format_piece *piece)
{
	struct printer *printer = &output_of(sink)->writer.printer;
	struct view view = *printer_begin(printer, schema, record);
	bool was_raw = printer->raw;

	if (index >= view.step_count)
		return false;
	view.steps += index;
	view.step_count = 1;

	const struct step *step = view.steps;
	const struct shape *shape =
		step->field == NO_FIELD ? NULL : schema->fields[step->field].shape;

	piece->value_start = out->size + strlen(step->directive->text);
	piece->is_traced = shape && !shape_is_script_kind(shape, SCRIPT_LITERAL) &&
			   (!shape_is_scalar(shape) || step->directive->conversion == 'c');
	printer->raw = true;
	script_message(printer, out, &view);
	printer->raw = was_raw;
	return true;
}

static struct sonde_error *value_write(struct script_output *output, struct value value)
{
	struct writer *writer = &output->writer;

	if (output->style.is_json) {
		put_literal(&writer->out, "{\"type\": \"value\", \"data\": ");
		script_value_json(&writer->printer, &writer->out, value);
		buffer_add_char(&writer->out, '}');
	} else {
		script_value_text(&writer->printer, &writer->out, value);
	}
	buffer_add_char(&writer->out, '\n');
	return item_end(output);
}

static struct sonde_error *time_write(struct script_output *output, const char *format,
				      uint64_t time)
{
	time_t seconds = (time_t)((time + output->writer.stream.epoch_offset) / NS_PER_S);
	struct buffer *out = text_begin(output);
	struct tm parts;

	localtime_r(&seconds, &parts);
	out->size += strftime(buffer_reserve(out, TIME_TEXT_MAX), TIME_TEXT_MAX, format, &parts);
	return text_end(output, "time");
}

static struct sonde_error *joined_write(struct script_output *output, const struct view *view,
					const char *separator)
{
	struct printer *printer = &output->writer.printer;
	uint64_t count = printer_field(printer, view, 0).bits;
	struct buffer *out = text_begin(output);

	for (int i = 0; i < (int)MIN(count, JOINED_MAX); i++) {
		buffer_add_string(out, i ? separator : "");
		script_value_text(printer, out, printer_field(printer, view, i + 1));
	}
	if (count > JOINED_MAX)
		buffer_printf(out, "%s..", separator);
	buffer_fill(out, '\n', !output->style.is_json);
	return text_end(output, "join");
}

static struct sonde_error *complaint_write(struct script_output *output, const struct view *view,
					   const struct script_action *action)
{
	struct buffer *text = &output->text, *out = &output->writer.out;
	bool is_error = action->kind == ACTION_ERROR;

	if (!is_error && output->style.hides_warnings)
		return NULL;
	text->size = 0;
	script_message(&output->writer.printer, text, view);
	if (!output->style.is_json) {
		buffer_fill(text, '\n', !text->size || text->bytes[text->size - 1] != '\n');
		return script_output_complain(&output->writer.sink, "%s:%u:%u-%u: %s: %s",
					      action->text, action->line, action->column,
					      action->end_column, is_error ? "ERROR" : "WARNING",
					      buffer_string(text));
	}
	buffer_printf(out, "{\"type\": \"%s\", \"msg\": ", is_error ? "errorf" : "warnf");
	escape_json(out, buffer_string(text), text->size);
	put_literal(out, ", \"filename\": ");
	escape_json_name(out, action->text);
	buffer_printf(out, ", \"line\": %u, \"col\": %u}\n", action->line, action->column);
	return item_end(output);
}

static struct sonde_error *script_output_event(struct sink *sink, const struct schema *schema,
					       const struct record *record)
{
	struct script_output *output = output_of(sink);
	struct printer *printer = &output->writer.printer;
	const struct view *view = printer_begin(printer, schema, record);
	const struct script_action *action = schema->script_action;

	if (!action) {
		script_message(printer, text_begin(output), view);
		return text_end(output, "printf");
	}
	if (action->kind == ACTION_VALUE)
		return value_write(output, printer_field(printer, view, 0));
	if (action->kind == ACTION_TIME)
		return time_write(output, action->text, record->time);
	if (action->kind == ACTION_JOIN)
		return joined_write(output, view, action->text);
	return complaint_write(output, view, action);
}

/* In JSON the announcement is the first line, so it waits in the buffer ahead of `begin`'s. */
static struct sonde_error *script_output_start(struct sink *sink, const struct stream *stream)
{
	struct script_output *output = output_of(sink);
	size_t count = output->style.probe_count;

	if (output->style.is_json && !output->style.is_quiet)
		buffer_printf(
			&output->writer.out,
			"{\"type\": \"attached_probes\", \"count\": %zu, \"data\": {\"probes\": %zu}}\n",
			count, count);
	return writer_start(sink, stream);
}

/* Updates that a full map has refused are told at the end, by their line. */
static struct sonde_error *script_output_lost(struct sink *sink, const struct loss *loss)
{
	struct script_output *output = output_of(sink);
	uintmax_t count = loss->count;

	if (loss->cause == LOST_TABLE_FULL)
		return NULL;
	if (!output->style.is_json)
		return script_output_complain(sink, "Lost %ju events\n", count);
	buffer_printf(&output->writer.out,
		      "{\"type\": \"lost_events\", \"count\": %ju, \"data\": {\"events\": %ju}}\n",
		      count, count);
	return item_end(output);
}

static struct sonde_error *script_output_tick(struct sink *sink, uint64_t time)
{
	return output_of(sink)->style.buffering == BUFFERING_FULL ? NULL : writer_tick(sink, time);
}

static struct sonde_error *script_output_finish(struct sink *sink, const struct totals *totals)
{
	(void)totals;
	return script_output_flush(sink);
}

static void script_output_free(struct sink *sink)
{
	buffer_free(&output_of(sink)->text);
	writer_free(sink);
}

struct sink *script_output_new(struct destination destination, const struct script_style *style)
{
	static const struct sink_ops ops = {
		.start = script_output_start,
		.event = script_output_event,
		.lost = script_output_lost,
		.tick = script_output_tick,
		.finish = script_output_finish,
		.free = script_output_free,
	};
	struct script_output *output = writer_new(sizeof(*output), &ops, destination);

	output->style = *style;
	output->writer.printer.raw = style->is_json;
	return &output->writer.sink;
}
