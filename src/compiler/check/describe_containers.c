/*
 * Decides how a library's container gets into a record: as the text or the elements that it holds.
 */
#include "compiler/check/containers.h"

/* Of elements that each need code of their own, as strings do. */
#define ELEMENTS_MAX 16U
#define STRINGS_MAX 32
#define STRINGS_SIZE_MAX 16384

/* Of the spare parts, for one list or for the target of one pointer. */
#define SHARE_MAX 64
#define DEPTH_MAX 3

/* An array of plain elements takes the room of so many strings. */
#define ARRAY_PARTS 4

struct typed typed_name(struct checker *checker, const char *name)
{
	struct arena *arena = checker->make.arena;
	struct names names = { .items = arena_copy(arena, &(struct name){ .text = name },
						   sizeof(struct name)),
			       .count = 1 };
	struct shape shape = { SHAPE_INT, SHOW_ENUM, 1,
			       .names = arena_copy(arena, &names, sizeof(names)) };

	return typed_capture(
		checker,
		(struct capture){ CAPTURE_SCALAR, .value = expr_constant(&checker->make, 0) },
		arena_copy(arena, &shape, sizeof(shape)));
}

struct typed container_text(struct checker *checker, const struct typed *typed,
			    const struct container *container, uint32_t limit)
{
	struct elements bytes = container_elements(checker, typed, container);
	bool is_text = container->kind == CONTAINER_TEXT;

	return typed_capture(checker,
			     (struct capture){ CAPTURE_BYTES, bytes.address, bytes.count, limit,
					       .is_text = is_text },
			     is_text ? &shape_string : &shape_bytes);
}

static void budget_spend(struct budget *budget, unsigned parts)
{
	budget->spare -= MIN(budget->spare, parts);
}

/* A record's room is limited too, and a part stands for that of a string of the usual size. */
static unsigned room_cost(const struct typed *described)
{
	return capture_size(&described->capture) / STRING_SIZE_DEFAULT;
}

/* Describes an element or a target with `share` parts. Returns how many it took, or 0 if more. */
static unsigned inner_describe(struct checker *checker, struct typed *typed,
			       const struct budget *outer, unsigned share)
{
	struct budget budget = { share, share, outer->depth + 1 };

	if (!share || outer->depth >= DEPTH_MAX)
		return 0;

	AUTO_ERROR struct sonde_error *error = describe_within(checker, typed, &budget);

	if (error)
		return 0;

	unsigned cost = MAX(2 * share - budget.parts - budget.spare, room_cost(typed));

	return room_cost(typed) > share ? 0 : MAX(cost, 1);
}

static unsigned share_of(const struct budget *budget)
{
	return MIN(budget->depth ? budget->spare / 2 : budget->spare, SHARE_MAX);
}

static struct typed array_describe(struct checker *checker, const struct type *element,
				   struct elements elements)
{
	uint32_t size = type_size(element), room = checker_string_size(checker) * ARRAY_PARTS;
	struct shape shape = { SHAPE_ARRAY, .element = shape_of_type(checker, element) };

	return typed_capture(
		checker,
		(struct capture){ CAPTURE_BYTES, elements.address,
				  expr_with(&checker->make, elements.count, OP_MUL, size),
				  .limit = MIN(room, STRING_SIZE_MAX) / size * size },
		arena_copy(checker->make.arena, &shape, sizeof(shape)));
}

/* Each element is described with the same share, so that all come out with one shape. */
static struct typed list_describe(struct checker *checker, const struct type *element,
				  struct elements elements, struct budget *budget)
{
	const struct expr_maker *make = &checker->make;
	unsigned share = share_of(budget), size = type_size(element), count = size ? 1 : 0;
	CLEANUP(group_free) struct group list = {};

