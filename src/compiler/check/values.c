/* Checks the values that are kept in locals: their types, their places, copies and comparisons. */
#include <ctype.h>

#include "compiler/check/dialect.h"
#include "compiler/check/library.h"

/* Up to this size, a literal is stored and two values are compared word by word, in line. */
#define INLINE_SIZE_MAX 64

/* These two are told from other types by their addresses. */
static const struct type string_char = { TYPE_INT, "char", 1, .is_signed = true, .is_char = true };
static const char tuple_name[] = "tuple";

const struct type *type_string(struct arena *arena, uint64_t length)
{
	return type_array_of(arena, &string_char, MAX(length, 1));
}

bool type_is_string(const struct type *type)
{
	return type->kind == TYPE_ARRAY && type->target == &string_char;
}

bool type_is_tuple(const struct type *type)
{
	return type->name == tuple_name;
}

bool type_has_labels(const struct type *tuple)
{
	return !isdigit((uint8_t)tuple->members[0].name[0]);
}

bool typed_is_text(const struct typed *value)
{
	return value->held == HELD_CAPTURE ||
	       (type_is_text(value->type) && kind_of(value->type) != TYPE_POINTER);
}

const char *typed_literal_text(const struct checker *checker, const struct typed *value)
{
	if (value->held != HELD_MEMORY || value->expr->kind != EXPR_LITERAL ||
	    !typed_is_text(value))
		return NULL;
	return checker->constants->bytes.bytes + value->expr->number;
}

const struct type *type_tuple(struct arena *arena, struct type_member *members, uint32_t count)
{
	struct type tuple = { TYPE_STRUCT, tuple_name, .members = members, .member_count = count };

	for (uint32_t i = 0; i < count; i++) {
		members[i].bit_offset = tuple.size * 8;
		tuple.size += stored_size(members[i].type);
	}
	return arena_copy(arena, &tuple, sizeof(tuple));
}

const char *stored_type_text(const struct checker *checker, const struct type *type)
{
	struct arena *arena = checker->make.arena;
	const char *text = "";

	if (type_is_string(type) || type_is_integer(type))
		return type_is_string(type) ? "a string" : "an integer";
	if (type_opaque_shape(type))
		return arena_printf(arena, "a value of type %s", type->name);
	if (!type_is_tuple(type) || type_has_labels(type))
		return script_type_text(checker, type);
	for (uint32_t i = 0; i < type->member_count; i++)
		text = arena_printf(arena, "%s%s%s", text, i ? ", " : "",
				    stored_type_text(checker, type->members[i].type));
	return arena_printf(arena, "(%s)", text);
}

static struct sonde_error *text_to_stored(struct checker *checker, struct typed *value,
					  const struct type **type)
{
	uint32_t limit = checker_string_size(checker);

	if (value->held != HELD_CAPTURE && kind_of(value->type) == TYPE_ARRAY)
		limit = MIN(type_size(value->type), STRING_SIZE_MAX) ?: limit;
	*type = type_string(checker->make.arena, limit);
	if (value->held == HELD_MEMORY &&
	    (type_is_string(value->type) || value->expr->kind == EXPR_LITERAL) &&
	    kind_of(value->type) == TYPE_ARRAY)
		return NULL;
	TRY(typed_to_text(checker, value, limit));
	if (value->shape->kind != SHAPE_STRING || value->shape->show != SHOW_PLAIN)
		return error_at(value->span, "this can be printed, but not kept");
	if (capture_may_be_cut(&value->capture))
		*type = type_string(checker->make.arena, limit + trailer_size(checker));
	return NULL;
}

struct sonde_error *typed_to_stored(struct checker *checker, struct typed *value,
				    const struct type **type)
{
	*type = value->type;
	if (typed_is_nothing(value))
		return error_at(value->span, "this gives no value%s", value->missing ?: "");
	if (typed_is_text(value))
		return text_to_stored(checker, value, type);
	if (type_is_record(*type) || kind_of(*type) == TYPE_ARRAY) {
		if (value->held == HELD_MEMORY && type_size(*type) &&
		    type_size(*type) <= LOCALS_SIZE_MAX)
			return NULL;
		return error_at(value->span, "%s cannot be kept whole here; name a part of it",
				checker_type_text(checker, *type));
	}
	TRY(typed_to_scalar(checker, value));
	*type = value->type;
	return NULL;
}

