/* Selects joined system calls by failure, duration and the paths that they touch. */
#include "stages/calls.h"

#include "base/buffer.h"
#include "base/map.h"
#include "base/vector.h"
#include "event/call.h"
#include "event/value.h"

#define NO_NAMES                                                                                   \
	"this recording does not name the files of descriptors, so -P finds only the calls that "  \
	"spell out the path; record again to see them all"

struct known_schema {
	int result, duration;
	uint64_t paths, member_paths; /* masks of fields */
};

struct call_select_stage {
	struct sink sink;
	struct call_selection selection;
	struct arena arena;
	struct map schemas;
	struct map paths; /* every spelling of the wanted ones */
	struct buffer path;
	const struct warnings *warnings;
	bool lacks_names; /* some calls come from a recording that names no descriptors */
};

/* Appends `text` to the absolute path in `path`, and resolves "." and ".." by name alone. */
static void path_extend(struct buffer *path, const char *text, size_t size)
{
	const char *end = text + size;

	if (size && *text == '/')
		path->size = 0;
	while (text < end) {
		size_t length = (const char *)(memchr(text, '/', end - text) ?: end) - text;

		if (length == 2 && !memcmp(text, "..", 2)) {
			while (path->size && path->bytes[--path->size] != '/')
				;
		} else if (length > 1 || (length && *text != '.')) {
			buffer_add_char(path, '/');
			buffer_add(path, text, length);
		}
		text += length + (text + length < end);
	}
}

static void spelling_add(struct call_select_stage *stage, const char *text)
{
	map_put_string(&stage->paths, arena_strdup(&stage->arena, text), stage);
}

static void path_add(struct call_select_stage *stage, const char *typed)
{
	AUTO_FREE char *directory = getcwd(NULL, 0);
	AUTO_FREE char *real = realpath(typed, NULL);

	spelling_add(stage, typed);
	if (real)
		spelling_add(stage, real);
	stage->path.size = 0;
	if (directory)
		path_extend(&stage->path, directory, strlen(directory));
	path_extend(&stage->path, typed, strlen(typed));
	spelling_add(stage, stage->path.size ? buffer_string(&stage->path) : "/");
}

static bool path_is_wanted(struct call_select_stage *stage, struct value base, struct value text)
{
	struct buffer *path = &stage->path;

	if (text.state != VALUE_WHOLE || !text.size)
		return false;
	if (*text.data != '/' && base.state != VALUE_WHOLE)
		return map_get_bytes(&stage->paths, text.data, text.size);
	path->size = 0;
	if (*text.data != '/')
		path_extend(path, (const char *)base.data, base.size);
	path_extend(path, (const char *)text.data, text.size);
	return map_get_string(&stage->paths, path->size ? buffer_string(path) : "/");
}

/* A set too large to name whole may hold the file, so it counts rather than go unseen. */
static bool members_are_wanted(struct call_select_stage *stage, struct value paths)
{
	const struct value none = { .state = VALUE_ABSENT };
	struct parts parts = { .whole = paths };
	struct value named;
	const char *name;

	if (paths.shape->kind == SHAPE_LIST) {
		while (parts_next(&parts, &named, &name))
			if (path_is_wanted(stage, none, value_member(named, "path")))
				return true;
		return paths.state == VALUE_CUT;
	}
	for (uint32_t at = 0, size; paths.state == VALUE_WHOLE && at < paths.size; at += size + 1) {
		size = strnlen((const char *)paths.data + at, paths.size - at);
		if (path_is_wanted(stage, none,
				   (struct value){ .data = paths.data + at, .size = size }))
			return true;
	}
	return paths.state == VALUE_CUT;
}

static struct value path_about(const struct known_schema *known, const struct schema *schema,
			       const struct record *record, uint32_t index)
{
	for (uint32_t i = 0; i < schema->field_count; i++)
		if (known->paths & BIT(i) && schema->fields[i].about == index &&
		    schema->fields[i].shape->kind != SHAPE_LIST)
			return record_field(schema, record, i);
	return (struct value){ .state = VALUE_ABSENT };
}

