/* Shows what an event says: its format's text, its fields by name, or the decoded call. */
#include "linux/constants.h"
#include "output/escape.h"
#include "output/printer.h"
#include "output/refine.h"

void show_steps(struct printer *printer, struct buffer *out, const struct view *view)
{
	uint64_t absent = record_absent(printer->record);
	size_t start = out->size;

	for (const struct step *step = view->steps; step < view->steps + view->step_count; step++) {
		if (step->directive) {
			put_snippet(out, step->text);
			if (step->field != NO_FIELD)
				show_conversion(printer, out, view, step);
		} else if (!(absent & BIT(step->field))) {
			if (out->size > start && view->is_call)
				put_literal(out, ", ");
			else if (out->size > start)
				buffer_add_char(out, ' ');
			put_snippet(out, step->text);
			show_field(printer, out, view, step->field);
		}
	}
}

void show_pairs(struct printer *printer, struct buffer *out, const struct view *view,
		uint64_t fields)
{
	for (fields &= ~record_absent(printer->record); fields;) {
		int index = fields_take(&fields);

		escape_name(out, view->schema->fields[index].name);
		put_literal(out, ": ");
		show_field(printer, out, view, index);
		if (fields)
			put_literal(out, ", ");
	}
}

static void failure_show(struct printer *printer, struct buffer *out, int number)
{
	const char *name = errno_name(number);

	printer_colour(printer, out, COLOUR_RED);
	put_literal(out, "-1 ");
	if (name)
		buffer_add_string(out, name);
	else
		put_unsigned(out, number);
	put_literal(out, " (");
	buffer_add_string(out, errno_text(number));
	buffer_add_char(out, ')');
	printer_colour(printer, out, COLOUR_OFF);
}

/* 0x8002 (RDWR|LARGEFILE) */
static void named_result_show(struct printer *printer, struct buffer *out,
			      const struct value *result)
{
	struct value number = value_bare(*result), name;

	show_value(printer, out, &number);
	if (!value_find_name(result, &name))
		return;
	put_literal(out, " (");
	show_value(printer, out, &name);
	buffer_add_char(out, ')');
}

void show_result(struct printer *printer, struct buffer *out, const struct view *view)
{
	struct value result = printer_field(printer, view, view->result);
	int number = result_errno(result);

	put_literal(out, " = ");
	if (result.state == VALUE_ABSENT)
		buffer_add_char(out, '?');
	else if (number)
		failure_show(printer, out, number);
	else if (result.shape->keeps_number && result.state == VALUE_WHOLE)
		named_result_show(printer, out, &result);
	else
		show_field(printer, out, view, view->result);
}

void show_message(struct printer *printer, struct buffer *out, const struct view *view)
{
	if (!view->is_call)
		return show_steps(printer, out, view);
	escape_name(out, view->schema->name);
	buffer_add_char(out, '(');
	show_steps(printer, out, view);
	buffer_add_char(out, ')');
	if (view->schema->kind == EVENT_CALL_BLOCKED)
		put_literal(out, " ...");
	else if (view->schema->kind != EVENT_CALL_ENTRY)
		show_result(printer, out, view);
}
