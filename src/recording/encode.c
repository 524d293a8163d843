/* Writes the fields of a record as those of a CTF event. */
#include "recording/codec.h"
#include "recording/lttng.h"

/* The reader takes a blank for a value until it reaches the masks, unless an oddity tells it. */
#define BLANK_READ_MAX 256

/* Stores all eight bytes and keeps `size`, which is cheaper than a copy of varying length. */
static inline void put_number(struct buffer *out, uint64_t number, size_t size)
{
	memcpy(buffer_reserve(out, sizeof(number)), &number, sizeof(number));
	out->size += size;
}

static inline void put_string(struct buffer *out, const void *text, size_t size)
{
	char *room = buffer_reserve(out, size + 1);

	memcpy(room, text, size);
	room[size] = '\0';
	out->size += size + 1;
}

static inline void count_string(struct encoder *encoder, bool is_empty)
{
	encoder->string_place++;
	if (is_empty)
		encoder->empties = (encoder->empties + encoder->string_place) * 0x9e3779b1U | 1;
}

static bool shape_has_string(const struct shape *shape)
{
	for (uint32_t i = 0; i < shape->member_count; i++)
		if (shape_has_string(shape->members[i].shape))
			return true;
	return shape->kind == SHAPE_STRING || (shape->element && shape_has_string(shape->element));
}

static void put_blank(struct encoder *encoder, const struct shape *shape)
{
	buffer_fill(&encoder->body, 0, shape_blank_size(shape));
	if (shape_has_string(shape))
		count_string(encoder, true);
}

static uint64_t bit_field(const uint8_t *data, const struct member *member)
{
	uint32_t shift = member->bit_offset % 8;
	unsigned __int128 window = 0;

	memcpy(&window, data, (shift + member->bit_size + 7) / 8);
	return bits_extend(window >> shift, member->bit_size, member->shape->is_signed);
}

static void put_fixed(struct encoder *encoder, const struct shape *shape, const uint8_t *data,
		      uint32_t size)
{
	struct buffer *out = &encoder->body;

	if (shape->kind == SHAPE_ARRAY) {
		size_t count = array_length(shape, size), step = shape->element->size;

		if (shape_is_scalar(shape->element))
			buffer_add(out, data, count * step);
		else
			for (size_t i = 0; i < count; i++)
				put_fixed(encoder, shape->element, data + i * step, step);
	} else if (shape->kind == SHAPE_STRUCT) {
		for (uint32_t i = 0; i < shape->member_count; i++) {
			const struct member *member = &shape->members[i];
			const uint8_t *start = data + member->bit_offset / 8;

			if (!member_is_recorded(shape, member))
				continue;
			if (member->bit_size)
				put_number(out, bit_field(start, member), member->shape->size);
			else
				put_fixed(encoder, member->shape, start, member->shape->size);
		}
	} else {
		buffer_add(out, data, size);
		if (shape->kind == SHAPE_STRING)
			count_string(encoder, !*data);
	}
}

static enum value_state put_value(struct encoder *encoder, struct value value, bool has_masks);

/* Returns how many items there are, and clears `complete` if one of them was not read whole. */
static uint32_t put_items(struct encoder *encoder, struct value value, bool *complete)
{
	struct parts parts = { .whole = value };
	struct value part;
	const char *name;

	while (parts_next(&parts, &part, &name)) {
		enum value_state state = put_value(encoder, part, false);

		*complete &= state == VALUE_WHOLE || state == VALUE_ABSENT;
	}
	return parts.index;
}

/* Returns how many bytes or items there were. */
static uint32_t put_data(struct encoder *encoder, struct value value, bool *complete)
{
	const struct shape *shape = value.shape;
	struct buffer *out = &encoder->body;

	if (shape->kind == SHAPE_GROUP) {
		uint32_t count = put_items(encoder, value, complete);

		for (uint32_t i = count; i < shape->member_count; i++)
			put_blank(encoder, shape->members[i].shape);
		return count;
	}
	if (shape_is_sequence(shape)) {
		size_t start = out->size;
		uint16_t count = value.size;

		put_number(out, 0, sizeof(count));
		if (shape->kind == SHAPE_LIST)
			count = put_items(encoder, value, complete);
		else
			put_fixed(encoder, shape, value.data, value.size);
		if (shape->kind == SHAPE_ARRAY)
			count = array_length(shape, value.size);
		memcpy(out->bytes + start, &count, sizeof(count));
		return 0;
	}
	if (value.size < shape->size) {
		encoder->padded.size = 0;
		buffer_add(&encoder->padded, value.data, value.size);
		buffer_fill(&encoder->padded, 0, shape->size - value.size);
		value.data = (const uint8_t *)encoder->padded.bytes;
	}
	put_fixed(encoder, shape, value.data, shape->size);
	return MIN(value.size, shape->size);
}

