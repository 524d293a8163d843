/* Decides how a value gets into a record and how it is shown: as text, or by its type. */
#include <netinet/in.h>
#include <string.h>
#include <sys/un.h>

#include "compiler/check/check.h"
#include "sites/finder.h"

/* A struct with more parts than this is copied as it is, and shows its strings as pointers. */
#define GROUP_PARTS_MAX 64
#define SURVEY_VISITS_MAX 4096
#define OBJECT_SIZE_MAX 16384

/* The strings of Go and Rust, which have a length rather than a NUL. */
static const struct counted_string {
	const char *type, *pointer, *length;
} counted_strings[] = { { "string", "str", "len" }, { "&str", "data_ptr", "length" } };

struct typed typed_capture(const struct checker *checker, struct capture capture,
			   const struct shape *shape)
{
	return (struct typed){ &type_void, checker->make.span, HELD_CAPTURE, .capture = capture,
			       .shape = shape };
}

static bool counted_string_members(const struct type *type, struct type_member *pointer,
				   struct type_member *length)
{
	type = type_strip(type);
	for (size_t i = 0; i < ARRAY_SIZE(counted_strings) && type->kind == TYPE_STRUCT; i++) {
		const struct counted_string *row = &counted_strings[i];

		if (type->name && !strcmp(type->name, row->type) &&
		    type_member_find(type, row->pointer, pointer) &&
		    kind_of(pointer->type) == TYPE_POINTER &&
		    type_member_find(type, row->length, length) && type_is_integer(length->type))
			return true;
	}
	return false;
}

bool type_is_text(const struct type *type)
{
	struct type_member pointer, length;

	if (kind_of(type) == TYPE_POINTER || kind_of(type) == TYPE_ARRAY)
		return type_strip(type_target(type))->is_char;
	return counted_string_members(type, &pointer, &length);
}

static const struct expr *member_bits(struct checker *checker, const struct typed *whole,
				      const struct type_member *member)
{
	struct typed part = typed_part(checker, whole, member);

	return typed_bits(checker, &part);
}

struct sonde_error *typed_to_text(struct checker *checker, struct typed *typed, uint32_t limit)
{
	struct capture capture = { CAPTURE_STRING, .limit = limit };
	struct type_member pointer, length;

	if (typed->held == HELD_CAPTURE) {
		/* A test reads as much as it needs, whatever the limit on printed strings. */
		if (typed->capture.kind == CAPTURE_STRING || typed->capture.kind == CAPTURE_BYTES)
			typed->capture.limit = MAX(typed->capture.limit, limit);
		return NULL;
	}
	if (counted_string_members(typed->type, &pointer, &length)) {
		capture.kind = CAPTURE_BYTES;
		capture.value = member_bits(checker, typed, &pointer);
		capture.size = member_bits(checker, typed, &length);
		*typed = typed_capture(checker, capture, &shape_string);
		return NULL;
	}

	uint64_t size = kind_of(typed->type) == TYPE_ARRAY ? type_size(typed->type) : 0;

	if (size && size <= 8 && typed->held == HELD_PIECES) {
		*typed = typed_capture(
			checker,
			(struct capture){ CAPTURE_INT, typed_bits(checker, typed), .limit = size },
			&shape_string);
		return NULL;
	}
	if (size && size <= limit)
		capture = (struct capture){ CAPTURE_CHARS, .limit = size };
	TRY(typed_to_address(checker, typed, "a string"));
	capture.value = typed->expr;
	*typed = typed_capture(checker, capture, &shape_string);
	return NULL;
}

bool type_is_socket_address(const struct type *type)
{
	static const char *const names[] = { "sockaddr",
					     "sockaddr_in",
					     "sockaddr_in6",
					     "sockaddr_un",
					     "sockaddr_nl",
					     "sockaddr_storage",
					     "__kernel_sockaddr_storage",
					     "sockaddr_unsized" };

	type = type_strip(type);
	for (size_t i = 0; i < ARRAY_SIZE(names) && type->kind == TYPE_STRUCT && type->name; i++) {
		if (!strcmp(type->name, names[i]))
			return true;
	}
	return false;
}

/* Its family, not its declared type, says how long it is. */
static struct typed socket_address_capture(struct checker *checker, const struct expr *address)
{
	static const struct {
		int family, size;
	} sizes[] = { { AF_INET6, sizeof(struct sockaddr_in6) },
		      { AF_UNIX, sizeof(struct sockaddr_un) },
		      { AF_NETLINK, 12 } };
	const struct expr_maker *make = &checker->make;
	const struct expr *family = expr_load(make, address, sizeof(sa_family_t));
	const struct expr *size = expr_constant(make, sizeof(struct sockaddr));

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		size = expr_select(make, expr_with(make, family, OP_EQ, sizes[i].family),
				   expr_constant(make, sizes[i].size), size);
	return typed_capture(checker,
			     (struct capture){ CAPTURE_BYTES, address, size,
					       .limit = sizeof(struct sockaddr_un) },
			     shape_shown(checker, &shape_bytes, SHOW_SOCKADDR));
}

