/* Values as JSON. */
#include "output/json_value.h"

#include <math.h>

#include "event/histogram.h"
#include "linux/constants.h"
#include "output/put.h"
#include "output/refine.h"
#include "output/sockaddr.h"

static inline enum form integer_form(const struct value *value)
{
	switch (value->shape->show) {
	case SHOW_HEX:
	case SHOW_POINTER:
		return FORM_HEX;
	case SHOW_KERNEL_SYMBOL:
	case SHOW_USER_SYMBOL:
		return value->bits ? FORM_TEXT : FORM_HEX;
	case SHOW_BOOL:
		return value->bits > 1 ? FORM_INTEGER : FORM_BOOL;
	case SHOW_ENUM:
	case SHOW_ERROR_NUMBER:
		return names_find(value->shape, value->bits) ? FORM_TEXT : FORM_INTEGER;
	case SHOW_OCTAL:
	case SHOW_FILE_MODE:
	case SHOW_DEVICE:
	case SHOW_FLAGS:
	case SHOW_WAIT_STATUS:
		return FORM_TEXT;
	default:
		return FORM_INTEGER;
	}
}

enum form value_form(const struct value *value)
{
	const struct shape *shape = value->shape;

	if (!value_has_data(*value))
		return FORM_NULL;
	if (value_needs_refining(value))
		return FORM_REFINED;
	if (shape->kind == SHAPE_INT && shape->keeps_number)
		return FORM_BARE;
	if (shape->kind == SHAPE_INT)
		return integer_form(value);
	if (shape->kind == SHAPE_FLOAT)
		return FORM_FLOAT;
	if (shape->show == SHOW_WIDE || shape->show == SHOW_WIDE_UNSIGNED)
		return FORM_WIDE;
	if (shape->show == SHOW_SOCKADDR)
		return FORM_SOCKADDR;
	if (shape->show == SHOW_SIGSET || shape->show == SHOW_HARDWARE_ADDRESS ||
	    (shape->show == SHOW_IP && (value->size == 4 || value->size == 16)))
		return FORM_TEXT;
	if (shape->kind == SHAPE_STRING || shape->kind == SHAPE_BYTES)
		return FORM_STRING;
	if (shape_is_stack(shape))
		return FORM_STACK;
	if (shape->show == SHOW_HISTOGRAM)
		return FORM_HISTOGRAM;
	return shape->kind == SHAPE_ARRAY || shape->kind == SHAPE_LIST ? FORM_ARRAY : FORM_OBJECT;
}

bool value_is_cut(const struct value *value)
{
	if (value->state != VALUE_WHOLE || value->shape->kind < SHAPE_LIST)
		return value->state == VALUE_CUT;

	struct parts parts = { .whole = *value };
	struct value part;
	const char *name;

	while (parts_next(&parts, &part, &name))
		if (value_is_cut(&part))
			return true;
	return false;
}

/* Ends a list whose items each ended with a comma. */
static void list_close(struct buffer *out, char bracket)
{
	out->size -= out->bytes[out->size - 1] == ',';
	buffer_add_char(out, bracket);
}

static void text_write(struct printer *printer, struct buffer *out, const struct value *value)
{
	printer->scratch.size = 0;
	show_value(printer, &printer->scratch, value);
	json_text(printer, out, printer->scratch.bytes, printer->scratch.size);
}

/* Follows a number that has a name with a comma and the member "KEY_name". */
static void name_write(struct printer *printer, struct buffer *out, const char *key,
		       const struct value *value)
{
	struct value named;

	if (!value_find_name(value, &named))
		return;
	buffer_add_char(out, ',');
	escape_json_name(out, key);
	out->size--;
	put_literal(out, NAME_SUFFIX "\":");
	text_write(printer, out, &named);
}

static void parts_write(struct printer *printer, struct buffer *out, const struct value *value,
			bool object)
{
	struct parts parts = { .whole = *value };
	struct value part;
	const char *name;

	buffer_add_char(out, object ? '{' : '[');
	while (parts_next(&parts, &part, &name)) {
		if (part.state == VALUE_ABSENT)
			continue;
		if (object && name && *name) {
			escape_json_name(out, name);
			buffer_add_char(out, ':');
		} else if (object) {
			/* An anonymous member goes by its position. */
			buffer_add_char(out, '"');
			put_unsigned(out, parts.index - 1);
			put_literal(out, "\":");
		}
		json_value(printer, out, &part);
		if (object && name && unlikely(shape_keeps_number(part.shape)))
			name_write(printer, out, name, &part);
		buffer_add_char(out, ',');
	}
	list_close(out, object ? '}' : ']');
}