	for (unsigned i = 0; i < count; i++) {
		struct typed part =
			typed_memory(checker, element,
				     expr_with(make, elements.address, OP_ADD, (int64_t)i * size));
		unsigned cost = inner_describe(checker, &part, budget, share);

		if (!cost)
			break;
		count = MIN(share / cost, ELEMENTS_MAX >> budget->depth);
		budget_spend(budget, cost);
		group_push(&list, NULL, part, expr_with(make, elements.count, OP_GT, i));
	}
	return group_close(checker, &list,
			   (struct capture){ CAPTURE_LIST, elements.address,
					     .size = expr_with(make, elements.count, OP_GT,
							       (int64_t)list.parts.count) },
			   SHOW_PLAIN);
}

static struct typed sequence_describe(struct checker *checker, const struct typed *typed,
				      const struct container *sequence, struct budget *budget)
{
	struct elements elements = container_elements(checker, typed, sequence);
	const struct type *element = type_strip(sequence->element);
	uint64_t size = type_size(element);

	if (element->kind == TYPE_INT && size == 1 && (element->is_char || !element->is_signed))
		return container_text(checker, typed, sequence, checker_string_size(checker));
	if (!size || size > checker_string_size(checker) || !type_is_flat(element))
		return list_describe(checker, element, elements, budget);

	struct typed array = array_describe(checker, element, elements);

	budget_spend(budget, room_cost(&array));
	return array;
}

static struct sonde_error *optional_describe(struct checker *checker, struct typed *typed,
					     const struct container *optional,
					     struct budget *budget)
{
	const struct expr *has_value = member_bits(checker, typed, &optional->extent);
	struct typed value = typed_part(checker, typed, &optional->data);
	CLEANUP(group_free) struct group choice = {};

	if (!budget->parts--)
		return error_at(typed->span, TOO_MANY_PARTS);
	TRY(describe_within(checker, &value, budget));
	group_push(&choice, "value", value, has_value);
	group_push(&choice, "nullopt", typed_name(checker, "nullopt"), NULL);
	*typed = group_close(checker, &choice,
			     (struct capture){ CAPTURE_CHOICE, .value = has_value }, SHOW_CHOICE);
	return NULL;
}

/* A target that is too large, too deep or perhaps freed is left out, and its address is printed. */
static struct sonde_error *pointer_describe(struct checker *checker, struct typed *typed,
					    const struct container *pointer, struct budget *budget)
{
	struct typed target = container_content(checker, typed, pointer);
	unsigned cost = pointer->is_transparent && target.expr->kind != EXPR_FAULT
				? inner_describe(checker, &target, budget, share_of(budget))
				: 0;

	if (!cost)
		return typed_to_scalar(checker, typed);
	budget_spend(budget, cost);
	*typed = target;
	return NULL;
}

struct sonde_error *container_describe(struct checker *checker, const struct container *container,
				       struct typed *typed, struct budget *budget)
{
	switch (container->kind) {
	case CONTAINER_SEQUENCE:
		*typed = sequence_describe(checker, typed, container, budget);
		return NULL;
	case CONTAINER_OPTIONAL:
		return optional_describe(checker, typed, container, budget);
	case CONTAINER_POINTER:
		return pointer_describe(checker, typed, container, budget);
	case CONTAINER_INTERFACE:
		if (budget->spare >= INTERFACE_PARTS && interface_describe(checker, typed))
			budget_spend(budget, INTERFACE_PARTS);
		return NULL;
	default:
		return NULL;
	}
}

struct typed strings_describe(struct checker *checker, const struct typed *array)
{
	const struct expr_maker *make = &checker->make;
	const struct expr *address = typed_bits(checker, array), *string;
	uint32_t limit = checker_string_size(checker), word = site_word_size(checker->site);
	uint32_t count = MIN(STRINGS_MAX, STRINGS_SIZE_MAX / limit);
	CLEANUP(group_free) struct group list = {};

	for (uint32_t i = 0;; i++) {
		string = expr_load(make, expr_with(make, address, OP_ADD, (int64_t)i * word), word);
		if (i == count)
			break;
		group_push(&list, NULL,
			   typed_capture(checker,
					 (struct capture){ CAPTURE_STRING, string, .limit = limit },
					 &shape_string),
			   string);
	}
	return group_close(checker, &list, (struct capture){ CAPTURE_LIST, .size = string },
			   SHOW_PLAIN);
}
