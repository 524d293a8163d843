/*
 * Checks a script's operators. Arithmetic has 64 bits whatever its operands have, and is signed if
 * either of them is. A difference is always signed, and a right shift never is.
 */
#include "compiler/check/dialect.h"

#define NATURAL(text, bytes)                                                                       \
	{                                                                                          \
		TYPE_INT, text, bytes, .is_signed = true                                           \
	}

static const struct type naturals[] = { NATURAL("int8", 1), NATURAL("int16", 2),
					NATURAL("int32", 4), NATURAL("int64", 8) };

const struct type *type_natural(unsigned size)
{
	return &naturals[__builtin_ctz(size)];
}

bool type_is_natural(const struct type *type)
{
	return (uintptr_t)type - (uintptr_t)naturals < sizeof(naturals);
}

static bool may_be_negative(const struct type *type)
{
	return type_is_signed(type) && !type_is_natural(type);
}

static bool is_unsigned(const struct type *type)
{
	return !type_is_signed(type);
}

const struct type *integers_merge(const struct type *a, const struct type *b)
{
	uint64_t size = MAX(type_size(a), type_size(b));
	bool is_signed = may_be_negative(a) || may_be_negative(b);

	if (type_is_natural(a) && type_is_natural(b))
		return type_natural(size);
	if (kind_of(a) == TYPE_BOOL && kind_of(b) != TYPE_BOOL)
		a = type_int(1, false);
	if (is_signed && (is_unsigned(a) || is_unsigned(b)))
		size = MIN(8, MAX(size, 2 * type_size(is_unsigned(a) ? a : b)));
	if (!type_is_natural(a) && type_is_signed(a) == is_signed && type_size(a) == size)
		return a;
	if (kind_of(b) == TYPE_ENUM && type_is_signed(b) == is_signed && type_size(b) == size)
		return b;
	return type_int(size, is_signed);
}

struct typed typed_number(const struct checker *checker, int64_t value)
{
	unsigned size = 1;

	while (size < 8 && (int64_t)bits_extend(value, size * 8, true) != value)
		size *= 2;
	return typed_value(checker, value < 0 ? type_int(size, true) : type_natural(size),
			   expr_constant(&checker->make, value));
}

struct typed typed_bool(const struct checker *checker, const struct expr *truth)
{
	return typed_value(checker, &type_bool, truth);
}

/* Unlike C, a script never takes a string or an array for its address in a computation. */
static struct sonde_error *operand_read(struct checker *checker, struct typed *value)
{
	if (typed_is_text(value))
		return error_at(
			value->span,
			"this is a string, which can be compared with == and != but not computed with");
	if (kind_of(value->type) == TYPE_ARRAY || type_is_tuple(value->type))
		return error_at(value->span, "this is %s; name one of its parts",
				script_type_text(checker, value->type));
	return typed_to_scalar(checker, value);
}

struct sonde_error *typed_to_truth(struct checker *checker, struct typed *value)
{
	const struct expr_maker *make = &checker->make;
	const struct statement *code = NULL;
	const struct type *type;
	uint32_t place;

	if (!typed_is_text(value)) {
		TRY(operand_read(checker, value));
		*value = typed_bool(checker, expr_truth(make, value->expr));
	} else if (typed_literal_text(checker, value)) {
		*value = typed_bool(checker,
				    expr_constant(make, !!*typed_literal_text(checker, value)));
	} else {
		TRY(typed_to_stored(checker, value, &type));
		TRY(typed_store_new(checker, *value, type_string(make->arena, 1), &place, &code));
		*value = typed_bool(
			checker, expr_after(make, code, expr_truth(make, expr_word(make, place))));
	}
	return NULL;
}

struct sonde_error *check_condition(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	TRY(check(checker, node, out));
	return typed_to_truth(checker, out);
}

struct sonde_error *check_truth(struct checker *checker, const struct node *node, struct typed *out)
{
	return check_condition(checker, node->operands[0], out);
}

struct sonde_error *check_comptime(struct checker *checker, const struct node *node,
				   struct typed *out)
{
	TRY(check(checker, node->operands[0], out));
	if (typed_literal_text(checker, out) ||
	    (out->held == HELD_VALUE && out->expr->kind == EXPR_CONSTANT))
		return NULL;
	return error_at(out->span, "comptime needs a value that is known before the script runs");
}

static bool operation_is_signed(const struct type *a, const struct type *b)
{
	return may_be_negative(a) || may_be_negative(b) ||
	       (type_is_natural(a) && type_is_natural(b));
}

