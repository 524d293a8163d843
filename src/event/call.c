/* Merges the schemas of a call's entry and exit. They may come from a recording, so any will do. */
#include "event/call.h"

#include <string.h>

#include "base/text.h"
#include "event/value.h"

#define OWN_FIELDS 3 /* the result, the duration and CALL_FROM_EXIT */

struct merger {
	struct call_join *join;
	struct field *fields;
	const struct schema *entry, *exit;
	uint64_t entry_taken, exit_taken;
	uint8_t entry_places[RECORD_FIELDS_MAX], exit_places[RECORD_FIELDS_MAX];
};

static const struct schema no_schema;

bool call_is_final(const struct schema *entry)
{
	return !strcmp(entry->name, "exit") || !strcmp(entry->name, "exit_group");
}

static bool is_named_as(const struct field *field, const char *suffix)
{
	const char *last = strrchr(field->name, '_');

	return (field->role == ROLE_HIDDEN || field->role == ROLE_PATH) &&
	       !starts_with(field->name, CALL_LATE_PREFIX) && last && !strcmp(last, suffix);
}

bool call_field_is_path(const struct field *field)
{
	return field->role == ROLE_PATH || is_named_as(field, CALL_PATH_SUFFIX);
}

bool call_field_is_member_paths(const struct field *field)
{
	return is_named_as(field, CALL_MEMBER_PATHS_SUFFIX);
}

int call_late_field(const struct schema *exit, const struct field *input)
{
	const size_t prefix = strlen(CALL_LATE_PREFIX);

	for (uint32_t i = 0; i < exit->field_count; i++) {
		const struct field *field = &exit->fields[i];

		if (field->role == ROLE_HIDDEN && !strncmp(field->name, CALL_LATE_PREFIX, prefix) &&
		    !strcmp(field->name + prefix, input->name))
			return (int)i;
	}
	return -1;
}

static uint32_t field_add(struct merger *merger, struct field field, int entry, int exit)
{
	uint32_t place = merger->join->schema.field_count++;

	merger->fields[place] = field;
	merger->join->origins[place] = (struct field_origin){ (int8_t)entry, (int8_t)exit };
	if (entry >= 0) {
		merger->entry_taken |= BIT(entry);
		merger->entry_places[entry] = place;
	}
	if (exit >= 0) {
		merger->exit_taken |= BIT(exit);
		merger->exit_places[exit] = place;
	}
	return place;
}

static bool has_room(const struct merger *merger)
{
	return merger->join->schema.field_count < RECORD_FIELDS_MAX - OWN_FIELDS;
}

/* Adds the outputs that are not inputs too, of the parameters before `position`. */
static void outputs_add(struct merger *merger, uint32_t position)
{
	for (uint32_t i = 0; i < merger->exit->field_count && has_room(merger); i++) {
		const struct field *field = &merger->exit->fields[i];

		if (field->role == ROLE_VALUE && field->about < position &&
		    !(merger->exit_taken & BIT(i)))
			field_add(merger, *field, -1, (int)i);
	}
}

static void values_add(struct merger *merger)
{
	for (uint32_t i = 0; i < merger->entry->field_count; i++) {
		const struct field *field = &merger->entry->fields[i];

		if (field->role != ROLE_VALUE)
			continue;
		outputs_add(merger, field->about);

		int again = schema_find(merger->exit, field->name);

		if (again < 0 || merger->exit->fields[again].role != ROLE_VALUE)
			again = call_late_field(merger->exit, field);
		if (has_room(merger))
			field_add(merger, *field, (int)i, again);
	}
	outputs_add(merger, UINT32_MAX);
}

static bool schema_has(const struct schema *schema, const struct field *field)
{
	for (uint32_t i = 0; i < schema->field_count; i++)
		if (schema->fields[i].role == field->role &&
		    !strcmp(schema->fields[i].name, field->name))
			return true;
	return false;
}

/* Whoever asks for an entry's registers gets its token too. */
static bool is_passed_on(const struct schema *schema, const struct field *field)
{
	return field->role == ROLE_HIDDEN && schema_find(schema, CALL_REGISTERS) >= 0 &&
	       (!strcmp(field->name, CALL_REGISTERS) || !strcmp(field->name, CALL_TOKEN));
}

/* Paths, contexts and stacks. Of a context or stack that both halves have, the entry's counts. */
static void others_add(struct merger *merger, const struct schema *from, bool is_exit)
{
	const uint8_t *places = is_exit ? merger->exit_places : merger->entry_places;

	for (uint32_t i = 0; i < from->field_count; i++) {
		struct field field = from->fields[i];
		uint64_t taken = is_exit ? merger->exit_taken : merger->entry_taken;

		if (merger->join->schema.field_count == RECORD_FIELDS_MAX)
			return;

		bool is_path = call_field_is_path(&field) || call_field_is_member_paths(&field);

		if (!is_path && field.role != ROLE_CONTEXT && field.role != ROLE_STACK &&
		    !is_passed_on(from, &field))
			continue;
		if (is_path)
			field.about = places[field.about % RECORD_FIELDS_MAX];
		else if (is_exit && schema_has(merger->entry, &field))
			continue;
		if (!(taken & BIT(i)))
			field_add(merger, field, is_exit ? -1 : (int)i, is_exit ? (int)i : -1);
	}
}

struct call_join *call_join_new(struct arena *arena, const struct schema *entry,
				const struct schema *exit)
{
	struct call_join *join = arena_new(arena, struct call_join);
	struct field fields[RECORD_FIELDS_MAX];
	struct merger merger = { join, fields, entry ?: &no_schema, .exit = exit ?: &no_schema };
	int result = schema_find_role(merger.exit, ROLE_RESULT);

	join->schema = entry ? *merger.entry : *merger.exit;
	join->schema.kind = EVENT_CALL;
	join->schema.field_count = 0;
	values_add(&merger);
	join->result = field_add(
		&merger,
		(struct field){ "ret", result < 0 ? &shape_s64 : merger.exit->fields[result].shape,
				ROLE_RESULT, .missing = "lost" },
		-1, result);
	join->duration = field_add(
		&merger, (struct field){ "duration", &shape_duration, .role = ROLE_DURATION }, -1,
		schema_find_role(merger.exit, ROLE_DURATION));
	join->from_exit = field_add(
		&merger, (struct field){ CALL_FROM_EXIT, &shape_hex64, .role = ROLE_HIDDEN }, -1,
		-1);
	others_add(&merger, merger.entry, false);
	others_add(&merger, merger.exit, true);
	join->schema.fields = arena_copy(arena, fields, join->schema.field_count * sizeof(*fields));
	return join;
}
