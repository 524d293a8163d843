/* Reads the fields of a CTF event back into a record. The bytes may be anything. */
#include "recording/codec.h"

struct decoder {
	struct input *in;
	struct input oddities;
	uint32_t ordinal;
	uint8_t *out; /* the record */
	uint32_t size;
};

/* Room at the end of the record; NULL if it would be too large. */
static uint8_t *claim(struct decoder *decoder, uint64_t size)
{
	if (unlikely(size > RECORD_SIZE_MAX - decoder->size)) {
		decoder->in->failed = true;
		return NULL;
	}
	decoder->size += size;
	return decoder->out + decoder->size - size;
}

static void append(struct decoder *decoder, const void *bytes, size_t size)
{
	uint8_t *room = bytes ? claim(decoder, size) : NULL;

	if (room)
		memcpy(room, bytes, size);
}

static void bit_field_store(uint8_t *data, const struct member *member, uint64_t bits)
{
	uint32_t shift = member->bit_offset % 8, size = (shift + member->bit_size + 7) / 8;
	unsigned __int128 window = 0;

	memcpy(&window, data, size);
	window |= (unsigned __int128)bits_extend(bits, member->bit_size, false) << shift;
	memcpy(data, &window, size);
}

/* Into zeros, or into the same bits that another member of a union has left. */
static void get_fixed(struct input *in, const struct shape *shape, uint8_t *data, uint32_t size)
{
	if (shape->kind == SHAPE_ARRAY) {
		size_t count = array_length(shape, size), step = shape->element->size;

		for (size_t i = 0; i < count && !in->failed; i++)
			get_fixed(in, shape->element, data + i * step, step);
	} else if (shape->kind == SHAPE_STRUCT) {
		for (uint32_t i = 0; i < shape->member_count && !in->failed; i++) {
			const struct member *member = &shape->members[i];
			uint8_t *start = data + member->bit_offset / 8;

			if (!member_is_recorded(shape, member))
				continue;
			if (member->bit_size)
				bit_field_store(start, member,
						input_number(in, member->shape->size));
			else
				get_fixed(in, member->shape, start, member->shape->size);
		}
	} else {
		const uint8_t *bytes = input_take(in, size);

		if (bytes)
			memcpy(data, bytes, size);
	}
}

/* Counts the next value, and takes its oddity if it has one. */
static inline bool next_oddity(struct decoder *decoder, struct oddity *oddity)
{
	uint32_t ordinal = decoder->ordinal++;
	struct input rest = decoder->oddities;
	const uint8_t *bytes = input_take(&rest, sizeof(*oddity));

	if (!bytes || memcmp(bytes, &ordinal, sizeof(ordinal)) != 0)
		return false;
	memcpy(oddity, bytes, sizeof(*oddity));
	oddity->state &= VALUE_ABSENT;
	decoder->oddities = rest;
	return true;
}

static bool state_has_data(enum value_state state)
{
	return state == VALUE_WHOLE || state == VALUE_CUT;
}

static void get_item(struct decoder *decoder, const struct shape *shape);

/* Appends a value to the record. `extent` is the number of its oddity, or UINT64_MAX. */
static void get_data(struct decoder *decoder, const struct shape *shape, uint64_t extent)
{
	struct input *in = decoder->in;
	size_t size = shape_is_sequence(shape) ? input_number(in, sizeof(uint16_t)) : shape->size;

	if (shape->kind == SHAPE_STRING) {
		const uint8_t *text = input_string(in, &size);

		append(decoder, text, size);
	} else if (shape->kind == SHAPE_LIST) {
		for (size_t i = 0; i < size && !in->failed; i++)
			get_item(decoder, shape->element);
	} else if (shape->kind == SHAPE_GROUP) {
		for (uint32_t i = 0; i < shape->member_count && !in->failed; i++)
			if (i < extent)
				get_item(decoder, shape->members[i].shape);
			else
				input_take(in, shape_blank_size(shape->members[i].shape));
	} else {
		if (shape->kind == SHAPE_ARRAY && !shape->size)
			size *= shape->element->size;

		uint8_t *room = claim(decoder, size);

		if (!room)
			return;
		memset(room, 0, size);
		get_fixed(in, shape, room, size);
		if (shape->size && !shape_is_scalar(shape) && extent < size)
			decoder->size -= size - extent;
	}
}