/* Records match by the names of their members, in whatever order those were written. */
static const struct type_member *part_find(const struct type *tuple, const char *name)
{
	for (uint32_t i = 0; i < tuple->member_count; i++) {
		if (!strcmp(tuple->members[i].name, name))
			return &tuple->members[i];
	}
	return NULL;
}

static const struct type *tuple_merge(struct arena *arena, const struct type *a,
				      const struct type *b)
{
	if (a->member_count != b->member_count)
		return NULL;

	struct type_member *members =
		arena_copy(arena, a->members, a->member_count * sizeof(*members));
	bool has_grown = false;

	for (uint32_t i = 0; i < a->member_count; i++) {
		const struct type_member *other = part_find(b, members[i].name);

		members[i].type = other ? type_merge(arena, members[i].type, other->type) : NULL;
		if (!members[i].type)
			return NULL;
		has_grown |= members[i].type != a->members[i].type;
	}
	return has_grown ? type_tuple(arena, members, a->member_count) : a;
}

const struct type *type_merge(struct arena *arena, const struct type *a, const struct type *b)
{
	if (type_is_integer(a) && type_is_integer(b))
		return integers_merge(a, b);
	if (type_is_scalar(a) && type_is_scalar(b) && kind_of(a) != kind_of(b))
		return kind_of(a) == TYPE_POINTER ? a : b;
	if (type_is_string(a) && type_is_string(b))
		return a->length >= b->length ? a : b;
	if (type_opaque_shape(a) && type_opaque_shape(b) && a->name == b->name)
		return a->size >= b->size ? a : b;
	if (type_is_tuple(a) && type_is_tuple(b))
		return tuple_merge(arena, a, b);
	if (type_is_string(a) || type_is_string(b) || type_size(a) != type_size(b))
		return NULL;
	if (kind_of(a) == TYPE_ARRAY && kind_of(b) == TYPE_ARRAY &&
	    type_is_integer(type_target(a)) && type_is_integer(type_target(b)))
		return type_size(type_target(a)) == type_size(type_target(b)) ? a : NULL;
	return strcmp(type_text(arena, type_strip(a), NULL), type_text(arena, type_strip(b), NULL))
		       ? NULL
		       : a;
}

bool types_lie_alike(const struct type *type, const struct type *merged)
{
	for (uint32_t i = 0; type_is_tuple(type) && i < type->member_count; i++) {
		if (strcmp(type->members[i].name, merged->members[i].name) != 0 ||
		    !types_lie_alike(type->members[i].type, merged->members[i].type))
			return false;
	}
	return stored_size(type) == stored_size(merged);
}

struct sonde_error *type_learn(struct checker *checker, const struct type **known,
			       const struct type *type, struct span span, const char *subject)
{
	const struct type *merged = *known ? type_merge(checker->make.arena, *known, type) : type;

	if (*known && !merged)
		return error_at(span, "%s is %s, but this is %s", subject,
				stored_type_text(checker, *known), stored_type_text(checker, type));
	checker->script->inference.has_learnt |= merged != *known;
	*known = merged;
	return NULL;
}

struct sonde_error *place_new(struct checker *checker, const struct type *type, uint32_t *place)
{
	/* A string that fills its room is read with one byte more, for its NUL. */
	uint64_t end = checker->locals_used + ALIGN_UP(type_size(type), 8) +
		       (type_is_scalar(type) ? 0 : 8);

	*place = checker->locals_used;
	if (end > LOCALS_SIZE_MAX)
		return error_at(
			checker->make.span,
			"a probe can keep %d bytes of variables and values at once, and a string takes up to %u",
			LOCALS_SIZE_MAX, checker_string_size(checker));
	checker->locals_used = end;
	checker->locals_size = MAX(checker->locals_size, end);
	return NULL;
}