static void add_oddity(struct encoder *encoder, size_t at, struct oddity oddity)
{
	struct buffer *all = &encoder->oddities;

	buffer_reserve(all, sizeof(oddity));
	memmove(all->bytes + at + sizeof(oddity), all->bytes + at, all->size - at);
	memcpy(all->bytes + at, &oddity, sizeof(oddity));
	all->size += sizeof(oddity);
}

static void nested_list_cut(struct value *list)
{
	uint32_t limit = nested_list_limit(list->shape);
	struct parts parts = { .whole = *list };
	struct value part;
	const char *name;

	for (uint32_t size = 0; limit && parts_next(&parts, &part, &name); size = parts.offset) {
		if (parts.index > limit) {
			list->size = size;
			list->state = VALUE_CUT;
			return;
		}
	}
}

/* Returns the state for the masks, where a value counts as cut if one of its items is missing. */
static enum value_state put_value(struct encoder *encoder, struct value value, bool has_masks)
{
	const struct shape *shape = value.shape;

	if (shape->kind == SHAPE_LIST && value_has_data(value))
		nested_list_cut(&value);

	struct oddity oddity = { .ordinal = encoder->ordinal++, .state = value.state };
	size_t place = encoder->oddities.size;
	bool complete = true, is_odd = false;

	if (!value_has_data(value)) {
		put_blank(encoder, shape);
		oddity.number = value.state == VALUE_FAULT ? value.bits : 0;
		is_odd =
			oddity.number || shape->kind == SHAPE_GROUP || shape->size > BLANK_READ_MAX;
	} else if (shape_is_scalar(shape)) {
		put_number(&encoder->body, value.bits, shape->size);
	} else if (shape->kind == SHAPE_STRING) {
		put_string(&encoder->body, value.data, value.size);
		count_string(encoder, !value.size);
	} else {
		oddity.number = put_data(encoder, value, &complete);
		is_odd = !shape_is_sequence(shape) &&
			 oddity.number !=
				 (shape->kind == SHAPE_GROUP ? shape->member_count : shape->size);
	}

	enum value_state shown = complete ? value.state : VALUE_CUT;

	if (is_odd || value.state != (has_masks ? shown : VALUE_WHOLE))
		add_oddity(encoder, place, oddity);
	return shown;
}

static inline enum value_state put_field(struct encoder *encoder, const struct event_class *class,
					 const struct column *column, const struct record *record)
{
	struct value value = record_field(class->schema, record, column->field);

	if (value.state == VALUE_WHOLE && shape_is_scalar(value.shape)) {
		put_number(&encoder->body, value.bits + column->addend, column->shape->size);
		encoder->ordinal++;
		return VALUE_WHOLE;
	}
	encoder->string_place = (uint32_t)column->field << 16;
	if (value.state == VALUE_CUT)
		value.bits += column->addend;
	return put_value(encoder, value, class->mask_size);
}

static enum value_state put_rwbs(struct buffer *out, struct value letters)
{
	put_number(out,
		   value_has_data(letters) ? lttng_rwbs((const char *)letters.data, letters.size)
					   : 0,
		   shape_s32.size);
	return letters.state;
}

void event_encode(struct encoder *encoder, const struct event_class *class,
		  const struct record *record, const char *hostname)
{
	const struct column *end = class->columns + class->column_count;
	struct buffer *out = &encoder->body;
	uint64_t fault = 0, cut = 0;

	out->size = encoder->oddities.size = encoder->ordinal = encoder->empties = 0;
	for (const struct column *column = class->columns; column < end; column++) {
		uint64_t state = VALUE_WHOLE;

		switch (column->source) {
		case COLUMN_FIELD:
			state = put_field(encoder, class, column, record);
			break;
		case COLUMN_PID:
			put_number(out, record->pid, shape_s32.size);
			break;
		case COLUMN_TID:
			put_number(out, record->tid, shape_s32.size);
			break;
		case COLUMN_ABSENT:
			put_number(out, 0, shape_s32.size);
			state = VALUE_ABSENT;
			break;
		case COLUMN_RWBS:
			state = put_rwbs(out, record_field(class->schema, record, column->field));
			break;
		case COLUMN_COMM:
			put_string(out, record->comm, strnlen(record->comm, COMM_SIZE));
			encoder->string_place = UINT16_MAX / 2;
			count_string(encoder, !*record->comm);
			break;
		case COLUMN_HOST:
			put_string(out, hostname, strlen(hostname));
			break;
		}
		if (state != VALUE_WHOLE) {
			fault |= (state & 1) << column->bit;
			cut |= (state >> 1) << column->bit;
		}
	}
	put_number(out, fault, class->mask_size);
	put_number(out, cut, class->mask_size);
}

void encoder_free(struct encoder *encoder)
{
	buffer_free(&encoder->body);
	buffer_free(&encoder->oddities);
	buffer_free(&encoder->padded);
}
