/* Decides how a value gets into a record and how it is shown: as text, or by its type. */
#include <netinet/in.h>
#include <string.h>
#include <sys/un.h>

#include "compiler/check/containers.h"
#include "sites/finder.h"

/* A struct with more parts than this is copied as it is, and shows its strings as pointers. */
#define GROUP_PARTS_MAX 64
#define SURVEY_VISITS_MAX 4096
#define OBJECT_SIZE_MAX 16384

/* What one value, and all of a probe's together, may spend on elements and targets of pointers. */
#define SPARE_PARTS_MAX 96
#define PROBE_SPARE_PARTS_MAX 160

/* Damaged debug data can describe a reference to itself. */
#define REFERENCES_MAX 8

struct typed typed_capture(const struct checker *checker, struct capture capture,
			   const struct shape *shape)
{
	return (struct typed){ &type_void, checker->make.span, HELD_CAPTURE, .capture = capture,
			       .shape = shape };
}

bool type_is_text(const struct type *type)
{
	if (kind_of(type) == TYPE_POINTER || kind_of(type) == TYPE_ARRAY)
		return type_strip(type)->language != LANGUAGE_RUST &&
		       type_strip(type_target(type))->is_char;
	return container_of_type(type).kind == CONTAINER_TEXT;
}

static bool is_bytes(const struct container *container)
{
	return container->kind == CONTAINER_TEXT ||
	       (container->kind == CONTAINER_SEQUENCE && kind_of(container->element) == TYPE_INT &&
		type_size(container->element) == 1);
}

bool type_has_own_text(const struct type *type)
{
	struct container container = container_of_type(type);

	for (int i = 0; i < REFERENCES_MAX && container.is_transparent; i++) {
		type = container.element;
		container = container_of_type(type);
	}
	return type_has_variants(type) ||
	       (container.kind && container.kind != CONTAINER_POINTER && !is_bytes(&container));
}

struct sonde_error *typed_to_text(struct checker *checker, struct typed *typed, uint32_t limit)
{
	struct capture capture = { CAPTURE_STRING, .limit = limit };
	struct typed behind = *typed;

	if (typed->held == HELD_CAPTURE) {
		if (typed->capture.kind == CAPTURE_JOINED)
			typed->capture.limit =
				MIN(MAX(typed->capture.limit, limit), JOINED_SIZE_MAX);
		/* A test reads as much as it needs, whatever the limit on printed strings. */
		if (typed->capture.kind == CAPTURE_STRING || typed->capture.kind == CAPTURE_BYTES)
			typed->capture.limit = MAX(typed->capture.limit, limit);
		return NULL;
	}

	struct container container = typed_container_behind(checker, &behind);

	if (is_bytes(&container)) {
		container.kind = CONTAINER_TEXT;
		*typed = container_text(checker, &behind, &container, limit);
		return NULL;
	}
	if (go_error_to_text(checker, typed, limit))
		return NULL;
	if (container.kind == CONTAINER_OPTIONAL && type_is_text(container.element)) {
		*typed = container_content(checker, &behind, &container);
		return typed_to_text(checker, typed, limit);
	}
	if (type_has_variants(behind.type))
		*typed = variant_name(checker, &behind);
	else if (container.kind &&
		 (container.kind != CONTAINER_POINTER || type_size(container.element) != 1))
		return error_at(typed->span, "a string is needed here, but this is %s",
				checker_type_text(checker, typed->type));
	else if (kind_of(behind.type) == TYPE_ARRAY)
		*typed = behind;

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
	bool has_containers;
	/* It has a virtual base or a Rust enum, so its bytes alone do not describe it. */
	bool varies;
	const char *unknown; /* a class in it whose members the debug data lacks */
};