/* What printing a struct or an array would involve. */
struct survey {
	unsigned parts; /* that it would have as a group */
	unsigned visits;
	bool points_to_text;
	bool varies; /* it has a virtual base or a Rust enum, so its bytes alone do not describe it
		      */
	const char *unknown; /* a class in it whose members the debug data lacks */
};

static void parts_survey(const struct type *type, bool in_array, struct survey *survey)
{
	type = type_strip(type);
	if (++survey->visits > SURVEY_VISITS_MAX)
		return;
	if (type_is_text(type)) {
		survey->points_to_text |= type->kind != TYPE_ARRAY && !in_array;
		return;
	}
	if (type->kind == TYPE_ARRAY)
		parts_survey(type_target(type), true, survey);
	if (type->kind != TYPE_STRUCT)
		return;
	if (type->is_declaration)
		survey->unknown = type->name;
	survey->varies |= type->virtual_base_count;
	survey->parts += in_array ? 0 : type->member_count;
	for (uint32_t i = 0; i < type->member_count; i++) {
		survey->varies |= !!type->members[i].variant;
		parts_survey(type->members[i].type, in_array, survey);
	}
	for (uint32_t i = 0; i < type->virtual_base_count; i++)
		parts_survey(type->virtual_bases[i].type, in_array, survey);
}

static bool needs_group(struct checker *checker, const struct typed *typed)
{
	struct survey survey = {};

	parts_survey(typed->type, false, &survey);
	if (survey.unknown && checker->site->finder)
		finder_warn(
			checker->site->finder,
			"the debug data only declares %s, so its members are left out; clang describes it with -fstandalone-debug",
			survey.unknown);
	return typed->held == HELD_PIECES || (survey.varies && type_size(typed->type)) ||
	       (survey.points_to_text && survey.parts <= GROUP_PARTS_MAX);
}

struct group {
	const struct type *type;
	VECTOR(struct capture) parts;
	VECTOR(struct member) members;
	struct map virtual_bases; /* those that were added: a diamond leads to one twice */
};

static void group_free(struct group *group)
{
	vector_free(&group->parts);
	vector_free(&group->members);
	map_free(&group->virtual_bases);
}

static struct sonde_error *describe(struct checker *checker, struct typed *typed, unsigned *budget);
static struct sonde_error *group_describe(struct checker *checker, struct typed *typed,
					  unsigned *budget);
static struct sonde_error *group_add(struct checker *checker, const struct typed *whole,
				     unsigned *budget, struct group *group);

static struct sonde_error *member_add(struct checker *checker, const struct typed *whole,
				      struct type_member member, unsigned *budget,
				      struct group *group)
{
	const struct enum_variant *variant = TAKE(member.variant);
	struct typed part = typed_part(checker, whole, &member);

	if (!(*budget)--)
		return error_at(whole->span,
				"this has too many parts to print here; name the ones that matter");
	if (!member.name && type_is_record(member.type))
		return group_add(checker, &part, budget, group);
	if (!member.name || !type_size(member.type))
		return NULL;
	if (variant) {
		TRY(group_describe(checker, &part, budget));
		part.capture.size = variant_is_in_use(checker, whole, variant);
	} else {
		TRY(describe(checker, &part, budget));
	}
	if (part.capture.kind == CAPTURE_SCALAR)
		part.capture = (struct capture){ CAPTURE_INT, part.capture.value,
						 .limit = part.shape->size };
	vector_push(&group->parts, part.capture);
	vector_push(&group->members,
		    (struct member){ .name = type_member_label(checker->make.arena, group->type,
							       whole->type, &member),
				     .shape = part.shape });
	return NULL;
}

static struct sonde_error *group_add(struct checker *checker, const struct typed *whole,
				     unsigned *budget, struct group *group)
{
	const struct type *type = type_strip(whole->type);
	bool is_enum = type->member_count && type->members[type->member_count - 1].variant;

	for (uint64_t i = 0; type->kind == TYPE_ARRAY && i < type->length; i++) {
		struct type_member element = { "", type_target(type),
					       .bit_offset = i * type_size(type_target(type)) * 8 };

		TRY(member_add(checker, whole, element, budget, group));
	}
	/* A Rust enum's tag may be just some bits of a variant's member, and is not shown. */
	for (uint32_t i = 0; i < type->member_count; i++)
		if (!is_enum || type->members[i].variant)
			TRY(member_add(checker, whole, type->members[i], budget, group));
	for (uint32_t i = 0; i < type->virtual_base_count; i++) {
		uintptr_t key = (uintptr_t)type_strip(type->virtual_bases[i].type);

		if (map_get(&group->virtual_bases, key))
			continue;
		map_put(&group->virtual_bases, key, group);
		TRY(member_add(checker, whole, type->virtual_bases[i], budget, group));
	}
	return NULL;
}

