/* Reads the fields of a record. Nothing here reads outside the record, whatever it holds. */
#pragma once

#include <string.h>

#include "event/schema.h"

struct value {
	const struct shape *shape;
	enum value_state state;
	uint64_t bits;	     /* a scalar, widened; or the address that faulted */
	const uint8_t *data; /* anything else; a string is trimmed at its NUL */
	uint32_t size;
};

static inline enum value_state record_state(const struct record *record, uint32_t index)
{
	return (record->fault >> index & 1) | (record->cut >> index & 1) << 1;
}

static inline void record_set(struct record *record, uint32_t index, uint64_t slot,
			      enum value_state state)
{
	record->slots[index] = slot;
	record->fault = (record->fault & ~BIT(index)) | (uint64_t)(state & 1) << index;
	record->cut = (record->cut & ~BIT(index)) | (uint64_t)(state >> 1) << index;
}

/* A process's or thread's id, made unique among merged recordings. Bit 32 is left free. */
static inline uint64_t record_key(const struct record *record, uint32_t id)
{
	return (uint64_t)(record->flags & RECORD_ORIGIN_MASK) << 32 | id;
}

static inline bool value_has_data(struct value value)
{
	return value.state == VALUE_WHOLE || value.state == VALUE_CUT;
}

/* Inline, since every sink calls it for every field. */
static inline struct value record_field(const struct schema *schema, const struct record *record,
					uint32_t index)
{
	struct value value = { .shape = schema->fields[index].shape, .state = VALUE_ABSENT };

	if (unlikely(sizeof(*record) + (index + 1) * sizeof(*record->slots) > record->size))
		return value;
	uint64_t slot = record->slots[index];

	value.state = record_state(record, index);
	if (shape_is_scalar(value.shape) || !value_has_data(value)) {
		value.bits = slot;
	} else if (unlikely((uint64_t)SLOT_OFFSET(slot) + SLOT_SIZE(slot) > record->size)) {
		value.state = VALUE_FAULT;
	} else {
		value.data = (const uint8_t *)record + SLOT_OFFSET(slot);
		value.size = SLOT_SIZE(slot);
		if (value.shape->kind == SHAPE_STRING)
			value.size = strnlen((const char *)value.data, value.size);
	}
	return value;
}

/* The errno of a call that failed, or 0. The kernel keeps the last 4095 values for them. */
static inline int result_errno(struct value result)
{
	return result.state == VALUE_WHOLE && result.bits >= (uint64_t)-4095 ? (int)-result.bits
									     : 0;
}

/* The number in a SHAPE_FLOAT. */
double value_double(struct value value);

/* The number in a SHAPE_INT or a SHOW_WIDE. */
static inline __int128 value_integer(struct value value)
{
	__int128 wide = 0;

	if (value.shape->kind == SHAPE_INT)
		return value.shape->is_signed ? (__int128)(int64_t)value.bits : value.bits;
	if (value.size == sizeof(wide))
		memcpy(&wide, value.data, sizeof(wide));
	return wide;
}

/* The index of the first field with this name or role, or -1. */
int schema_find(const struct schema *schema, const char *name);
int schema_find_role(const struct schema *schema, enum role role);

/* The field that tells how long a call or function took, or -1. A return has it as "$latency". */
int schema_find_duration(const struct schema *schema);

/* A part of a SHOW_TREE. */
struct tree_part {
	const char *name;
	struct value value;
	enum detail detail;
	const struct tree_part *next;
};

/* Walks the parts of an array, struct, list or group. Start as `{ .whole = value }`. */
struct parts {
	struct value whole;
	uint32_t index, offset;
	enum detail detail;		/* of the latest part */
	const struct tree_part *latest; /* of a SHOW_TREE */
};

/* `name` becomes the member's name, or NULL for an element. */
bool parts_next(struct parts *parts, struct value *part, const char **name);

/* The member of this name, which is absent if there is none. */
struct value value_member(struct value whole, const char *name);

/* The member of a group that is present, and its name; or a fault if there is none. */
struct value value_chosen(struct value group, const char **name);

/* Makes records in user space, in memory that it keeps for the next. A zeroed builder is ready. */
struct builder {
	struct record *record; /* NULL until the first start; free() it at the end */
};

/* Takes the header of `like`, or zeros if that is NULL. Every field starts absent. */
void builder_start(struct builder *builder, const struct schema *schema, const struct record *like);

/* Data past RECORD_SIZE_MAX is left out, and the field marked as cut. */
void builder_set(struct builder *builder, uint32_t index, struct value value);
void builder_set_int(struct builder *builder, uint32_t index, uint64_t bits);
void builder_set_data(struct builder *builder, uint32_t index, const void *data, size_t size);
