/* The schemas of a tree's calls. */
#include "event/tree_call.h"

static const struct name marks[] = {
	{ "unwound", .value = MARK_UNWOUND },
	{ "unfinished", .value = MARK_UNFINISHED },
	{ "pointer_jump", .value = MARK_POINTER_JUMP },
	{ "pointer_calls", .value = MARK_POINTER_CALLS },
	{ "deeper", .value = MARK_DEEPER },
	{ "unprobed", .value = MARK_UNPROBED },
	{ "hot", .value = MARK_HOT },
	{ "lost", .value = MARK_LOST },
};

const struct names tree_mark_names = { "", marks, ARRAY_SIZE(marks) };

static const struct shape shape_marks = { SHAPE_INT, SHOW_FLAGS, 4, .names = &tree_mark_names };

static const struct field tree_fields[TREE_FIELDS] = {
	[TREE_RESULT] = { "$retval", &shape_s64, .role = ROLE_VALUE },
	[TREE_DURATION] = { "$latency", &shape_duration, .role = ROLE_DURATION },
	[TREE_DEPTH] = { "depth", &shape_u32, .role = ROLE_CONTEXT },
	[TREE_PROBE_TIME] = { "probes_ns", &shape_u64, .role = ROLE_CONTEXT },
	[TREE_MARKS] = { "incomplete", &shape_marks, .role = ROLE_CONTEXT },
	[TREE_IS_LAST] = { "$is_last", &shape_u32, .role = ROLE_HIDDEN },
};

/* One that cannot be read is shown as NULL or its address. */
static bool is_string_pointer(const struct field *field)
{
	return field->shape->kind == SHAPE_STRING && !field->missing;
}

const struct schema *tree_schema_new(struct arena *arena, const struct schema *entry,
				     const struct field *result, bool is_syscall)
{
	uint32_t count = entry->field_count;
	struct field *fields = arena_array(arena, struct field, count + TREE_FIELDS);
	struct schema schema = { EVENT_CALL,
				 entry->name,
				 entry->category,
				 .fields = fields,
				 .field_count = count + TREE_FIELDS,
				 .may_be = entry->may_be };

	for (uint32_t i = 0; i < count; i++) {
		fields[i] = entry->fields[i];
		fields[i].shows_address = is_string_pointer(&fields[i]);
	}
	memcpy(fields + count, tree_fields, sizeof(tree_fields));
	if (is_syscall) {
		fields[count].role = ROLE_RESULT;
	} else if (result) {
		fields[count].shape = result->shape;
		fields[count].missing = result->missing;
		fields[count].shows_address = is_string_pointer(result);
	}
	return arena_copy(arena, &schema, sizeof(schema));
}