static void get_item(struct decoder *decoder, const struct shape *shape)
{
	struct oddity oddity = { .state = VALUE_WHOLE, .number = UINT64_MAX };
	uint8_t *head = claim(decoder, sizeof(struct item));
	uint32_t start = decoder->size;

	if (!head)
		return;
	next_oddity(decoder, &oddity);

	uint64_t number = oddity.number;

	if (state_has_data(oddity.state)) {
		get_data(decoder, shape, number);
	} else {
		input_take(decoder->in, shape_blank_size(shape));
		append(decoder, &number, number ? sizeof(number) : 0);
	}
	struct item item = { .size = decoder->size - start, .state = oddity.state };

	memcpy(head, &item, sizeof(item));
}

static inline uint64_t get_slot(struct decoder *decoder, const struct column *column,
				uint64_t extent)
{
	const struct shape *shape = column->shape;
	uint32_t start = decoder->size;

	if (shape_is_scalar(shape))
		return bits_extend(input_number(decoder->in, shape->size) - column->addend,
				   shape->size * 8, shape->kind == SHAPE_INT && shape->is_signed);
	get_data(decoder, shape, extent);
	return SLOT(start, decoder->size - start);
}

/* Most columns are plain numbers. Reads a run of them, and returns the column after it. */
static inline const struct column *get_numbers(struct decoder *decoder, const struct column *column,
					       const struct column *end, uint64_t *present)
{
	struct record *record = (struct record *)decoder->out;
	const uint8_t *at = decoder->in->at, *limit = decoder->in->end;

	for (; column < end && shape_is_scalar(column->shape) && limit - at >= 8; column++) {
		const struct shape *shape = column->shape;
		uint64_t bits;

		memcpy(&bits, at, sizeof(bits));
		at += shape->size;
		if (column->source != COLUMN_FIELD)
			continue;
		*present |= BIT(column->field);
		record->slots[column->field] =
			bits_extend(bits - column->addend, shape->size * 8,
				    shape->is_signed && shape->kind == SHAPE_INT);
	}
	decoder->in->at = at;
	return column;
}

/*
 * The masks come last, so a field is first read as if it had a value, which its blank is too. A
 * group's blank alone would read as items, and so always has an oddity.
 */
bool event_decode(const struct event_class *class, struct input *body, struct input oddities,
		  struct record *record)
{
	const struct column *end = class->columns + class->column_count;
	uint32_t count = class->schema->field_count;
	struct decoder decoder = {
		.in = body,
		.oddities = oddities,
		.out = (uint8_t *)record,
		.size = sizeof(*record) + count * sizeof(*record->slots),
	};
	uint64_t present = 0, odd = 0;
	size_t size;

	record->fault = record->cut = 0;
	for (const struct column *column = class->columns; column < end; column++) {
		/* Values are counted only to find their oddities. */
		if (likely(oddities.at == oddities.end))
			column = get_numbers(&decoder, column, end, &present);
		if (column == end)
			break;

		struct oddity oddity = { .state = VALUE_WHOLE, .number = UINT64_MAX };
		uint64_t bit = BIT(column->field);

		if (column->source != COLUMN_FIELD) {
			if (column->shape->kind == SHAPE_STRING)
				input_string(body, &size);
			else
				input_take(body, column->shape->size);
			continue;
		}
		present |= bit;
		if (next_oddity(&decoder, &oddity)) {
			odd |= bit;
			record->fault |= oddity.state & VALUE_FAULT ? bit : 0;
			record->cut |= oddity.state & VALUE_CUT ? bit : 0;
		}
		if (state_has_data(oddity.state)) {
			record->slots[column->field] = get_slot(&decoder, column, oddity.number);
		} else {
			input_take(body, shape_blank_size(column->shape));
			record->slots[column->field] = oddity.number;
		}
	}

	uint64_t fault = class->mask_size ? input_number(body, class->mask_size) : 0;
	uint64_t cut = class->mask_size ? input_number(body, class->mask_size) : 0;

	for (const struct column *column = class->columns; (fault | cut) && column < end;
	     column++) {
		if (column->source != COLUMN_FIELD || odd & BIT(column->field))
			continue;
		record->fault |= (fault >> column->bit & 1) << column->field;
		record->cut |= (cut >> column->bit & 1) << column->field;
		if (fault >> column->bit & 1)
			record->slots[column->field] = 0;
	}
	for (uint64_t left = count ? bits_extend(~present, count, false) : 0; left;
	     left &= left - 1) {
		record->slots[__builtin_ctzll(left)] = 0;
		record->fault |= left & -left;
		record->cut |= left & -left;
	}
	record->size = decoder.size;
	return !body->failed;
}
