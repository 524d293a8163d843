/* The type model: C's own types, derived types, members, and types as text. */
#include "types/type.h"

#include <string.h>

/* Debug data comes from files that anyone can make, and can describe a type as its own part. */
#define DEPTH_MAX 32
#define VISITS_MAX 4096

#define INTEGER(text, bytes, sign)                                                                 \
	{                                                                                          \
		.kind = TYPE_INT, .name = (text), .size = (bytes), .is_signed = (sign)             \
	}

const struct type type_void = { .kind = TYPE_VOID, .name = "void" };
const struct type type_bool = { .kind = TYPE_BOOL, .name = "bool", .size = 1 };
const struct type type_float = { .kind = TYPE_FLOAT, .name = "float", .size = 4 };
const struct type type_double = { .kind = TYPE_FLOAT, .name = "double", .size = 8 };
const struct type type_char = {
	.kind = TYPE_INT, .name = "char", .size = 1, .is_signed = (char)-1 < 0, .is_char = true
};

const struct type *type_int(unsigned size, bool is_signed)
{
	static const struct type integers[][2] = {
		{ INTEGER("unsigned char", 1, false), INTEGER("signed char", 1, true) },
		{ INTEGER("unsigned short", 2, false), INTEGER("short", 2, true) },
		{ INTEGER("unsigned int", 4, false), INTEGER("int", 4, true) },
		{ INTEGER("unsigned long", 8, false), INTEGER("long", 8, true) },
		{ INTEGER("unsigned __int128", 16, false), INTEGER("__int128", 16, true) },
	};
	size_t row = 0;

	while (row + 1 < ARRAY_SIZE(integers) && integers[row][0].size < size)
		row++;
	return &integers[row][is_signed];
}

static struct type *type_derive(struct arena *arena, enum type_kind kind, const struct type *target)
{
	struct type *type = arena_new(arena, struct type);

	type->kind = kind;
	type->target = target;
	return type;
}

const struct type *type_pointer_to(struct arena *arena, const struct type *target)
{
	struct type *type = type_derive(arena, TYPE_POINTER, target);

	type->size = sizeof(void *);
	return type;
}

const struct type *type_array_of(struct arena *arena, const struct type *element, uint64_t length)
{
	struct type *type = type_derive(arena, TYPE_ARRAY, element);

	type->length = length;
	return type;
}

const struct type *type_function(struct arena *arena, const struct type *result,
				 const struct type_member *parameters, uint32_t count)
{
	struct type *type = type_derive(arena, TYPE_FUNCTION, result);

	type->members = arena_copy(arena, parameters, count * sizeof(*parameters));
	type->member_count = count;
	return type;
}

static const struct type *type_complete(const struct type *type)
{
	void (*complete)(struct type *) = type->complete;

	if (complete) {
		struct type *lazy = (struct type *)type;

		lazy->complete = NULL;
		complete(lazy);
	}
	return type;
}

/* What a type refers to, with no typedef stripped. */
static const struct type *type_next(const struct type *type)
{
	return type_complete(type)->target ?: &type_void;
}

const struct type *type_strip(const struct type *type)
{
	for (unsigned depth = 0; depth < DEPTH_MAX; depth++) {
		if (type_complete(type)->kind != TYPE_TYPEDEF)
			return type;
		type = type_next(type);
	}
	return &type_void;
}

const struct type *type_with_rival(struct arena *arena, const struct type *type)
{
	struct type *copy = arena_copy(arena, type_strip(type), sizeof(*type));

	copy->has_rival = true;
	return copy;
}

const struct type *type_target(const struct type *type)
{
	return type_next(type_strip(type));
}

const struct type_member *type_members(const struct type *type, uint32_t *count)
{
	type = type_strip(type);
	*count = type->member_count;
	return type->members;
}

uint64_t type_size(const struct type *type)
{
	uint64_t size = 1;

	for (unsigned depth = 0; depth < DEPTH_MAX; depth++) {
		type = type_strip(type);
		if (__builtin_mul_overflow(
			    size, type->kind == TYPE_ARRAY ? type->length : type->size, &size))
			return 0;
		if (type->kind != TYPE_ARRAY)
			return size;
		type = type_next(type);
	}
	return 0;
}

/* Two paths through virtual bases of one class end at the same object. */
static bool is_same_virtual_base(const struct type_member *a, const struct type_member *b)
{
	return a->vtable_slot && b->vtable_slot && type_strip(a->type) == type_strip(b->type);
}

/* What follows `Class::` or `space::Class::` in `name`, if that is this class; or else `name`. */
static const char *name_within(const struct type *type, const char *name)
{
	size_t length = type->name ? strcspn(type->name, "<") : 0;

	for (const char *at = name, *end; length && (end = strstr(at, "::")); at = end + 2)
		if ((size_t)(end - at) == length && !strncmp(at, type->name, length))
			return end + 2;
	return name;
}

