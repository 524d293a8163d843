/* Shows one value of a script as bpftrace does, in text or in JSON. */
#include "output/script_value.h"

#include <ctype.h>

#include "output/escape.h"
#include "output/script_library.h"

/* Text has spaces between the parts of a value, and a key of JSON has none. */
struct notation {
	const char *comma, *equals, *open, *close;
	bool indents_stacks;
};

static const struct notation spaced = { ", ", " = ", "{ ", " }", true };
static const struct notation packed = { ",", "=", "{", "}", false };

static bool is_tuple(const struct shape *shape)
{
	return shape->kind == SHAPE_STRUCT && shape->member_count && shape->members->name &&
	       isdigit((uint8_t)*shape->members->name);
}

static bool has_parts(const struct shape *shape)
{
	return shape->kind == SHAPE_STRUCT || shape->kind == SHAPE_ARRAY;
}

static bool is_number(const struct shape *shape)
{
	return shape->kind == SHAPE_INT || shape->show == SHOW_WIDE;
}

static const char *enumerator_of(struct value value)
{
	return value.shape->show == SHOW_ENUM ? names_find(value.shape, value.bits) : NULL;
}

static void number_write(struct buffer *out, struct value value)
{
	if (value.shape->show == SHOW_BOOL)
		buffer_add_string(out, value.bits ? "true" : "false");
	else
		put_wide(out, value_integer(value));
}

static void value_write(struct printer *printer, struct buffer *out, struct value value,
			const struct notation *notation);

static void parts_write(struct printer *printer, struct buffer *out, struct value whole,
			const struct notation *notation)
{
	struct parts parts = { .whole = whole };
	struct value part;
	const char *name;

	while (parts_next(&parts, &part, &name)) {
		if (parts.index > 1)
			buffer_add_string(out,
					  whole.shape->kind == SHAPE_ARRAY ? "," : notation->comma);
		if (name && !is_tuple(whole.shape)) {
			buffer_add_char(out, '.');
			escape_name(out, name);
			buffer_add_string(out, notation->equals);
		}
		value_write(printer, out, part, notation);
	}
}

static void value_write(struct printer *printer, struct buffer *out, struct value value,
			const struct notation *notation)
{
	const struct shape *shape = value.shape;
	bool is_array = shape->kind == SHAPE_ARRAY;

	if (script_shape_of(shape)) {
		script_kind_show(printer, out, value, notation->indents_stacks);
	} else if (shape->kind == SHAPE_STRING) {
		script_traced(printer, out, value.data, value.size);
	} else if (enumerator_of(value)) {
		escape_name(out, enumerator_of(value));
	} else if (shape->show == SHOW_POINTER) {
		put_hex(out, value.bits);
	} else if (is_number(shape)) {
		number_write(out, value);
	} else if (has_parts(shape)) {
		buffer_add_string(out, is_array ? "[" : is_tuple(shape) ? "(" : notation->open);
		parts_write(printer, out, value, notation);
		buffer_add_string(out, is_array ? "]" : is_tuple(shape) ? ")" : notation->close);
	} else {
		show_value(printer, out, &value);
	}
}

static void key_write(struct printer *printer, struct buffer *out, struct value key,
		      const struct notation *notation)
{
	(is_tuple(key.shape) ? parts_write : value_write)(printer, out, key, notation);
}

void script_value_text(struct printer *printer, struct buffer *out, struct value value)
{
	value_write(printer, out, value, &spaced);
}

void script_key_text(struct printer *printer, struct buffer *out, struct value key)
{
	key_write(printer, out, key, &spaced);
}

void script_key_json(struct printer *printer, struct buffer *out, struct value key)
{
	AUTO_BUFFER struct buffer text = {};

	key_write(printer, &text, key, &packed);
	escape_json(out, buffer_string(&text), text.size);
}

void script_number_json(struct buffer *out, __int128 number)
{
	bool is_exact = (__int128)(double)number == number;

	buffer_fill(out, '"', !is_exact);
	put_wide(out, number);
	buffer_fill(out, '"', !is_exact);
}

static void parts_json(struct printer *printer, struct buffer *out, struct value whole,
		       void (*part_write)(struct printer *, struct buffer *, struct value))
{
	bool is_list = whole.shape->kind == SHAPE_ARRAY || is_tuple(whole.shape);
	struct parts parts = { .whole = whole };
	struct value part;
	const char *name;

	buffer_add_char(out, is_list ? '[' : '{');
	while (parts_next(&parts, &part, &name)) {
		if (parts.index > 1)
			buffer_add_string(out, is_list ? "," : ", ");
		if (!is_list) {
			escape_json_name(out, name ?: "");
			put_literal(out, ": ");
		}
		part_write(printer, out, part);
	}
	buffer_add_char(out, is_list ? ']' : '}');
}

/* What JSON shows as an array or a number, although it is opaque. */
static struct value value_open(struct value value)
{
	struct value depth = { .shape = &shape_u64 };

	if (shape_is_script_kind(value.shape, SCRIPT_DEPTH) &&
	    script_depth_count(value, &depth.bits))
		return depth;
	return shape_is_script_kind(value.shape, SCRIPT_BUFFER) ? script_buffer_bytes(value)
								: value;
}

void script_value_json(struct printer *printer, struct buffer *out, struct value value)
{
	AUTO_BUFFER struct buffer text = {};

	value = value_open(value);
	if (has_parts(value.shape))
		return parts_json(printer, out, value, script_value_json);
	if (value.shape->show == SHOW_BOOL)
		return number_write(out, value);
	if (is_number(value.shape) && !enumerator_of(value))
		return script_number_json(out, value_integer(value));
	script_value_text(printer, &text, value);
	escape_json(out, buffer_string(&text), text.size);
}

void script_value_exact(struct printer *printer, struct buffer *out, struct value value)
{
	AUTO_BUFFER struct buffer text = {};
	bool was_raw = printer->raw;

	value = value_open(value);
	if (has_parts(value.shape))
		return parts_json(printer, out, value, script_value_exact);
	if (is_number(value.shape) && !script_shape_of(value.shape) && !enumerator_of(value))
		return number_write(out, value);
	printer->raw = true;
	value_write(printer, &text, value, &packed);
	printer->raw = was_raw;
	escape_percent(out, buffer_string(&text), text.size);
}
