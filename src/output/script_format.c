/* Prints a script's format as bpftrace does, where a conversion alone decides an integer's size. */
#include "output/script_library.h"
#include "output/script_value.h"

static void value_convert(struct printer *printer, struct buffer *out,
			  const struct directive *directive, struct value value)
{
	switch (directive->conversion) {
	case 'r':
		return script_buffer_show(out, value, directive->style);
	case 'c':
		return script_traced(printer, out, &(uint8_t){ value.bits }, 1);
	case 'p':
		return value.bits ? put_hex(out, value.bits) : put_literal(out, "0");
	case 's':
	case 'v':
		if (value.shape->kind == SHAPE_STRING &&
		    value.size >= (uint32_t)directive->precision) {
			value.size = directive->precision;
			value.state = VALUE_WHOLE;
		}
		return script_value_text(printer, out, value);
	default:
		if (unlikely(script_shape_of(value.shape)) &&
		    !script_depth_count(value, &value.bits))
			return script_value_text(printer, out, value);
		return conversion_integer(out, directive, value.bits, directive->length ?: 4);
	}
}

void script_message(struct printer *printer, struct buffer *out, const struct view *view)
{
	for (const struct step *step = view->steps; step < view->steps + view->step_count; step++) {
		/* The user wrote the format, so its colours and other controls stay as they are. */
		buffer_add_string(out, step->directive->text);
		if (step->field == NO_FIELD)
			continue;

		size_t start = out->size;

		value_convert(printer, out, step->directive,
			      record_field(view->schema, printer->record, step->field));
		conversion_pad(out, start, step->directive);
	}
}