static void stack_write(struct printer *printer, struct buffer *out, const struct value *stack)
{
	struct frames frames = printer_frames(printer, *stack);
	struct frame frame;

	buffer_add_char(out, '[');
	while (frames_next(&frames, &frame)) {
		put_literal(out, "{\"addr\":\"");
		put_hex(out, frames.address);
		buffer_add_char(out, '"');
		if (frame.symbol) {
			put_literal(out, ",\"symbol\":");
			json_name(printer, out, frame.symbol);
		}
		if (frame.symbol || frame.offset) {
			put_literal(out, ",\"offset\":");
			put_unsigned(out, frame.offset);
		}
		if (frame.module) {
			put_literal(out, ",\"module\":");
			json_name(printer, out, frame.module);
		}
		if (frame.file) {
			put_literal(out, ",\"file\":");
			json_name(printer, out, frame.file);
		}
		if (frame.line) {
			put_literal(out, ",\"line\":");
			put_unsigned(out, frame.line);
		}
		if (frame.is_inlined)
			put_literal(out, ",\"inlined\":true");
		put_literal(out, "},");
	}
	list_close(out, ']');
}

static void histogram_write(struct buffer *out, const struct value *value)
{
	buffer_add_char(out, '[');
	for (uint32_t i = 0; i < histogram_size(value); i++) {
		struct bucket bucket = histogram_bucket(value, i);

		if (!bucket.count)
			continue;
		put_literal(out, "{\"min\":");
		put_wide(out, bucket.min);
		put_literal(out, ",\"max\":");
		put_wide(out, bucket.max);
		put_literal(out, ",\"count\":");
		put_unsigned(out, bucket.count);
		put_literal(out, "},");
	}
	list_close(out, ']');
}

static void refined_write(struct printer *printer, struct buffer *out, const struct value *value)
{
	AUTO_ARENA struct arena arena = {};
	struct value refined = value_refine(*value, &arena);

	json_value(printer, out, &refined);
}

static void form_write(struct printer *printer, struct buffer *out, const struct value *value)
{
	const struct shape *shape = value->shape;
	struct sockaddr_parts parts;
	struct value group;

	switch (value_form(value)) {
	case FORM_NULL:
		return put_literal(out, "null");
	case FORM_INTEGER:
		return put_integer(out, value->bits, shape->is_signed);
	case FORM_WIDE:
		if (value->shape->show == SHOW_WIDE_UNSIGNED)
			return put_wide_unsigned(out, value_integer(*value));
		return put_wide(out, value_integer(*value));
	case FORM_BOOL:
		return buffer_add_string(out, value->bits ? "true" : "false");
	case FORM_FLOAT:
		/* JSON has no number for NaN or infinity. */
		return (isfinite(value_double(*value)) ? show_value : text_write)(printer, out,
										  value);
	case FORM_HEX:
		buffer_add_char(out, '"');
		put_hex(out, value->bits & shape_mask(shape));
		return buffer_add_char(out, '"');
	case FORM_STRING:
		return json_text(printer, out, value->data, value->size);
	case FORM_TEXT:
		return text_write(printer, out, value);
	case FORM_REFINED:
		return refined_write(printer, out, value);
	case FORM_BARE:
		group = value_bare(*value);
		return form_write(printer, out, &group);
	case FORM_SOCKADDR:
		group = sockaddr_decode(*value, &parts);
		return parts_write(printer, out, &group, true);
	case FORM_STACK:
		return stack_write(printer, out, value);
	case FORM_HISTOGRAM:
		return histogram_write(out, value);
	case FORM_ARRAY:
		return parts_write(printer, out, value, false);
	case FORM_OBJECT:
		return parts_write(printer, out, value, true);
	}
}

void json_value(struct printer *printer, struct buffer *out, const struct value *value)
{
	const struct shape *shape = value->shape;

	if (!value_has_data(*value) || shape->kind != SHAPE_INT ||
	    (shape->show != SHOW_ENUM && shape->show != SHOW_FLAGS) || unlikely(printer->exact))
		return form_write(printer, out, value);

	struct memo *memo = memo_find(printer->json_memos, shape, value->bits);
	size_t start = out->size;
	uint32_t strays = printer->strays;

	if (memo_put(memo, out, shape, value->bits))
		return;
	form_write(printer, out, value);
	if (printer->strays == strays)
		memo_keep(memo, out, start, shape, value->bits);
}