static bool call_touches(struct call_select_stage *stage, const struct known_schema *known,
			 const struct schema *schema, const struct record *record)
{
	const struct value none = { .state = VALUE_ABSENT };
	struct value before = none;

	for (uint32_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];

		if (known->member_paths & BIT(i) &&
		    members_are_wanted(stage, record_field(schema, record, i)))
			return true;
		if (field->role != ROLE_VALUE && field->role != ROLE_RESULT)
			continue;

		struct value value = record_field(schema, record, i);
		struct value place = path_about(known, schema, record, i);

		/* A relative path starts from its own place, or from the descriptor before it. */
		if (field->shape->kind == SHAPE_STRING) {
			if (path_is_wanted(stage, place.state == VALUE_WHOLE ? place : before,
					   value))
				return true;
			before = none;
		} else {
			if ((int64_t)value.bits >= 0 && path_is_wanted(stage, none, place))
				return true;
			before = place;
		}
	}
	return false;
}

/* close_range() has a number, not a descriptor, under that name. */
static bool takes_descriptor(const struct schema *schema)
{
	return (schema_find(schema, "fd") >= 0 || schema_find(schema, "dfd") >= 0) &&
	       strcmp(schema->name, "close_range") != 0;
}

static const struct known_schema *schema_know(struct call_select_stage *stage,
					      const struct schema *schema)
{
	struct known_schema *known = map_get(&stage->schemas, (uintptr_t)schema);

	if (likely(known))
		return known;
	known = arena_new(&stage->arena, struct known_schema);
	known->result = schema_find_role(schema, ROLE_RESULT);
	known->duration = schema_find_role(schema, ROLE_DURATION);
	for (uint32_t i = 0; i < schema->field_count; i++) {
		known->paths |= (uint64_t)call_field_is_path(&schema->fields[i]) << i;
		known->member_paths |= (uint64_t)call_field_is_member_paths(&schema->fields[i])
				       << i;
	}
	if (stage->paths.count && !known->paths && !stage->lacks_names &&
	    takes_descriptor(schema)) {
		stage->lacks_names = true;
		warn_user(stage->warnings, NO_NAMES);
	}
	map_put(&stage->schemas, (uintptr_t)schema, known);
	return known;
}

static struct sonde_error *call_select_event(struct sink *sink, const struct schema *schema,
					     const struct record *record)
{
	struct call_select_stage *stage = container_of(sink, struct call_select_stage, sink);
	const struct call_selection *selection = &stage->selection;

	if (schema->kind < EVENT_CALL || schema->kind > EVENT_CALL_CONTINUED)
		return sink_event(sink->next, schema, record);

	const struct known_schema *known = schema_know(stage, schema);

	if (call_elapsed(record, known->duration) < selection->min_duration ||
	    (selection->only_failures &&
	     (known->result < 0 || !result_errno(record_field(schema, record, known->result)))) ||
	    (stage->paths.count && !call_touches(stage, known, schema, record)))
		return NULL;
	return sink_event(sink->next, schema, record);
}

static struct sonde_error *call_select_finish(struct sink *sink, const struct totals *totals)
{
	struct totals all = *totals;

	if (container_of(sink, struct call_select_stage, sink)->lacks_names)
		totals_add_gap(&all, &(struct gap){ "unnamed_descriptors", .message = NO_NAMES });
	return sink_finish(sink->next, &all);
}

static void call_select_free(struct sink *sink)
{
	struct call_select_stage *stage = container_of(sink, struct call_select_stage, sink);

	sink_free(sink->next);
	map_free(&stage->schemas);
	map_free(&stage->paths);
	buffer_free(&stage->path);
	arena_free(&stage->arena);
	free(stage);
}

struct sink *call_select_stage_new(const struct call_selection *selection,
				   const struct warnings *warnings, struct sink *next)
{
	static const struct sink_ops ops = { .event = call_select_event,
					     .finish = call_select_finish,
					     .free = call_select_free };
	const char *const *paths = selection->only_paths;

	if (!selection->only_failures && !selection->min_duration && !(paths && *paths))
		return next;

	struct call_select_stage *stage = memory_new(struct call_select_stage);

	stage->sink = (struct sink){ &ops, .next = next };
	stage->selection = *selection;
	stage->warnings = warnings;
	for (; paths && *paths; paths++)
		path_add(stage, *paths);
	return &stage->sink;
}
