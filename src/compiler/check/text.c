/* Checks literals, string tests, and the functions that give text or bytes. */
#include <string.h>

#include "compiler/check/containers.h"
#include "compiler/check/pattern.h"

struct constant_place {
	uint32_t offset, needed;
};

void constants_free(struct constants *constants)
{
	buffer_free(&constants->bytes);
	map_free(&constants->places);
}

static struct constant_place *constant_add(struct checker *checker, uint64_t key, const void *bytes,
					   size_t size)
{
	struct buffer *all = &checker->constants->bytes;
	struct constant_place *place = arena_new(checker->make.arena, struct constant_place);

	buffer_fill(all, 0, ALIGN_UP(all->size, 8) - all->size);
	place->offset = all->size;
	buffer_add(all, bytes, size);
	map_put(&checker->constants->places, key, place);
	return place;
}

const struct expr *expr_literal(struct checker *checker, const void *key, const void *bytes,
				size_t size)
{
	const struct constant_place *place =
		map_get(&checker->constants->places, (uintptr_t)key)
			?: constant_add(checker, (uintptr_t)key, bytes, size);

	return expr_leaf(&checker->make, EXPR_LITERAL, place->offset);
}

struct typed typed_literal(struct checker *checker, const struct token *literal)
{
	return typed_memory(checker,
			    type_array_of(checker->make.arena, &type_char, literal->size + 1),
			    expr_literal(checker, literal, literal->text, literal->size + 1));
}

static struct sonde_error *bytes_capture(struct checker *checker, struct typed *address,
					 const struct expr *size, uint32_t limit)
{
	TRY(typed_to_address(checker, address, "an address"));
	*address = typed_capture(
		checker, (struct capture){ CAPTURE_BYTES, address->expr, size, .limit = limit },
		&shape_bytes);
	return NULL;
}

static struct sonde_error *check_match(struct checker *checker, enum pattern_kind kind,
				       const struct node *literal, const struct node *subject,
				       struct typed *out)
{
	if (literal->kind != NODE_STRING)
		return error_at(literal->span, "a string in double quotes is needed here");

	uint64_t key = (uintptr_t)literal->token + 1;
	struct constant_place *place = map_get(&checker->constants->places, key);
	struct typed text;

	if (!place) {
		AUTO_FREE struct pattern *pattern = memory_new(struct pattern);
		uint32_t needed;

		TRY(pattern_compile(kind, literal->token, pattern, &needed));
		place = constant_add(checker, key, pattern, sizeof(*pattern));
		place->needed = needed;
	}
	TRY(check(checker, subject, &text));
	if (kind == PATTERN_BYTES && text.held != HELD_CAPTURE)
		TRY(bytes_capture(checker, &text, expr_constant(&checker->make, place->needed),
				  place->needed));
	TRY(typed_to_text(checker, &text, place->needed));
	if (text.shape->show != SHOW_PLAIN)
		return error_at(subject->span,
				"this becomes text only when it is printed; compare the number");

	struct expr match = { EXPR_MATCH, .number = place->offset,
			      .text = arena_copy(checker->make.arena, &text.capture,
						 sizeof(text.capture)) };

	*out = typed_value(checker, type_int(4, true), expr_new(&checker->make, match));
	return NULL;
}

struct sonde_error *check_string_test(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	bool literal_first = node->op != OP_MATCH && node->operands[1]->kind != NODE_STRING;

	TRY(check_match(checker, node->op == OP_MATCH ? PATTERN_GLOB : PATTERN_EXACT,
			node->operands[!literal_first], node->operands[literal_first], out));
	if (node->op == OP_NE)
		out->expr = expr_with(&checker->make, out->expr, OP_EQ, 0);
	return NULL;
}

static struct sonde_error *call_strcmp(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	return check_match(checker,
			   checker->options->binary_compare ? PATTERN_BYTES : PATTERN_PREFIX,
			   node->operands[0], node->operands[1], out);
}

static struct sonde_error *call_str(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	TRY(check(checker, node->operands[0], out));
	return typed_to_text(checker, out, checker_string_size(checker));
}

static struct sonde_error *call_buf(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	uint32_t limit = checker_string_size(checker);
	struct typed size;

	TRY(check(checker, node->operands[0], out));
	TRY(check_integer(checker, node->operands[1], &size));
	if (size.expr->kind == EXPR_CONSTANT && size.expr->number < 0)
		return error_at(size.span, "a size cannot be negative");
	if (size.expr->kind == EXPR_CONSTANT)
		limit = MIN(limit, size.expr->number);
	return bytes_capture(checker, out, size.expr, limit);
}

static struct sonde_error *call_path(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	struct capture path;

	TRY(check_path(checker, node->operands[0], &path));
	*out = typed_capture(checker, path, &shape_string);
	return NULL;
}

static struct sonde_error *call_len(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	TRY(check(checker, node->operands[0], out));
	return container_length(checker, out);
}

static struct sonde_error *call_ntop(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	const struct shape *shape = shape_shown(checker, &shape_bytes, SHOW_IP);

	TRY(check(checker, node->operands[0], out));
	if (out->held != HELD_CAPTURE && kind_of(out->type) == TYPE_POINTER) {
		TRY(typed_to_scalar(checker, out));
		TRY(typed_dereference(checker, out));
	}
	if (type_is_socket_address(out->type))
		return error_at(
			node->operands[0]->span,
			"this is a whole socket address, which prints by itself; ntop() takes its sin_addr or sin6_addr");

	uint64_t size = out->held == HELD_CAPTURE ? 0 : out->is_untyped ? 4 : type_size(out->type);

	if (size == 4)
		*out = typed_capture(
			checker,
			(struct capture){ CAPTURE_INT, typed_bits(checker, out), .limit = 4 },
			shape);
	else if (size == 16 && out->held == HELD_MEMORY)
		*out = typed_capture(checker,
				     (struct capture){ CAPTURE_BYTES, out->expr,
						       expr_constant(&checker->make, 16),
						       .limit = 16 },
				     shape);
	else
		return error_at(node->operands[0]->span,
				"ntop() takes an address of 4 or 16 bytes, or a pointer to one");
	return NULL;
}

static struct sonde_error *call_ntoh(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	int size = strcmp(node->token->text, "ntohs") ? 4 : 2;

	TRY(check_integer(checker, node->operands[0], out));
	*out = typed_value(checker, type_int(size, false),
			   expr_new(&checker->make, (struct expr){ EXPR_SWAP, .number = size,
								   .operands = { out->expr } }));
	return NULL;
}

const struct function value_functions[] = {
	{ "STRCMP", 2, 2, call_strcmp }, { "str", 1, 1, call_str },   { "buf", 2, 2, call_buf },
	{ "path", 1, 1, call_path },	 { "ntop", 1, 1, call_ntop }, { "ntohs", 1, 1, call_ntoh },
	{ "ntohl", 1, 1, call_ntoh },	 { "len", 1, 1, call_len },   {},
};
