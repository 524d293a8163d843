/* How the records of a schema become CTF events: which fields, in what order, by what names. */
#pragma once

#include "event/sink.h"
#include "event/value.h"

enum column_source {
	COLUMN_FIELD,
	COLUMN_PID,
	COLUMN_TID,
	COLUMN_ABSENT, /* a field of LTTng's that the source cannot give */
	/* strings */
	COLUMN_COMM,
	COLUMN_HOST,
};

/* One CTF field. */
struct column {
	const char *name;
	enum column_source source;
	const struct shape *shape;
	bool is_context;
	uint8_t field;
	int8_t bit; /* in the masks, or -1 */
	int32_t addend;
};

#define COLUMNS_MAX (RECORD_FIELDS_MAX + 8)

struct event_class {
	uint32_t id, stream_id;
	const char *name;
	const struct schema *schema;
	const struct column *columns; /* contexts first; a field that has none is absent */
	uint32_t column_count;
	uint8_t mask_size; /* of sonde_fault and of sonde_cut; 0 if the event has neither */
	bool is_dump;
	uint32_t twin; /* sets apart classes that are otherwise the same */

	/* The fields that hold an address to be named: by their shape, or by %K and %U. */
	uint64_t named_fields, kernel_fields, user_fields;
};

/*
 * Most records fit the lean class of their schema, which leaves out the rare hidden fields and has
 * masks only if a field is likely to fail. The full class, of the same name, fits any.
 */
struct lean_test {
	uint64_t whole, absent;
};

struct lean_test class_lean_test(const struct schema *schema);

static inline bool class_is_lean(struct lean_test test, const struct record *record)
{
	return !((record->fault | record->cut) & test.whole) &&
	       (record->fault & record->cut & test.absent) == test.absent;
}

/* Leaves the ids, `is_dump` and `twin` to the caller. */
struct event_class class_design(struct arena *arena, const struct schema *schema,
				const char *const *contexts, bool lean);

const struct shape *column_shape(const struct schema *schema, const struct column *column);

/* Fills in `named_fields` and the two after it. */
void class_find_addresses(struct event_class *class);

/* Gives the frame that an address stands for. */
typedef struct frame address_visitor(void *context, uint64_t address, bool user, bool in_stack);

/* Visits the addresses in a record that a sink may ask to have named, always in the same order. */
void class_visit_addresses(const struct event_class *class, const struct record *record,
			   address_visitor *visit, void *context);

/* Whether a shape can be a struct's member or an array's element. Others are not recorded there. */
static inline bool shape_is_fixed(const struct shape *shape)
{
	return shape->kind <= SHAPE_STRUCT && shape->size;
}

/* Whether a field or item of this shape is a count and that many elements. */
static inline bool shape_is_sequence(const struct shape *shape)
{
	return shape->kind == SHAPE_LIST ||
	       ((shape->kind == SHAPE_BYTES || shape->kind == SHAPE_ARRAY) && !shape->size);
}

/*
 * The most items that are recorded of a list whose items hold sequences, or 0 for any other shape.
 * The metadata spells out each length of such a list, and a CTF reader's memory grows with their
 * product where these lists nest. No system call has more vectors or messages captured.
 */
uint32_t nested_list_limit(const struct shape *shape);

bool member_is_recorded(const struct shape *whole, const struct member *member);

/* How many elements of an array `size` bytes hold. */
static inline uint32_t array_length(const struct shape *array, uint32_t size)
{
	return shape_is_fixed(array->element) ? size / array->element->size : 0;
}

/* How many zeros stand for a field or item that has no value. */
uint64_t shape_blank_size(const struct shape *shape);
