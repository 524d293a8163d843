/* How the records of a schema become CTF events: which fields, in what order, by what names. */
#pragma once

#include "event/call.h"
#include "event/sink.h"
#include "event/value.h"

enum column_source {
	COLUMN_FIELD,
	COLUMN_PID,
	COLUMN_TID,
	COLUMN_ABSENT, /* a field of LTTng's that the source cannot give */
	COLUMN_RWBS,   /* the letters in `field`, as LTTng's bits */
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
	bool is_short; /* an integer that takes 16 bits, whatever its field's size */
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

	int token_field;    /* of a call's entry or exit; else -1 */
	bool implies_token; /* it has no column for that; see class_next_token() */
};

/* A schema has classes of one name in several forms. A record takes the last one that it fits. */
enum class_form {
	FORM_FULL, /* fits any */
	/* Without the rare hidden fields; with masks only if a field is likely to fail. */
	FORM_LEAN,
	FORM_BRIEF, /* of a call: with no masks and no token either */
	FORM_SHORT, /* and with integers of 16 bits, except for addresses */
	FORM_COUNT,
};

/* Each mask is of the schema's fields. */
struct form_test {
	uint64_t absent; /* in every form but the full one */
	uint64_t whole;	 /* in the lean form */
	uint64_t brief;	 /* whole in the brief form; 0 if there is none */
	uint64_t shorts,
		negatives; /* what the short form narrows, and which of those have a sign */
	int token_field;
	const struct schema *schema;
};

struct form_test class_form_test(const struct schema *schema);

/* `token` is that of the block's latest entry or exit of a call, or 0. */
enum class_form class_form_of(const struct form_test *test, const struct record *record,
			      uint32_t token);

/* The token that an event implies, after one with `token`. An exit repeats its entry's. */
static inline uint32_t class_next_token(const struct schema *schema, uint32_t token)
{
	return token + (schema->kind == EVENT_CALL_ENTRY ? CALL_TOKEN_STEP : 0);
}

/* The token that the events after this one go by. `token` is what this one went by. */
static inline uint32_t class_token(const struct event_class *class, const struct record *record,
				   uint32_t token)
{
	if (class->token_field < 0)
		return token;

	struct value own = record_field(class->schema, record, class->token_field);

	return own.state == VALUE_WHOLE ? own.bits : 0;
}

/* Leaves the ids, `is_dump` and `twin` to the caller. */
struct event_class class_design(struct arena *arena, const struct schema *schema,
				const char *const *contexts, enum class_form form);

const struct shape *column_shape(const struct schema *schema, const struct column *column);

/* Fills in the members from `named_fields` on. */
void class_complete(struct event_class *class);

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
