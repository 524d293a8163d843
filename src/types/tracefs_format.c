/*
 * Gives a tracepoint's fields their types.
 *
 * A format spells each type as the kernel's source does. Integers, strings and arrays of them
 * need nothing more; any other name is looked up only when a probe looks into it.
 */
#include "types/tracefs_format.h"

#include <event-parse.h>
#include <string.h>

#include "base/vector.h"

DEFINE_CLEANUP(struct tep_handle *, tep_free)

static const struct {
	const char *name;
	uint8_t size;
	bool is_signed;
} integers[] = {
	{ "u8", 1, false },	  { "s8", 1, true },	    { "u16", 2, false },
	{ "s16", 2, true },	  { "u32", 4, false },	    { "s32", 4, true },
	{ "u64", 8, false },	  { "s64", 8, true },	    { "uint8_t", 1, false },
	{ "int8_t", 1, true },	  { "uint16_t", 2, false }, { "int16_t", 2, true },
	{ "uint32_t", 4, false }, { "int32_t", 4, true },   { "uint64_t", 8, false },
	{ "int64_t", 8, true },	  { "size_t", 8, false },   { "ssize_t", 8, true },
	{ "off_t", 8, true },	  { "loff_t", 8, true },    { "pid_t", 4, true },
	{ "uid_t", 4, false },	  { "gid_t", 4, false },    { "umode_t", 2, false },
	{ "clockid_t", 4, true },
};

static const struct type *typedef_new(struct arena *arena, const char *name,
				      const struct type *target)
{
	struct type type = { .kind = TYPE_TYPEDEF,
			     .name = arena_strdup(arena, name),
			     .target = target };

	return arena_copy(arena, &type, sizeof(type));
}

/* One of the kernel's integer typedefs that never change, such as u32 or pid_t; or NULL. */
static const struct type *kernel_integer_type(struct arena *arena, const char *name)
{
	const char *bare = strncmp(name, "__", 2) ? name : name + 2;

	for (size_t i = 0; i < ARRAY_SIZE(integers); i++)
		if (!strcmp(integers[i].name, bare))
			return typedef_new(arena, name,
					   type_int(integers[i].size, integers[i].is_signed));
	return NULL;
}

/* A type's text, word by word. */
struct spelling {
	enum type_kind kind; /* of `name` */
	const char *name;    /* NULL for one of C's own types */
	unsigned size, pointers;
	bool is_unsigned, has_sign;
};

static struct spelling spelling_read(struct arena *arena, const char *text)
{
	static const struct {
		const char *word;
		enum type_kind kind;
		uint8_t size;
	} words[] = {
		{ "struct", TYPE_STRUCT, 0 },
		{ "union", TYPE_UNION, 0 },
		{ "enum", TYPE_ENUM, 0 },
		{ "char", .size = 1 },
		{ "short", .size = 2 },
		{ "long", .size = 8 },
		{ .word = "int" },
		{ .word = "const" },
		{ .word = "volatile" },
		{ .word = "__data_loc" },
		{ .word = "__rel_loc" },
	};
	struct spelling spelling = { .kind = TYPE_TYPEDEF, .size = sizeof(int) };
	char *rest = arena_strndup(arena, text, strcspn(text, "["));

	for (const char *at = rest; (at = strchr(at, '*')); at++)
		spelling.pointers++;
	for (const char *word; (word = strsep(&rest, " *"));) {
		size_t i = 0;

		while (i < ARRAY_SIZE(words) && strcmp(words[i].word, word) != 0)
			i++;
		if (i < ARRAY_SIZE(words)) {
			spelling.kind = words[i].kind ?: spelling.kind;
			spelling.size = words[i].size ?: spelling.size;
		} else if (!strcmp(word, "signed") || !strcmp(word, "unsigned")) {
			spelling.has_sign = true;
			spelling.is_unsigned = *word == 'u';
		} else if (*word && !spelling.name) {
			spelling.name = word;
		}
	}
	return spelling;
}

/* The type, if its spelling is enough to know it. */
static const struct type *base_known(struct arena *arena, const struct spelling *spelling)
{
	if (!spelling->name && spelling->size == 1 && !spelling->has_sign)
		return &type_char;
	if (!spelling->name)
		return type_int(spelling->size, !spelling->is_unsigned);
	if (spelling->kind != TYPE_TYPEDEF)
		return NULL;
	if (!strcmp(spelling->name, "void"))
		return &type_void;
	if (!strcmp(spelling->name, "bool") || !strcmp(spelling->name, "_Bool"))
		return &type_bool;
	return kernel_integer_type(arena, spelling->name);
}