uint64_t json_members(struct printer *printer, struct buffer *out, const struct view *view,
		      uint64_t fields)
{
	uint64_t cut = 0;

	for (fields &= view->distinct & ~record_absent(printer->record); fields;) {
		int index = fields_take(&fields);
		struct value value = record_field(view->schema, printer->record, index);

		put_snippet(out, view->keys[index]);
		json_value(printer, out, &value);
		if (unlikely(shape_keeps_number(value.shape)))
			name_write(printer, out, view->schema->fields[index].name, &value);
		if (!shape_is_scalar(value.shape) && value_is_cut(&value))
			cut |= BIT(index);
	}
	return cut;
}

void json_cut(struct buffer *out, const struct view *view, uint64_t fields)
{
	if (likely(!fields))
		return;
	put_literal(out, ",\"cut\":[");
	while (fields) {
		escape_json_name(out, view->schema->fields[fields_take(&fields)].name);
		buffer_add_char(out, ',');
	}
	list_close(out, ']');
}

static inline uint64_t object_write(struct printer *printer, struct buffer *out,
				    const struct view *view, const char *key, uint64_t fields)
{
	buffer_add_string(out, key);
	size_t start = out->size;
	uint64_t cut = json_members(printer, out, view, fields);

	json_enclose(out, start);
	return cut;
}

static void outcome_write(struct printer *printer, struct buffer *out, const struct view *view)
{
	struct value result = printer_field(printer, view, view->result);
	struct value duration = printer_field(printer, view, view->duration);

	if (result.state == VALUE_WHOLE) {
		int number = result_errno(result);
		const char *name = number ? errno_name(number) : NULL;

		put_literal(out, ",\"ret\":");
		if (!number && result.shape->show == SHOW_POINTER)
			json_value(printer, out, &result);
		else
			put_integer(out, result.bits, number || result.shape->is_signed);
		if (unlikely(result.shape->keeps_number) && !number)
			name_write(printer, out, "ret", &result);
		if (name) {
			put_literal(out, ",\"error\":");
			escape_json_name(out, name);
		}
	} else if (result.state == VALUE_FAULT) {
		put_literal(out, ",\"ret\":null");
	}
	if (duration.state == VALUE_WHOLE) {
		put_literal(out, ",\"duration_ns\":");
		put_unsigned(out, duration.bits);
	}
}

uint64_t json_contexts(struct printer *printer, struct buffer *out, const struct view *view)
{
	if (!(view->contexts & ~record_absent(printer->record)))
		return 0;
	return object_write(printer, out, view, ",\"context\":", view->contexts);
}

void json_may_be(struct printer *printer, struct buffer *out, const char *names)
{
	put_literal(out, ",\"may_be\":[");
	for (size_t length; *names; names += length + !!names[length]) {
		length = strcspn(names, MAY_BE_SEPARATOR);
		json_text(printer, out, names, length);
		buffer_add_char(out, ',');
	}
	list_close(out, ']');
}

void json_message(struct printer *printer, struct buffer *out, const struct view *view)
{
	printer->scratch.size = 0;
	show_steps(printer, &printer->scratch, view);
	put_literal(out, ",\"message\":");
	json_text(printer, out, printer->scratch.bytes, printer->scratch.size);
}

void json_event_members(struct printer *printer, struct buffer *out, const struct view *view,
			bool nest_fields)
{
	uint64_t cut = 0;

	if (view->schema->format)
		json_message(printer, out, view);
	if (!nest_fields)
		cut = json_members(printer, out, view, view->values);
	else if (view->values || kind_is_call(view->schema->kind))
		cut = object_write(printer, out, view, ",\"fields\":", view->values);
	outcome_write(printer, out, view);
	if (view->paths & ~printer->record->fault)
		cut |= object_write(printer, out, view,
				    ",\"paths\":", view->paths & ~printer->record->fault);
	cut |= json_contexts(printer, out, view);
	if (view->why & ~record_absent(printer->record))
		cut |= object_write(printer, out, view, ",\"why\":", view->why);
	if (view->stacks)
		cut |= json_members(printer, out, view, view->stacks);
	json_cut(out, view, cut);
}
