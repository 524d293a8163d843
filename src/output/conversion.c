/* Prints a field under one conversion of a format, as printf would. */
#include "output/escape.h"
#include "output/printer.h"

void conversion_pad(struct buffer *out, size_t start, const struct directive *directive)
{
	size_t size = out->size - start;

	if (directive->width > 0 && size < (size_t)directive->width)
		put_insert(out, directive->left ? out->size : start, ' ', directive->width - size);
}

/* How many bytes a conversion takes. A value is promoted as for printf, and never cut. */
static unsigned integer_size(const struct field *field, const struct directive *directive)
{
	if (directive->conversion == 'p')
		return 8;
	return MIN(MAX(field->shape->size, directive->length ?: 4U), 8);
}

void conversion_integer(struct buffer *out, const struct directive *directive, uint64_t bits,
			unsigned size)
{
	char letter = directive->conversion;
	bool is_signed = letter == 'd' || letter == 'i';
	bool hex = letter == 'x' || letter == 'X' || letter == 'p';
	size_t start = out->size;

	bits = bits_extend(bits, size * 8, is_signed);
	if (letter == 'p' && !bits)
		return put_literal(out, "(nil)");
	if (is_signed && (int64_t)bits < 0) {
		buffer_add_char(out, '-');
		bits = -bits;
	} else if ((directive->plus || directive->space) && (is_signed || letter == 'p')) {
		buffer_add_char(out, directive->plus ? '+' : ' ');
	}
	if (hex && bits && (directive->alternate || letter == 'p'))
		buffer_add(out, letter == 'X' ? "0X" : "0x", 2);

	size_t digits = out->size;

	if (bits || directive->precision) {
		if (hex || letter == 'o')
			put_radix(out, bits, hex ? 4 : 3, letter == 'X');
		else
			put_unsigned(out, bits);
	}

	int count = (int)(out->size - digits), zeros = directive->precision - count;

	if (directive->precision < 0 && directive->zero && !directive->left)
		zeros = directive->width - (int)(out->size - start);
	if (letter == 'o' && directive->alternate && (bits || !count))
		zeros = MAX(zeros, 1);
	if (zeros > 0)
		put_insert(out, digits, '0', zeros);
}

static void float_convert(struct buffer *out, const struct directive *directive, double number)
{
	char format[16] = "%", *at = format + 1;
	const bool flags[] = { directive->left, directive->zero, directive->plus, directive->space,
			       directive->alternate };

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (flags[i])
			*at++ = "-0+ #"[i];
	*stpcpy(at, "*.*") = directive->conversion;

	/* DBL_MAX has 309 digits before the point. */
	size_t room = 320 + (size_t)MAX(directive->width, 0) + MAX(directive->precision, 0);

	at = buffer_reserve(out, room);
	out->size +=
		snprintf(at, room, format, MAX(directive->width, 0), directive->precision, number);
}

static void bytes_add(const struct printer *printer, struct buffer *out, const void *bytes,
		      size_t size)
{
	if (printer->raw)
		buffer_add(out, bytes, size);
	else
		escape_bare(out, bytes, size);
}

static bool string_convert(struct printer *printer, struct buffer *out,
			   const struct directive *directive, const struct value *value)
{
	if (directive->conversion != 's' || value->shape->show != SHOW_PLAIN ||
	    (value->shape->kind != SHAPE_STRING && value->shape->kind != SHAPE_BYTES))
		return false;

	uint32_t limit = directive->precision < 0 ? UINT32_MAX : (uint32_t)directive->precision;

	bytes_add(printer, out, value->data, MIN(value->size, limit));
	if (value->state == VALUE_CUT && value->size < limit)
		put_literal(out, "...");
	return true;
}

static bool scalar_convert(struct printer *printer, struct buffer *out,
			   const struct directive *directive, const struct field *field,
			   const struct value *value)
{
	bool is_float = value->shape->kind == SHAPE_FLOAT;
	uint64_t bits = value->bits;
	uint8_t byte = bits;

	switch (directive->conversion | (directive->conversion <= 'G' ? 'a' - 'A' : 0)) {
	case 's':
	case 'v':
		return false;
	case 'e':
	case 'f':
	case 'g':
		float_convert(out, directive,
			      is_float			? value_double(*value)
			      : value->shape->is_signed ? (double)(int64_t)bits
							: (double)bits);
		return true;
	default:
		break;
	}
	if (is_float)
		return false;
	if (directive->conversion == 'c')
		bytes_add(printer, out, &byte, 1);
	else if (directive->conversion == 'K' || directive->conversion == 'U')
		show_frame(printer, out, bits, directive->conversion == 'U', false,
			   directive->conversion == 'U', NULL);
	else
		conversion_integer(out, directive, bits, integer_size(field, directive));
	return true;
}

void show_conversion(struct printer *printer, struct buffer *out, const struct view *view,
		     const struct step *step)
{
	const struct directive *directive = step->directive;
	struct value value = record_field(view->schema, printer->record, step->field);
	size_t start = out->size;
	bool converted = false;

	if (value_has_data(value) && shape_is_scalar(value.shape))
		converted = scalar_convert(printer, out, directive,
					   &view->schema->fields[step->field], &value);
	else if (value_has_data(value))
		converted = string_convert(printer, out, directive, &value);
	if (!converted)
		show_field(printer, out, view, step->field);
	conversion_pad(out, start, directive);
}

void show_field_bare(struct printer *printer, struct buffer *out, const struct view *view,
		     int index)
{
	const struct directive string = { .conversion = 's', .width = -1, .precision = -1 };

	show_conversion(printer, out, view, &(struct step){ .field = index, .directive = &string });
}
