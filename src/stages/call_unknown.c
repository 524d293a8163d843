/* Makes a schema for each number of a call that no table has. */
#include "stages/call_unknown.h"

#include "bpf/syscall_index.h"
#include "event/call.h"

#define NUMBERS_MAX 4096 /* a fuzzer must not make memory grow for ever */
#define RAW_FIELDS 2	 /* id and args */

struct number_key {
	const struct schema *raw;
	int64_t number;
};

static const struct schema *schema_make(struct arena *arena, struct number_key key)
{
	uint32_t rest = key.raw->field_count - RAW_FIELDS;
	struct field *fields = arena_array(arena, struct field, SYSCALL_ARGUMENTS + rest);
	struct schema *schema = arena_copy(arena, key.raw, sizeof(*schema));

	for (uint8_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		fields[i] = (struct field){ arena_printf(arena, "arg%u", i + 1), &shape_hex64,
					    ROLE_VALUE, .about = i };
	memcpy(fields + SYSCALL_ARGUMENTS, key.raw->fields + RAW_FIELDS, rest * sizeof(*fields));
	schema->name = arena_printf(arena, UNKNOWN_CALL_PREFIX "%jd", (intmax_t)key.number);
	schema->fields = fields;
	schema->field_count = SYSCALL_ARGUMENTS + rest;
	return schema;
}

void unknown_call_expand(struct unknown_calls *calls, const struct schema **schema,
			 const struct record **record)
{
	const struct schema *raw = *schema;

	if (raw->field_count < RAW_FIELDS ||
	    raw->field_count + SYSCALL_ARGUMENTS > RECORD_FIELDS_MAX)
		return;

	struct number_key key = { raw, (int64_t)record_field(raw, *record, 0).bits };
	const struct schema *own = map_get_bytes(&calls->schemas, &key, sizeof(key));

	if (!own && calls->schemas.count == NUMBERS_MAX)
		return;
	if (!own) {
		own = schema_make(&calls->arena, key);
		map_put_bytes(&calls->schemas, arena_copy(&calls->arena, &key, sizeof(key)),
			      sizeof(key), (void *)own);
	}

	struct parts arguments = { .whole = record_field(raw, *record, 1) };
	struct value argument;
	const char *name;

	builder_start(&calls->builder, own, *record);
	for (uint32_t i = 0; i < SYSCALL_ARGUMENTS && parts_next(&arguments, &argument, &name); i++)
		builder_set_int(&calls->builder, i, argument.bits);
	for (uint32_t i = RAW_FIELDS; i < raw->field_count; i++)
		builder_set(&calls->builder, i - RAW_FIELDS + SYSCALL_ARGUMENTS,
			    record_field(raw, *record, i));
	*schema = own;
	*record = calls->builder.record;
}

void unknown_calls_free(struct unknown_calls *calls)
{
	map_free(&calls->schemas);
	arena_free(&calls->arena);
	free(calls->builder.record);
}