/* Member by member: for what lies in several places, points to strings, or varies in layout. */
static struct sonde_error *group_describe(struct checker *checker, struct typed *typed,
					  unsigned *budget)
{
	CLEANUP(group_free) struct group group = { .type = typed->type };
	struct shape *shape = arena_new(checker->make.arena, struct shape);

	TRY(group_add(checker, typed, budget, &group));
	if (kind_of(typed->type) == TYPE_ARRAY && group.members.count)
		*shape = (struct shape){ SHAPE_LIST, .element = group.members.items[0].shape };
	else
		*shape =
			(struct shape){ SHAPE_GROUP,
					.members = vector_keep(&group.members, checker->make.arena),
					.member_count = group.members.count };

	/* A struct behind a bad pointer is one fault, not one for each member. */
	const struct expr *readable =
		typed->held == HELD_MEMORY ? expr_load(&checker->make, typed->expr, 1) : NULL;

	*typed = typed_capture(
		checker,
		(struct capture){ CAPTURE_GROUP, readable,
				  .parts = vector_keep(&group.parts, checker->make.arena),
				  .part_count = group.parts.count },
		shape);
	return NULL;
}

static struct sonde_error *object_describe(struct checker *checker, struct typed *typed)
{
	uint64_t size = type_size(typed->type);

	if (!size && !typed->size)
		return error_at(typed->span, "the size of %s is not known, so it cannot be printed",
				checker_type_text(checker, typed->type));

	struct capture capture = {
		CAPTURE_BYTES, typed->expr,
		.size = typed->size ?: expr_constant(&checker->make, (int64_t)size)
	};

	capture.limit = kind_of(typed->type) == TYPE_ARRAY ? checker_string_size(checker) * 4
							   : OBJECT_SIZE_MAX;
	capture.limit = MIN(capture.limit, MIN(size ?: capture.limit, OBJECT_SIZE_MAX));
	*typed = typed_capture(checker, capture, shape_of_type(checker, typed->type));
	return NULL;
}

static struct sonde_error *describe(struct checker *checker, struct typed *typed, unsigned *budget)
{
	if (typed->held == HELD_CAPTURE)
		return NULL;
	if (type_is_text(typed->type) &&
	    (typed->held != HELD_PIECES || kind_of(typed->type) != TYPE_ARRAY ||
	     type_size(typed->type) <= 8))
		return typed_to_text(checker, typed, checker_string_size(checker));
	if (kind_of(typed->type) == TYPE_FUNCTION)
		TRY(typed_to_scalar(checker, typed));
	if (kind_of(typed->type) == TYPE_POINTER &&
	    type_is_socket_address(type_target(typed->type))) {
		*typed = socket_address_capture(checker, typed_bits(checker, typed));
		return NULL;
	}
	if (typed->held == HELD_MEMORY && type_is_socket_address(typed->type)) {
		*typed = socket_address_capture(checker, typed->expr);
		return NULL;
	}

	const struct shape *shape = typed->shape ?: shape_of_type(checker, typed->type);
	bool has_parts = type_is_record(typed->type) || kind_of(typed->type) == TYPE_ARRAY;

	if (shape_is_scalar(shape)) {
		*typed = typed_capture(
			checker,
			(struct capture){ CAPTURE_SCALAR, .value = typed_bits(checker, typed) },
			typed->show ? shape_shown(checker, shape, typed->show) : shape);
		return NULL;
	}
	if (typed->held == HELD_PIECES && (!typed->piece_count || !has_parts)) {
		const char *why = typed->piece_count ? "split over registers" : typed->missing;

		*typed = typed_capture(checker,
				       (struct capture){ CAPTURE_SCALAR,
							 .value = expr_fault(&checker->make, why) },
				       &shape_s64);
		return NULL;
	}
	return needs_group(checker, typed) ? group_describe(checker, typed, budget)
					   : object_describe(checker, typed);
}

struct sonde_error *describe_by_type(struct checker *checker, struct typed *typed)
{
	unsigned budget = GROUP_PARTS_MAX * 2;

	return describe(checker, typed, &budget);
}