static struct typed integer_operation(struct checker *checker, enum operator_kind op,
				      const struct typed *left, const struct typed *right)
{
	const struct expr_maker *make = &checker->make;
	bool is_signed = op == OP_SUB || operation_is_signed(left->type, right->type);
	/* Read as signed, a uint64 that is divided by a small int could turn negative. */
	bool is_huge = is_unsigned(left->type) && type_size(left->type) == 8;
	bool heeds_sign = operator_compares(op) || ((op == OP_DIV || op == OP_MOD) && !is_huge);
	const struct expr *value =
		expr_binary(make, op, is_signed && heeds_sign, left->expr, right->expr);

	if (operator_compares(op) ||
	    (kind_of(left->type) == TYPE_BOOL && kind_of(right->type) == TYPE_BOOL))
		return typed_bool(checker, expr_truth(make, value));
	return typed_value(checker, type_int(8, is_signed), value);
}

static struct typed address_number(struct typed value)
{
	if (kind_of(value.type) == TYPE_POINTER)
		value.type = type_int(8, false);
	return value;
}

struct sonde_error *typed_operation(struct checker *checker, enum operator_kind op,
				    struct typed left, struct typed right, struct typed *out)
{
	if (op == OP_LOGICAL_AND || op == OP_LOGICAL_OR) {
		TRY(typed_to_truth(checker, &left));
		TRY(typed_to_truth(checker, &right));
		TRY(typed_binary(checker, op, left, right, out));
		out->type = &type_bool;
		return NULL;
	}
	TRY(operand_read(checker, &left));
	TRY(operand_read(checker, &right));
	if (kind_of(left.type) == TYPE_POINTER || kind_of(right.type) == TYPE_POINTER) {
		if (op == OP_ADD || op == OP_SUB)
			return typed_binary(checker, op, left, right, out);
		left = address_number(left);
		right = address_number(right);
	}
	if ((op == OP_SHL || op == OP_SHR) && right.expr->kind == EXPR_CONSTANT &&
	    (uint64_t)right.expr->number > 63)
		return error_at(right.span, "a shift takes a count from 0 to 63");
	*out = integer_operation(checker, op, &left, &right);
	return NULL;
}

/* An integer is taken for the address of another, of 64 bits. */
static struct sonde_error *pointee_read(struct checker *checker, struct typed *value)
{
	TRY(typed_to_address(checker, value, "a pointer"));
	if (kind_of(value->type) == TYPE_POINTER)
		return typed_dereference(checker, value);
	*value = typed_memory(checker, type_int(8, type_is_signed(value->type)), value->expr);
	return NULL;
}

static struct sonde_error *unary_check(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	const struct node *operand = node->operands[0];

	if (node->op == OP_ADDRESS && operand->kind == NODE_MAP)
		return error_at(node->span, "the address of a map is not supported");
	if (node->op == OP_ADDRESS)
		return (operand->kind == NODE_VARIABLE ? check_local_address
						       : check_address)(checker, node, out);
	TRY(check(checker, operand, out));
	if (node->op == OP_DEREFERENCE)
		return pointee_read(checker, out);
	if (node->op == OP_NOT) {
		TRY(typed_to_truth(checker, out));
		*out = typed_bool(checker, expr_with(make, out->expr, OP_EQ, 0));
		return NULL;
	}
	TRY(operand_read(checker, out));

	const struct expr *value = out->expr;

	if (node->op == OP_NEGATE)
		value = expr_binary(make, OP_SUB, false, expr_constant(make, 0), value);
	else if (node->op == OP_COMPLEMENT)
		value = expr_with(make, value, OP_XOR, -1);
	if (is_unsigned(out->type))
		value = expr_extend(make, value, type_size(out->type) * 8, false);
	*out = typed_value(checker, type_int(8, type_is_signed(out->type)), value);
	return NULL;
}

struct sonde_error *check_operation(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	struct typed left, right;

	if (node->operand_count == 1)
		return unary_check(checker, node, out);

	const struct node *second = node->operands[1];

	/* A parameter that was left out is 0, and the script may well test for that first. */
	if ((node->op == OP_DIV || node->op == OP_MOD) && second->kind == NODE_NUMBER &&
	    !second->token->number && !node_parameter_text(second))
		return error_at(second->span, "division by zero");
	TRY(check(checker, node->operands[0], &left));
	TRY(check(checker, second, &right));
	return typed_operation(checker, node->op, left, right, out);
}
