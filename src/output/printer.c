/* Works out once for each schema how its events are shown. */
#include "output/printer.h"

#include "output/escape.h"

void printer_free(struct printer *printer)
{
	map_free(&printer->views);
	arena_free(&printer->arena);
	buffer_free(&printer->scratch);
}

static bool name_is_repeated(const struct schema *schema, uint32_t index)
{
	const struct field *field = &schema->fields[index];

	for (const struct field *other = schema->fields; other < field; other++)
		if (other->role == field->role && !strcmp(other->name, field->name))
			return true;
	return false;
}

static void fields_sort(struct view *view, struct arena *arena)
{
	const struct schema *schema = view->schema;
	struct snippet *keys = arena_array(arena, struct snippet, schema->field_count);
	AUTO_BUFFER struct buffer text = {};

	memset(view->path_of, NO_FIELD, sizeof(view->path_of));
	for (uint32_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];
		const char *key = field->name;

		view->values |= field->role == ROLE_VALUE ? BIT(i) : 0;
		view->contexts |= field->role == ROLE_CONTEXT ? BIT(i) : 0;
		view->why |= field->role == ROLE_WHY ? BIT(i) : 0;
		view->distinct |= name_is_repeated(schema, i) ? 0 : BIT(i);
		if (field->role == ROLE_STACK && shape_is_stack(field->shape))
			view->stacks |= BIT(i);
		if (field->role == ROLE_PATH && field->about < schema->field_count) {
			view->paths |= BIT(i);
			view->distinct |= BIT(i);
			view->path_of[field->about] = (int8_t)i;
			key = schema->fields[field->about].name;
		}
		buffer_add_char(&text, ',');
		escape_json_name(&text, key);
		buffer_add_char(&text, ':');
		keys[i] = snippet_take(arena, &text);
	}
	view->keys = keys;
	view->result = schema_find_role(schema, ROLE_RESULT);
	view->duration = schema_find_role(schema, ROLE_DURATION);
	view->aggregate = schema_find_role(schema, ROLE_AGGREGATE);
}

/* A format may come from a recording, so only its newlines and tabs are trusted. */
static void literal_escape(struct buffer *out, const char *text)
{
	while (*text) {
		size_t size = strcspn(text, "\n\t");

		escape_bare(out, text, size);
		text += size;
		if (*text)
			buffer_add_char(out, *text++);
	}
}

static bool steps_from_format(struct view *view, struct arena *arena)
{
	AUTO_BUFFER struct buffer text = {};
	struct format format;
	AUTO_ERROR struct sonde_error *error = format_parse(arena, view->schema->format, &format);
	uint64_t fields = view->values;

	if (error || format.count - 1 > (uint32_t)__builtin_popcountll(fields))
		return false;

	struct step *steps = arena_array(arena, struct step, format.count);

	for (uint32_t i = 0; i < format.count; i++) {
		const struct directive *directive = &format.directives[i];

		literal_escape(&text, directive->text);
		/* A line ends with a newline anyway. */
		if (!directive->conversion && text.size && text.bytes[text.size - 1] == '\n')
			text.size--;
		steps[i] = (struct step){ snippet_take(arena, &text),
					  directive->conversion ? fields_take(&fields) : NO_FIELD,
					  directive };
	}
	view->steps = steps;
	view->step_count = format.count;
	return true;
}

static void steps_from_names(struct view *view, struct arena *arena)
{
	struct step *steps = arena_array(arena, struct step, __builtin_popcountll(view->values));
	AUTO_BUFFER struct buffer text = {};

	for (uint64_t fields = view->values; fields;) {
		int index = fields_take(&fields);

		escape_name(&text, view->schema->fields[index].name);
		buffer_add_string(&text, view->is_call ? ": " : "=");
		steps[view->step_count++] =
			(struct step){ snippet_take(arena, &text), index, NULL };
	}
	view->steps = steps;
}

static const char *shown_name(const struct schema *schema, struct arena *arena)
{
	if (!schema->may_be || schema->label)
		return schema_event_name(schema);

	char *names = arena_strdup(arena, schema->may_be);

	for (char *at = names; (at = strpbrk(at, MAY_BE_SEPARATOR));)
		*at = '|';
	return names;
}

struct view *printer_find_view(struct printer *printer, const struct schema *schema)
{
	struct view *view = map_get(&printer->views, (uintptr_t)schema);

	if (view)
		return view;
	view = arena_new(&printer->arena, struct view);
	view->schema = schema;
	view->name = shown_name(schema, &printer->arena);
	fields_sort(view, &printer->arena);
	if (!schema->format || schema->kind == EVENT_AGGREGATE ||
	    !steps_from_format(view, &printer->arena)) {
		view->is_call = kind_is_call(schema->kind);
		steps_from_names(view, &printer->arena);
	}
	map_put(&printer->views, (uintptr_t)schema, view);
	return view;
}