/* Until here `size` is the room that the field gives the type, or 0 behind a pointer. */
static void named_complete(struct type *type)
{
	struct type_source *source = type->importer;
	const struct type *found = source->find(source, type->kind, type->name);

	if (!found || (type->size && type_size(found) > type->size))
		return;
	if (type->kind == TYPE_TYPEDEF)
		type->target = found;
	else
		*type = *type_strip(found);
}

static bool size_is_scalar(unsigned size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* What the size and sign alone say. */
static const struct type *type_raw(struct arena *arena, unsigned size, bool is_signed)
{
	if (!size)
		return &type_void;
	return size_is_scalar(size) ? type_int(size, is_signed)
				    : type_array_of(arena, type_int(1, false), size);
}

static const struct type *named_new(struct arena *arena, const struct spelling *spelling,
				    unsigned size, bool is_signed, struct type_source *source)
{
	struct type type = {
		.kind = spelling->kind,
		.name = spelling->name,
		.size = size,
		.is_signed = is_signed,
		.is_declaration = spelling->kind == TYPE_STRUCT || spelling->kind == TYPE_UNION,
		.complete = named_complete,
		.importer = source,
		.target = spelling->kind == TYPE_TYPEDEF ? type_raw(arena, size, is_signed) : NULL,
	};

	return arena_copy(arena, &type, sizeof(type));
}

/*
 * The type of a field or of its elements, which take `size` bytes each if that is not 0. A system
 * call's fields are all unsigned and as wide as a register, whatever their type.
 */
static const struct type *element_type(struct arena *arena, const struct tep_format_field *field,
				       unsigned size, bool is_call, struct type_source *source)
{
	struct spelling spelling = spelling_read(arena, field->type);
	const struct type *type = base_known(arena, &spelling);
	bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;

	if (spelling.pointers) {
		type = type ?: named_new(arena, &spelling, 0, false, source);
		while (spelling.pointers--)
			type = type_pointer_to(arena, type);
		return type;
	}
	if (type && type_size(type) && (!size || type_size(type) == size || is_call))
		return type;
	if (type || !size)
		return type_raw(arena, size ?: 1, is_signed);
	if (spelling.kind == TYPE_TYPEDEF && size_is_scalar(size) && !is_call)
		return typedef_new(arena, spelling.name, type_int(size, is_signed));
	return named_new(arena, &spelling, size, is_signed, source);
}

static struct format_field field_import(struct arena *arena, const struct tep_format_field *field,
					bool is_call, struct type_source *source)
{
	struct format_field result = { .name = arena_strdup(arena, field->name),
				       .offset = field->offset };
	unsigned size = field->size;

	if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		result.storage =
			field->flags & TEP_FIELD_IS_RELATIVE ? FIELD_REL_LOC : FIELD_DATA_LOC;
		result.type = type_array_of(arena, element_type(arena, field, 0, false, source), 0);
	} else if (field->flags & TEP_FIELD_IS_ARRAY) {
		/* A length may be spelled as an expression, which libtraceevent cannot work out. */
		const char *length = strrchr(field->type, '[') ?: "[";
		char *end;
		unsigned long count = strtoul(length + 1, &end, 0);
		const struct type *element = element_type(
			arena, field, count && *end == ']' ? size / count : 0, false, source);

		result.type = type_array_of(arena, element, size / (type_size(element) ?: 1));
	} else {
		result.type = element_type(arena, field, size, is_call, source);
	}
	return result;
}

struct sonde_error *event_format_parse(struct arena *arena, const char *category, const char *text,
				       struct type_source *source, struct event_format *format)
{
	/* Parsing the print format would take most of the time, and nothing here needs it. */
	const char *print = strstr(text, "\nprint fmt:") ?: strchr(text, '\0');
	AUTO_FREE char *fields_only =
		memory_printf("%.*s\nprint fmt: \"\"\n", (int)(print - text), text);
	CLEANUP(tep_free_pointer) struct tep_handle *tep = tep_alloc();
	AUTO_VECTOR VECTOR(struct format_field) fields = {};
	bool is_call = !strcmp(category, "syscalls");
	struct tep_event *event = NULL;

	if (!tep)
		memory_exhausted();
	if (tep_parse_format(tep, &event, fields_only, strlen(fields_only), category) || !event)
		return error_new(ERROR_CORRUPT, "libtraceevent cannot parse its format");

	for (struct tep_format_field *field = event->format.fields; field; field = field->next) {
		/* The kernel does not give programs the strings that it copies for a call. */
		if (!is_call || !(field->flags & TEP_FIELD_IS_DYNAMIC))
			vector_push(&fields, field_import(arena, field, is_call, source));
	}
	*format = (struct event_format){ event->id, vector_keep(&fields, arena), fields.count };
	return NULL;
}
