/* Prints records as the kernel would, through libtraceevent. */
#include "ext/printer.h"

#include "base/file.h"
#include "ext/instance.h"

#define KALLSYMS_LIMIT (256 << 20)

static struct tep_event *printable_read(struct printer *printer, const char *system,
					const char *name)
{
	struct tep_event *event;

	printer->formats = printer->formats ?: formats_new();
	if (!printer->formats || !tracefs_require())
		return NULL;
	event = formats_add_printable(printer->formats, system, name);
	if (!event)
		PyErr_Format(tep_error, "Failed to find event '%s' in system '%s'", name, system);
	return event;
}

/* Reading them takes longer than most scripts run, so it waits for a format that needs them. */
static void symbols_load(struct printer *printer, const struct tep_event *event)
{
	const char *format = event->print_fmt.format ?: "";
	AUTO_BUFFER struct buffer text = {};

	if (printer->has_symbols || (!strcasestr(format, "%ps") && !strcasestr(format, "%pf")))
		return;
	printer->has_symbols = true;
	error_free(file_read(AT_FDCWD, "/proc/kallsyms", KALLSYMS_LIMIT, &text));
	tep_parse_kallsyms(event->tep, buffer_string(&text));
}

static bool is_shortened(const struct printer *printer, const struct tep_event *event)
{
	vector_for_each(shortened, &printer->shortened)
		if ((*shortened)->id == event->id)
			return true;
	return false;
}

static void fields_print(struct printer *printer, struct tep_event *event,
			 struct tep_record *record, struct trace_seq *text)
{
	size_t start = text->len;
	const char *end;

	symbols_load(printer, event);
	tep_print_event(event->tep, text, record, "%s", TEP_PRINT_INFO);

	/* A probe's text starts with its address in parentheses. */
	end = memchr(text->buffer + start, ')', text->len - start);
	if (is_shortened(printer, event) && end && text->buffer[start] == '(') {
		size_t rest = text->buffer + text->len - (end + 1);

		memmove(text->buffer + start, end + 1, rest);
		text->len = start + rest;
	}
}

static void process_print(struct tep_handle *tep, struct tep_record *record, struct trace_seq *text)
{
	if (!tep_is_pid_registered(tep, tep_data_pid(tep, record)))
		tracefs_load_cmdlines(NULL, tep);
	tep_print_event(tep, text, record, "%s-%i", TEP_PRINT_COMM, TEP_PRINT_PID);
}

PyObject *printer_print(struct printer *printer, const struct tep_event *event,
			struct record *record, enum printed part)
{
	struct tep_record raw = { .ts = record->time,
				  .cpu = record->cpu,
				  .data = record->data,
				  .size = (int)record->object.ob_size };
	struct tep_event *printable =
		printer->formats ? tep_find_event(formats_tep(printer->formats), event->id) : NULL;
	CLEANUP(trace_seq_destroy) struct trace_seq text;

	trace_seq_init(&text);
	printable = printable ?: printable_read(printer, event->system, event->name);
	if (!printable)
		return NULL;
	if (part == PRINTED_ALL)
		tep_print_event(printable->tep, &text, &raw, "%6.1000d ", TEP_PRINT_TIME);
	if (part != PRINTED_FIELDS)
		process_print(printable->tep, &raw, &text);
	if (part == PRINTED_ALL)
		trace_seq_printf(&text, " cpu=%d %s: ", record->cpu, event->name);
	if (part != PRINTED_PROCESS)
		fields_print(printer, printable, &raw, &text);
	return text_escaped(text.buffer, text.len);
}

PyObject *printer_shorten(struct printer *printer, const char *system, const char *name)
{
	struct sonde_error *error = name_check("system", system) ?: name_check("event", name);
	const struct tep_event *event;

	if (error)
		return none_or_raise(error, "Failed to shorten the printing of '%s'", name);
	event = printable_read(printer, system, name);
	if (!event)
		return NULL;
	vector_push(&printer->shortened, event);
	Py_RETURN_NONE;
}

void printer_free(struct printer *printer)
{
	Py_CLEAR(printer->formats);
	vector_free(&printer->shortened);
}