static bool member_search(const struct type *type, const char *name, struct type_member *found,
			  unsigned depth, unsigned *visits)
{
	bool is_found = false, has_rival = false;

	type = type_strip(type);
	if ((type->kind != TYPE_STRUCT && type->kind != TYPE_UNION) || depth > DEPTH_MAX ||
	    ++*visits > VISITS_MAX)
		return false;
	name = name_within(type, name);

	/* A named member hides one of a C++ base class, which is an anonymous member here. */
	for (uint32_t i = 0; i < type->member_count; i++) {
		if (type->members[i].name && !strcmp(type->members[i].name, name)) {
			*found = type->members[i];
			found->owner = type;
			return true;
		}
	}
	for (uint32_t i = 0; i < type->member_count + type->virtual_base_count; i++) {
		const struct type_member *base =
			i < type->member_count ? &type->members[i]
					       : &type->virtual_bases[i - type->member_count];
		struct type_member inner;

		if (base->name || !member_search(base->type, name, &inner, depth + 1, visits))
			continue;
		has_rival |= inner.has_rival;
		if (base->vtable_slot) {
			inner = *base;
			inner.sought = name;
		} else {
			inner.bit_offset += base->bit_offset;
		}
		if (is_found)
			has_rival |= !is_same_virtual_base(found, &inner);
		else
			*found = inner;
		is_found = true;
	}
	if (is_found)
		found->has_rival = has_rival;
	return is_found;
}

bool type_member_find(const struct type *type, const char *name, struct type_member *found)
{
	unsigned visits = 0;

	return member_search(type, name, found, 0, &visits);
}

const char *type_member_label(struct arena *arena, const struct type *whole,
			      const struct type *base, const struct type_member *member)
{
	struct type_member found = { .sought = member->name, .type = whole };

	base = type_strip(base);
	if (base == type_strip(whole) || !base->name)
		return member->name;
	for (unsigned depth = 0; found.sought && !found.has_rival && depth < DEPTH_MAX; depth++)
		if (!type_member_find(found.type, found.sought, &found))
			return member->name;
	if (!found.has_rival && found.owner == base)
		return member->name;
	return arena_printf(arena, "%.*s::%s", (int)strcspn(base->name, "<"), base->name,
			    member->name);
}

struct speller {
	struct arena *arena;
	unsigned visits;
};

static const char *declaration_text(struct speller *speller, const struct type *type,
				    const char *declarator);

static const char *parameters_text(struct speller *speller, const struct type *function)
{
	const char *text = "";

	for (uint32_t i = 0; i < function->member_count && speller->visits < VISITS_MAX / 16; i++) {
		const struct type_member *parameter = &function->members[i];

		text = arena_printf(
			speller->arena, "%s%s%s", text, i ? ", " : "",
			declaration_text(speller, parameter->type, parameter->name ?: ""));
	}
	if (function->is_variadic)
		return arena_printf(speller->arena, "%s%s...", text, *text ? ", " : "");
	return *text ? text : "void";
}

/* C declares inside out: each derived type wraps the declarator, and the base type ends it. */
static const char *declaration_text(struct speller *speller, const struct type *type,
				    const char *declarator)
{
	static const char *const keywords[TYPE_FUNCTION + 1] = {
		[TYPE_STRUCT] = "struct ", [TYPE_UNION] = "union ", [TYPE_ENUM] = "enum "
	};
	struct arena *arena = speller->arena;

	for (; speller->visits++ < VISITS_MAX / 16; type = type_next(type)) {
		if (type->kind == TYPE_POINTER) {
			declarator = arena_printf(arena, "*%s", declarator);
			continue;
		}
		if (type->kind != TYPE_ARRAY && type->kind != TYPE_FUNCTION)
			return arena_printf(arena, "%s%s%s%s", keywords[type->kind] ?: "",
					    type->name ?: "{...}", *declarator ? " " : "",
					    declarator);
		type_complete(type);
		if (*declarator == '*')
			declarator = arena_printf(arena, "(%s)", declarator);
		if (type->kind == TYPE_FUNCTION)
			declarator = arena_printf(arena, "%s(%s)", declarator,
						  parameters_text(speller, type));
		else
			declarator = arena_printf(arena, "%s[%.0llu]", declarator,
						  (unsigned long long)type->length);
	}
	return "...";
}

const char *type_text(struct arena *arena, const struct type *type, const char *name)
{
	return declaration_text(&(struct speller){ .arena = arena }, type, name ?: "");
}