static void parts_survey(const struct type *type, bool in_array, struct survey *survey)
{
	type = type_strip(type);
	if (++survey->visits > SURVEY_VISITS_MAX)
		return;
	if (container_of_type(type).kind) {
		survey->has_containers = true;
		return;
	}
	if (type_is_text(type)) {
		survey->points_to_text |= type->kind != TYPE_ARRAY && !in_array;
		return;
	}
	if (type->kind == TYPE_ARRAY) {
		bool had_containers = survey->has_containers;

		survey->has_containers = false;
		parts_survey(type_target(type), true, survey);
		/*
		 * An array of containers is printed element by element, and each counts as a few.
		 */
		if (survey->has_containers)
			survey->parts += 4 * MIN(type->length, GROUP_PARTS_MAX);
		survey->has_containers |= had_containers;
	}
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

bool type_is_flat(const struct type *type)
{
	struct survey survey = {};

	parts_survey(type, false, &survey);
	return !survey.points_to_text && !survey.has_containers && !survey.varies;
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
	       ((survey.points_to_text || survey.has_containers) &&
		survey.parts <= GROUP_PARTS_MAX);
}

void group_free(struct group *group)
{
	vector_free(&group->parts);
	vector_free(&group->members);
}

void group_push(struct group *group, const char *name, struct typed part,
		const struct expr *condition)
{
	if (part.capture.kind == CAPTURE_SCALAR)
		part.capture = (struct capture){ CAPTURE_INT, part.capture.value,
						 .limit = part.shape->size };
	part.capture.condition = condition;
	vector_push(&group->parts, part.capture);
	vector_push(&group->members, (struct member){ .name = name, .shape = part.shape });
}

struct typed group_close(struct checker *checker, struct group *group, struct capture capture,
			 enum show show)
{
	struct arena *arena = checker->make.arena;
	struct shape shape = { SHAPE_LIST, .element = group->members.count
							      ? group->members.items->shape
							      : &shape_s64 };

	if (capture.kind != CAPTURE_LIST)
		shape = (struct shape){ SHAPE_GROUP, show,
					.members = vector_keep(&group->members, arena),
					.member_count = group->members.count };
	capture.parts = vector_keep(&group->parts, arena);
	capture.part_count = group->parts.count;
	return typed_capture(checker, capture, arena_copy(arena, &shape, sizeof(shape)));
}

/* A struct or an array that is described member by member. */
struct object {
	const struct type *type;
	struct group group;
	unsigned element_spare;
	struct map virtual_bases; /* those that were added: a diamond leads to one twice */
};

static void object_free(struct object *object)
{
	group_free(&object->group);
	map_free(&object->virtual_bases);
}

static struct sonde_error *group_describe(struct checker *checker, struct typed *typed,
					  struct budget *budget);
static struct sonde_error *members_add(struct checker *checker, const struct typed *whole,
				       struct budget *budget, struct object *object);

static struct sonde_error *member_add(struct checker *checker, const struct typed *whole,
				      struct type_member member, struct budget *budget,
				      struct object *object)
{
	const struct enum_variant *variant = TAKE(member.variant);
	struct typed part = typed_part(checker, whole, &member);
	bool is_unit = !type_size(member.type) && record_show(member.type) == SHOW_TUPLE;

	if (!budget->parts--)
		return error_at(whole->span, TOO_MANY_PARTS);
	if (!member.name && type_is_record(member.type))
		return members_add(checker, &part, budget, object);
	if (!member.name || (!type_size(member.type) && !is_unit))
		return NULL;
	if (kind_of(whole->type) == TYPE_ARRAY) {
		/*
		 * The elements must all come out with one shape, so none gets what another leaves.
		 */
		struct budget own = { budget->parts, object->element_spare, budget->depth };

		TRY(describe_within(checker, &part, &own));
		budget->parts = own.parts;
		budget->spare -= object->element_spare - own.spare;
	} else {
		TRY((variant || is_unit ? group_describe : describe_within)(checker, &part,
									    budget));
	}
	group_push(&object->group,
		   type_member_label(checker->make.arena, object->type, whole->type, &member), part,
		   variant ? variant_is_in_use(checker, whole, variant) : NULL);
	return NULL;
}

static struct sonde_error *members_add(struct checker *checker, const struct typed *whole,
				       struct budget *budget, struct object *object)
{
	const struct type *type = type_strip(whole->type);

	for (uint64_t i = 0; type->kind == TYPE_ARRAY && i < type->length; i++) {
		struct type_member element = { "", type_target(type),
					       .bit_offset = i * type_size(type_target(type)) * 8 };

		TRY(member_add(checker, whole, element, budget, object));
	}
	/* A Rust enum's tag may be just some bits of a variant's member, and is not shown. */
	for (uint32_t i = 0; i < type->member_count; i++)
		if (!type_has_variants(type) || type->members[i].variant)
			TRY(member_add(checker, whole, type->members[i], budget, object));
	for (uint32_t i = 0; i < type->virtual_base_count; i++) {
		uintptr_t key = (uintptr_t)type_strip(type->virtual_bases[i].type);

		if (map_get(&object->virtual_bases, key))
			continue;
		map_put(&object->virtual_bases, key, object);
		TRY(member_add(checker, whole, type->virtual_bases[i], budget, object));
	}
	return NULL;
}

/* Member by member: for what lies in several places, points to strings, or varies in layout. */
static struct sonde_error *group_describe(struct checker *checker, struct typed *typed,
					  struct budget *budget)
{
	CLEANUP(object_free)
	struct object object = { typed->type,
				 .element_spare =
					 budget->spare / (type_strip(typed->type)->length ?: 1) };
	struct capture capture = { .kind = CAPTURE_GROUP };
	enum show show = record_show(typed->type);

	TRY(members_add(checker, typed, budget, &object));
	if (kind_of(typed->type) == TYPE_ARRAY && object.group.parts.count)
		capture =
			(struct capture){ CAPTURE_LIST, .size = expr_constant(&checker->make, 0) };
	if (type_has_variants(typed->type)) {
		capture.kind = CAPTURE_CHOICE;
		show = SHOW_VARIANT;
	}
	/* A struct behind a bad pointer is one fault, not one for each member. */
	if (typed->held == HELD_MEMORY && type_size(typed->type))
		capture.value = expr_load(&checker->make, typed->expr, 1);
	*typed = group_close(checker, &object.group, capture, show);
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

/* A system call's arrays of strings, which are argv and envp, end with NULL. */
static bool is_string_list(const struct checker *checker, const struct type *type)
{
	const struct site *site = checker->site;

	return (site->point.kind == POINT_SYSCALL ||
		(site->point.kind == POINT_TRACEPOINT && !strcmp(site->category, "syscalls"))) &&
	       kind_of(type) == TYPE_POINTER && kind_of(type_target(type)) == TYPE_POINTER &&
	       type_is_text(type_target(type));
}

struct sonde_error *describe_within(struct checker *checker, struct typed *typed,
				    struct budget *budget)
{
	struct container container = typed_container(checker, typed);

	if (typed->held != HELD_PIECES || typed->piece_count)
		TRY(container_describe(checker, &container, typed, budget));
	if (is_string_list(checker, typed->type) && checker->site->finder)
		*typed = strings_describe(checker, typed);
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
	unsigned left = PROBE_SPARE_PARTS_MAX - checker->spare_parts_spent;
	unsigned spare = MIN(left, SPARE_PARTS_MAX);
	struct budget budget = { GROUP_PARTS_MAX * 2, .spare = spare };

	TRY(describe_within(checker, typed, &budget));
	/* A script's statements each have a record of their own. */
	if (!checker->script)
		checker->spare_parts_spent += spare - budget.spare;
	return NULL;
}