struct typed typed_local(const struct checker *checker, const struct type *type, uint32_t place,
			 const struct statement *code)
{
	const struct expr_maker *make = &checker->make;

	/* A scalar is widened already, so its whole word is its value. */
	if (type_is_scalar(type))
		return typed_value(checker, type, expr_after(make, code, expr_word(make, place)));
	return typed_memory(checker, type,
			    expr_after(make, code, expr_leaf(make, EXPR_LOCAL, place)));
}

static void literal_store(struct checker *checker, const char *text, uint64_t length,
			  uint32_t place, const struct statement **code)
{
	for (uint32_t at = 0; at < length; at += 8) {
		int64_t word = 0;

		memcpy(&word, text + at, MIN(length - at, 8));
		statement_add(&checker->make, code, STATEMENT_STORE, place + at,
			      .value = expr_constant(&checker->make, word));
	}
}

/* A string that is longer than the type is cut, which only a comparison asks for. */
static void text_store(struct checker *checker, struct typed value, const struct type *type,
		       uint32_t place, const struct statement **code)
{
	const struct expr_maker *make = &checker->make;
	uint64_t length = value.held == HELD_CAPTURE ? value.capture.limit : type_size(value.type);
	uint32_t filled = 0;

	if (value.held != HELD_CAPTURE) {
		value.capture = (struct capture){ CAPTURE_CHARS, value.expr, .limit = length };
		if (value.expr->kind == EXPR_LOCAL && length <= type->length) {
			filled = stored_size(value.type);
			statement_add(make, code, STATEMENT_COPY, place, filled,
				      .from = value.expr->number);
		} else if (value.expr->kind == EXPR_LITERAL && length <= INLINE_SIZE_MAX) {
			const char *text = checker->constants->bytes.bytes + value.expr->number;

			length = strnlen(text, MIN(length, type->length));
			filled = ALIGN_UP(length, 8);
			literal_store(checker, text, length, place, code);
		}
	}
	if (filled < stored_size(type))
		statement_add(make, code, STATEMENT_ZERO, place + filled,
			      .size = stored_size(type) - filled);
	if (capture_may_be_cut(&value.capture) && type->length > checker_string_size(checker))
		cut_text_store(checker, value.capture, place, code);
	else if (!filled && length)
		statement_add(
			make, code, STATEMENT_TEXT, place, MIN(length, type->length),
			.captures = arena_copy(make->arena, &value.capture, sizeof(value.capture)),
			.capture_count = 1);
}

void typed_store(struct checker *checker, struct typed value, const struct type *type,
		 uint32_t place, const struct statement **code)
{
	const struct expr_maker *make = &checker->make;

	if (type_is_scalar(type))
		return statement_add(make, code, STATEMENT_STORE, place,
				     .value = typed_bits(checker, &value));
	if (value.held == HELD_MEMORY)
		value.expr = expr_settle(make, code, value.expr);
	if (type_is_string(type))
		return text_store(checker, value, type, place, code);
	if (type_opaque_shape(type))
		return opaque_store(checker, value, type, place, code);
	if (value.type == type && type_is_tuple(type) && value.expr->kind == EXPR_LOCAL)
		return statement_add(make, code, STATEMENT_COPY, place, stored_size(type),
				     .from = value.expr->number);
	if (type_is_tuple(type)) {
		for (uint32_t i = 0; i < type->member_count; i++)
			typed_store(checker,
				    typed_part(checker, &value,
					       part_find(value.type, type->members[i].name)),
				    type->members[i].type, place + type->members[i].bit_offset / 8,
				    code);
		return;
	}
	statement_add(make, code, STATEMENT_ZERO, place + stored_size(type) - 8, .size = 8);
	statement_add(make, code, STATEMENT_READ, place, type_size(type), .value = value.expr);
}

struct sonde_error *typed_store_new(struct checker *checker, struct typed value,
				    const struct type *type, uint32_t *place,
				    const struct statement **code)
{
	TRY(place_new(checker, type, place));
	typed_store(checker, value, type, *place, code);
	return NULL;
}

struct sonde_error *check_tuple(struct checker *checker, const struct node *node, struct typed *out)
{
	struct arena *arena = checker->make.arena;
	uint32_t count = node->operand_count, place;
	const struct statement *code = NULL;

	if (count > RECORD_FIELDS_MAX)
		return error_at(node->span, "a tuple has at most %d parts", RECORD_FIELDS_MAX);

