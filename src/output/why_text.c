/* Explained failures as text. The first and the last of each kind stand for the others. */
#include "output/why_text.h"

#include "base/text.h"
#include "base/vector.h"
#include "event/why.h"
#include "linux/constants.h"
#include "output/escape.h"
#include "output/writer.h"

#define INDENT 2

struct failure {
	const char *call, *explanation;
	struct buffer last_call; /* it is often the one that the program gave up on */
	uint64_t count;
};

struct why_text {
	struct writer writer;
	VECTOR(struct failure *) failures;
	struct map by_key;
	struct buffer key, text;
	struct arena arena;
};

static struct value why_value(const struct printer *printer, const struct view *view,
			      enum why_field field)
{
	return printer_field(printer, view, schema_find_role(view->schema, ROLE_WHY) + (int)field);
}

static void text_add(struct buffer *out, struct value value)
{
	escape_bare(out, (const char *)value.data, value.size);
}

static void note_show(struct buffer *out, const char *label, struct value value)
{
	if (!value_has_data(value))
		return;
	buffer_printf(out, "%*s%s: ", INDENT, "", label);
	text_add(out, value);
	buffer_add_char(out, '\n');
}

/* The line is that of the innermost code which was inlined at the place. */
static void place_show(struct printer *printer, struct buffer *out, uint64_t address)
{
	struct frame frame = symbolizer_source_frame(printer->symbolizer, printer->record, address,
						     false, false);
	const struct inlined_call *inlined = frame.inlined_count ? frame.inlined : NULL;
	const char *file = inlined ? inlined->file : frame.file;

	if (frame.module && strcmp(frame.module, "kernel") != 0)
		buffer_printf(out, " [%s]", frame.module);
	if (!file)
		return;
	buffer_add_string(out, " at ");
	escape_bare(out, file, strlen(file));
	buffer_printf(out, ":%u", inlined ? inlined->line : frame.line);
	if (inlined && inlined->symbol) {
		buffer_add_string(out, " in ");
		escape_bare(out, inlined->symbol, strlen(inlined->symbol));
	}
}

static void path_show(struct printer *printer, struct buffer *out, const struct view *view,
		      int error)
{
	struct parts names = { .whole = why_value(printer, view, WHY_PATH) };
	struct parts places = { .whole = why_value(printer, view, WHY_PLACES) };
	struct value name, place, last_call = why_value(printer, view, WHY_LAST_CALL);
	const char *unused;
	size_t indent = 0;

	while (parts_next(&names, &name, &unused) && parts_next(&places, &place, &unused)) {
		buffer_fill(out, '\n', indent != 0);
		buffer_fill(out, ' ', indent += INDENT);
		text_add(out, name);
		place_show(printer, out, place.bits);
	}
	if (errno_name(error))
		buffer_printf(out, "  = -%s", errno_name(error));
	else
		buffer_printf(out, "  = -%d", error);
	buffer_printf(out, "    the error began here%s\n",
		      value_has_data(why_value(printer, view, WHY_UNSURE)) ? " or below" : "");
	if (!value_has_data(last_call))
		return;
	buffer_fill(out, ' ', indent + INDENT);
	text_add(out, last_call);
	buffer_add_string(out, "  = ");
	text_add(out, why_value(printer, view, WHY_LAST_RESULT));
	buffer_add_string(out, "    the last call before\n");
}

static void call_show(struct printer *printer, struct buffer *out, const struct view *view)
{
	out->size = 0;
	escape_name(out, view->name);
	buffer_add_char(out, '(');
	show_steps(printer, out, view);
	buffer_add_char(out, ')');
}

static struct failure *failure_new(struct why_text *sink, const struct view *view, int error)
{
	struct failure *failure = arena_new(&sink->arena, struct failure);
	struct printer *printer = &sink->writer.printer;
	struct buffer *out = &sink->text;

	call_show(printer, out, view);
	show_result(printer, out, view);
	failure->call = arena_strdup(&sink->arena, buffer_string(out));

	out->size = 0;
	if (value_has_data(why_value(printer, view, WHY_PATH)))
		path_show(printer, out, view, error);
	note_show(out, "missing capability", why_value(printer, view, WHY_CAPABILITY));
	note_show(out, "denied by", why_value(printer, view, WHY_DENIED_BY));
	note_show(out, "missing interpreter", why_value(printer, view, WHY_INTERPRETER));
	note_show(out, "unsure", why_value(printer, view, WHY_UNSURE));
	failure->explanation = arena_strdup(&sink->arena, buffer_string(out));
	return failure;
}

static struct sonde_error *why_text_event(struct sink *base, const struct schema *schema,
					  const struct record *record)
{
	static const enum why_field distinct[] = { WHY_ORIGIN, WHY_CAPABILITY, WHY_DENIED_BY,
						   WHY_INTERPRETER, WHY_UNSURE };
	struct why_text *sink = (struct why_text *)base;
	struct printer *printer = &sink->writer.printer;
	const struct view *view = printer_begin(printer, schema, record);
	int error = result_errno(printer_field(printer, view, view->result));
	struct buffer *key = &sink->key;

	key->size = 0;
	buffer_add(key, &error, sizeof(error));
	buffer_add_string(key, view->name);
	for (size_t i = 0; i < ARRAY_SIZE(distinct); i++) {
		struct value value = why_value(printer, view, distinct[i]);

		buffer_add_char(key, '\0');
		buffer_add(key, value.data, value.size);
	}

	struct failure *failure = map_get_bytes(&sink->by_key, key->bytes, key->size);

	if (!failure) {
		failure = failure_new(sink, view, error);
		vector_push(&sink->failures, failure);
		map_put_bytes(&sink->by_key, arena_copy(&sink->arena, key->bytes, key->size),
			      key->size, failure);
	}
	if (failure->count++)
		call_show(printer, &failure->last_call, view);
	return NULL;
}

static struct sonde_error *why_text_finish(struct sink *base, const struct totals *totals)
{
	struct why_text *sink = (struct why_text *)base;
	struct buffer *out = &sink->writer.out;

	(void)totals;
	if (!sink->failures.count)
		buffer_add_string(out, "None of the selected calls failed.\n");
	vector_for_each(each, &sink->failures) {
		struct failure *failure = *each;

		buffer_printf(out, "%s    %ju time%s\n%s", failure->call, (uintmax_t)failure->count,
			      failure->count == 1 ? "" : "s", failure->explanation);
		if (!starts_with(failure->call, buffer_string(&failure->last_call)))
			buffer_printf(out, "%*sthe last time: %s\n", INDENT, "",
				      buffer_string(&failure->last_call));
		buffer_fill(out, '\n',
			    *failure->explanation && each != vector_last(&sink->failures));
	}
	return writer_flush(&sink->writer);
}

static void why_text_free(struct sink *base)
{
	struct why_text *sink = (struct why_text *)base;

	vector_for_each(failure, &sink->failures)
		buffer_free(&(*failure)->last_call);
	vector_free(&sink->failures);
	map_free(&sink->by_key);
	buffer_free(&sink->key);
	buffer_free(&sink->text);
	arena_free(&sink->arena);
	writer_free(base);
}

struct sink *why_text_sink_new(struct destination destination)
{
	static const struct sink_ops ops = {
		.start = writer_start,
		.event = why_text_event,
		.finish = why_text_finish,
		.free = why_text_free,
	};

	return writer_new(sizeof(struct why_text), &ops, destination);
}
