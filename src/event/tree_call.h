/*
 * A tree of calls as events. Each call is an EVENT_CALL that is stamped with its start, and the
 * calls of a tree come together, a caller before its callees. A call's arguments are followed by
 * the fields of enum tree_field. Their names start with '$' where a parameter could have them.
 */
#pragma once

#include "event/value.h"

enum tree_field {
	TREE_RESULT, /* ROLE_RESULT of a system call; ROLE_VALUE of a function */
	TREE_DURATION,
	TREE_DEPTH,	 /* 0 for the root */
	TREE_PROBE_TIME, /* about how much of the duration went to probes */
	TREE_MARKS,	 /* enum tree_mark */
	TREE_IS_LAST,	 /* of its tree */
	TREE_FIELDS,
};

/* The ways in which a call is shown incompletely. */
enum tree_mark {
	/* Its duration is only how long it was seen to last. */
	MARK_UNWOUND = 1 << 0,
	MARK_UNFINISHED = 1 << 1,
	MARK_POINTER_JUMP = 1 << 2,
	MARKS_NO_RETURN = MARK_UNWOUND | MARK_UNFINISHED | MARK_POINTER_JUMP,

	/* It may have made calls that are not shown. */
	MARK_POINTER_CALLS = 1 << 3,
	MARK_DEEPER = 1 << 4,
	MARK_UNPROBED = 1 << 5,
	MARK_HOT = 1 << 6,
	MARK_LOST = 1 << 7,
};

/* A word for each mark, in the order of their bits. */
extern const struct names tree_mark_names;

/* So that whatever walks a tree may recurse. */
#define TREE_DEPTH_MAX 1000

static inline int tree_field(const struct schema *schema, enum tree_field field)
{
	return (int)(schema->field_count - TREE_FIELDS + field);
}

static inline uint64_t tree_number(const struct schema *schema, const struct record *record,
				   enum tree_field field)
{
	return record->slots[tree_field(schema, field)];
}

static inline uint64_t tree_arguments(const struct schema *schema)
{
	return BIT(tree_field(schema, TREE_RESULT)) - 1;
}

static inline bool tree_call_is_syscall(const struct schema *schema)
{
	return schema->fields[tree_field(schema, TREE_RESULT)].role == ROLE_RESULT;
}

/* `entry` describes the arguments. `result` is NULL for a function that gives none. */
const struct schema *tree_schema_new(struct arena *arena, const struct schema *entry,
				     const struct field *result, bool is_syscall);