	struct type_member *members = arena_array(arena, struct type_member, count);
	struct typed *values = arena_array(arena, struct typed, count);

	for (uint32_t i = 0; i < count; i++) {
		members[i].name = node->labels ? node->labels[i] : arena_printf(arena, "%u", i);
		TRY(check(checker, node->operands[i], &values[i]));
		TRY(typed_to_stored(checker, &values[i], &members[i].type));
	}

	const struct type *type = type_tuple(arena, members, count);

	TRY(place_new(checker, type, &place));
	for (uint32_t i = 0; i < count; i++)
		typed_store(checker, values[i], members[i].type, place + members[i].bit_offset / 8,
			    &code);
	*out = typed_local(checker, type, place, code);
	return NULL;
}

/* A value that is 0 if the bytes at two places are equal. */
static struct sonde_error *difference_of(struct checker *checker, const uint32_t places[2],
					 uint32_t size, const struct statement **code,
					 const struct expr **difference)
{
	const struct expr_maker *make = &checker->make;
	uint32_t result;

	if (size > INLINE_SIZE_MAX) {
		TRY(place_new(checker, type_int(8, false), &result));
		statement_add(make, code, STATEMENT_COMPARE, result, size, places[0],
			      .key = places[1]);
		*difference = expr_word(make, result);
		return NULL;
	}
	for (uint32_t at = 0; at < size; at += 8) {
		const struct expr *word =
			expr_binary(make, OP_XOR, false, expr_word(make, places[0] + at),
				    expr_word(make, places[1] + at));

		*difference = at ? expr_binary(make, OP_OR, false, *difference, word) : word;
	}
	return NULL;
}

/* Two results of typeinfo() are compared by their texts, which are literals. */
static const struct node *side_node(struct checker *checker, const struct node *node, int side)
{
	static const struct token member = { TOKEN_NAME, .text = "full_type" };
	const struct node *operand = node->operands[side];

	if (operand->kind != NODE_TYPE_INFO || node->operands[!side]->kind != NODE_TYPE_INFO)
		return operand;
	return node_new(checker->make.arena, (struct node){ NODE_PART, .span = operand->span,
							    .token = &member, OPERANDS(operand) });
}

struct sonde_error *check_equal(struct checker *checker, const struct node *node, struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	const struct statement *code = NULL;
	const struct expr *difference = NULL;
	const struct type *types[2], *type;
	struct typed sides[2];
	uint32_t places[2];

	for (int i = 0; i < 2; i++) {
		TRY(check(checker, side_node(checker, node, i), &sides[i]));
		TRY(typed_to_stored(checker, &sides[i], &types[i]));
		if (type_is_depth(types[i]))
			return typed_to_scalar(checker, &sides[i]);
	}
	if (type_is_scalar(types[0]) && type_is_scalar(types[1]))
		return typed_operation(checker, node->op, sides[0], sides[1], out);

	const char *first = typed_literal_text(checker, &sides[0]);
	const char *second = typed_literal_text(checker, &sides[1]);

	if (first && second) {
		*out = typed_bool(checker, expr_constant(make, !strcmp(first, second) ==
								       (node->op == OP_EQ)));
		return NULL;
	}
	type = type_merge(make->arena, types[0], types[1]);
	if (!type)
		return error_at(
			node->span, "%s cannot be compared with %s%s",
			stored_type_text(checker, types[0]), stored_type_text(checker, types[1]),
			type_is_scalar(types[0]) != type_is_scalar(types[1]) &&
					(type_is_string(types[0]) || type_is_string(types[1]))
				? "; str() reads the string at an address"
				: "");
	/* One character past the shorter string decides. */
	if (type_is_string(type))
		type = type_string(make->arena,
				   MIN(type->length, MIN(types[0]->length, types[1]->length) + 1));
	for (int i = 0; i < 2; i++)
		TRY(typed_store_new(checker, sides[i], type, &places[i], &code));
	TRY(difference_of(checker, places, stored_size(type), &code, &difference));
	*out = typed_bool(checker,
			  expr_after(make, code, expr_with(make, difference, node->op, 0)));
	return NULL;
}
