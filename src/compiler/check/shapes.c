/* Turns a C type into a shape, which says the same without referring to any debug data. */
#include <string.h>

#include "compiler/check/library.h"

/* Members are held by value, so only debug data that is damaged nests deeper. */
#define DEPTH_MAX 32

static const struct shape *shape_keep(struct checker *checker, struct shape shape)
{
	return arena_copy(checker->make.arena, &shape, sizeof(shape));
}

const struct shape *shape_shown(struct checker *checker, const struct shape *shape, enum show show)
{
	struct shape shown = *shape;

	shown.show = show;
	return shape_keep(checker, shown);
}

static const struct names *enum_names(struct arena *arena, const struct type *type)
{
	struct names *names = arena_new(arena, struct names);
	const struct type_member *members = type_members(type, &names->count);
	struct name *items = arena_array(arena, struct name, names->count);

	for (uint32_t i = 0; i < names->count; i++) {
		items[i].text = members[i].name ?: "";
		items[i].value = bits_extend(members[i].value, type->size * 8, type->is_signed);
	}
	names->items = items;
	return names;
}

static const struct shape *shape_build(struct checker *checker, const struct type *type,
				       unsigned depth);

typedef VECTOR(struct member) member_vector;

/* The members of an anonymous member are listed in its place, as C reaches them. */
static void members_add(struct checker *checker, const struct type *whole, const struct type *type,
			uint64_t bit_offset, unsigned depth, member_vector *list)
{
	uint32_t count;
	const struct type_member *members = type_members(type, &count);

	for (const struct type_member *member = members; count--; member++) {
		uint64_t offset = bit_offset + member->bit_offset;

		if (!member->name && type_is_record(member->type) && depth < DEPTH_MAX)
			members_add(checker, whole, member->type, offset, depth + 1, list);
		else if (member->name && type_size(member->type))
			vector_push(list,
				    (struct member){ type_member_label(checker->make.arena, whole,
								       type, member),
						     shape_build(checker, member->type, depth + 1),
						     offset, .bit_size = member->bit_size });
	}
}

/* Rust numbers the members of a tuple. */
enum show record_show(const struct type *type)
{
	type = type_strip(type);
	return type->language == LANGUAGE_RUST &&
			       (type->member_count ? !strcmp(type->members->name ?: "", "__0")
						   : !strcmp(type->name ?: "", "()"))
		       ? SHOW_TUPLE
		       : SHOW_PLAIN;
}

static struct shape record_shape(struct checker *checker, const struct type *type, unsigned depth)
{
	AUTO_VECTOR member_vector members = {};

	members_add(checker, type, type, 0, depth, &members);
	return (struct shape){ SHAPE_STRUCT, record_show(type), type->size,
			       .members = vector_keep(&members, checker->make.arena),
			       .member_count = members.count };
}

static struct shape array_shape(struct checker *checker, const struct type *type, unsigned depth)
{
	const struct type *element = type_strip(type_target(type));
	struct shape shape = { element->is_char ? SHAPE_STRING : SHAPE_BYTES,
			       .size = type_size(type) };

	if (!element->is_char && type_size(element)) {
		shape.kind = SHAPE_ARRAY;
		shape.element = shape_build(checker, element, depth + 1);
	}
	return shape;
}

static struct shape scalar_shape(struct checker *checker, const struct type *type)
{
	struct shape shape = { SHAPE_INT, .size = type->size, .is_signed = type_is_signed(type) };
	bool in_kernel = checker->site->point.kind == POINT_KERNEL ||
			 checker->site->point.kind == POINT_TRACEPOINT;

	if (type->kind == TYPE_FLOAT) {
		shape.kind = SHAPE_FLOAT;
	} else if (type->kind == TYPE_BOOL) {
		shape.show = SHOW_BOOL;
	} else if (type->kind == TYPE_ENUM) {
		shape.show = SHOW_ENUM;
		shape.names = enum_names(checker->make.arena, type);
	} else if (type->kind == TYPE_POINTER && kind_of(type_target(type)) == TYPE_FUNCTION) {
		shape.show = in_kernel ? SHOW_KERNEL_SYMBOL : SHOW_USER_SYMBOL;
	} else if (type->kind == TYPE_POINTER) {
		shape.show = SHOW_POINTER;
	}
	return shape;
}

static const struct shape *shape_build(struct checker *checker, const struct type *type,
				       unsigned depth)
{
	type = type_strip(type);
	const struct shape *known = map_get(checker->shapes, (uintptr_t)type);
	uint64_t size = type_size(type);
	struct shape shape = { SHAPE_BYTES, .size = size };
	bool is_word = size == 1 || size == 2 || size == 4 || size == 8;

	if (known)
		return known;
	if (type_opaque_shape(type))
		return &type_opaque_shape(type)->shape;
	if (type_is_record(type) && depth < DEPTH_MAX)
		shape = record_shape(checker, type, depth);
	else if (type->kind == TYPE_ARRAY && depth < DEPTH_MAX)
		shape = array_shape(checker, type, depth);
	else if (is_word && (type_is_integer(type) || type->kind == TYPE_POINTER ||
			     (type->kind == TYPE_FLOAT && size >= 4)))
		shape = scalar_shape(checker, type);
	else if (type->kind == TYPE_INT && size == sizeof(__int128))
		shape.show = type->is_signed ? SHOW_WIDE : SHOW_WIDE_UNSIGNED;
	known = shape_keep(checker, shape);
	map_put(checker->shapes, (uintptr_t)type, (void *)known);
	return known;
}

const struct shape *shape_of_type(struct checker *checker, const struct type *type)
{
	return shape_build(checker, type, 0);
}
