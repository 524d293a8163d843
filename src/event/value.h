/* Reads the fields of a record. Nothing here reads outside the record, whatever it holds. */
#pragma once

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

struct value record_field(const struct schema *schema, const struct record *record, uint32_t index);

/* The index of the first field with this name or role, or -1. */
int schema_find(const struct schema *schema, const char *name);
int schema_find_role(const struct schema *schema, enum role role);

/* Walks the parts of an array, struct, list or group. Start as `{ .whole = value }`. */
struct parts {
	struct value whole;
	uint32_t index, offset;
};

/* `name` becomes the member's name, or NULL for an element. */
bool parts_next(struct parts *parts, struct value *part, const char **name);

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
