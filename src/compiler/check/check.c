/* Hands each node to its check, and checks operators, with C's promotions and conversions. */
#include "compiler/check/containers.h"
#include "compiler/check/dialect.h"

#define type_of_int type_int(4, true)

struct sonde_error *check_scalar(struct checker *checker, const struct node *node,
				 struct typed *out)
{
	TRY(check(checker, node, out));
	return typed_to_scalar(checker, out);
}

static struct sonde_error *integer_require(struct checker *checker, const struct typed *typed)
{
	if (type_is_integer(typed->type))
		return NULL;
	return error_at(typed->span,
			"an integer is needed here, but this is a %s; cast it to unsigned long",
			checker_type_text(checker, typed->type));
}

struct sonde_error *check_integer(struct checker *checker, const struct node *node,
				  struct typed *out)
{
	TRY(check_scalar(checker, node, out));
	return integer_require(checker, out);
}

static const struct expr *converted(struct checker *checker, const struct expr *value,
				    const struct type *type)
{
	if (kind_of(type) == TYPE_BOOL)
		return expr_truth(&checker->make, value);
	return expr_extend(&checker->make, value, type_size(type) * 8, type_is_signed(type));
}

/* Whatever an int can hold becomes one. A pointer counts as an unsigned integer. */
static const struct type *promoted(const struct typed *typed)
{
	uint64_t bits = typed->bit_size ?: type_size(typed->type) * 8;

	return bits < 32 ? type_of_int : type_int(bits > 32 ? 8 : 4, type_is_signed(typed->type));
}

/* The usual arithmetic conversions. */
static const struct type *common_type(const struct typed *left, const struct typed *right)
{
	const struct type *a = promoted(left), *b = promoted(right);

	if (a->size != b->size)
		return a->size > b->size ? a : b;
	return a->is_signed ? b : a;
}

static bool is_pointer(const struct typed *typed)
{
	return kind_of(typed->type) == TYPE_POINTER;
}

static struct sonde_error *stride_of(struct checker *checker, const struct typed *pointer,
				     int64_t *stride)
{
	const struct type *target = type_strip(type_target(pointer->type));

	*stride = (int64_t)type_size(target) ?: 1;
	if (kind_of(target) == TYPE_ARRAY && !type_size(target))
		return error_at(
			pointer->span,
			"the length of these rows is set at run time; cast this to a pointer to their elements, as in ((int *)m)[row * n + column]");
	TRY(check_rivals(pointer->span, target, target->name));
	if (!target->is_declaration)
		return NULL;
	return error_at(pointer->span, "the size of %s is not known",
			checker_type_text(checker, target));
}

/* pointer + integer, integer + pointer, pointer - integer, pointer - pointer */
static struct sonde_error *pointer_arithmetic(struct checker *checker, enum operator_kind op,
					      struct typed left, struct typed right,
					      struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	int64_t stride;

	if (op == OP_ADD && !is_pointer(&left))
		return pointer_arithmetic(checker, op, right, left, out);
	if (!is_pointer(&left))
		return integer_require(checker, &right);
	TRY(stride_of(checker, &left, &stride));
	if (op == OP_SUB && is_pointer(&right)) {
		const struct expr *bytes = expr_binary(make, OP_SUB, false, left.expr, right.expr);

		*out = typed_value(
			checker, type_int(8, true),
			expr_binary(make, OP_DIV, true, bytes, expr_constant(make, stride)));
		return NULL;
	}
	TRY(integer_require(checker, &right));
	*out = typed_value(checker, left.type,
			   expr_binary(make, op, false, left.expr,
				       expr_with(make, right.expr, OP_MUL, stride)));
	return NULL;
}

/*
 * The value to compare with `other`. Code that makes an int clears the upper half of its register,
 * so for a test of its sign a register of unknown type whose upper half is clear is read as an int.
 */
static const struct expr *compared_value(struct checker *checker, enum operator_kind op,
					 const struct typed *tested, const struct typed *other)
{
	const struct expr_maker *make = &checker->make;
	bool is_order = op != OP_EQ && op != OP_NE;

	if (!tested->is_untyped || checker->site->is_32bit || other->expr->kind != EXPR_CONSTANT ||
	    !type_is_signed(other->type) ||
	    !(other->expr->number < 0 || (other->expr->number == 0 && is_order)))
		return tested->expr;
	if (tested->held_type)
		return type_size(tested->held_type) == 4 && type_is_signed(tested->held_type)
			       ? expr_extend(make, tested->expr, 32, true)
			       : tested->expr;
	const char *name = arena_strndup(make->arena, tested->span.source + tested->span.start,
					 tested->span.length);

	if (!checker->warning)
		checker->warning = arena_printf(
			make->arena,
			"the type of %s is not known, so a value that fits 32 bits is tested as an int; write (int)%s or (long)%s to say which it is",
			name, name, name);
	return expr_select(make, expr_with(make, tested->expr, OP_SHR, 32), tested->expr,
			   expr_extend(make, tested->expr, 32, true));
}

static struct typed comparison(struct checker *checker, enum operator_kind op,
			       const struct typed *left, const struct typed *right)
{
	const struct type *type = common_type(left, right);
	const struct expr *first = compared_value(checker, op, left, right);
	const struct expr *second = compared_value(checker, op, right, left);

	return typed_value(checker, type_of_int,
			   expr_binary(&checker->make, op, type->is_signed,
				       converted(checker, first, type),
				       converted(checker, second, type)));
}

static struct sonde_error *arithmetic(struct checker *checker, enum operator_kind op,
				      const struct typed *left, const struct typed *right,
				      struct typed *out)
{
	bool is_shift = op == OP_SHL || op == OP_SHR;
	const struct type *type = is_shift ? promoted(left) : common_type(left, right);
	int64_t bits = (int64_t)type->size * 8;
	const struct expr *second = is_shift ? right->expr : converted(checker, right->expr, type);

	TRY(integer_require(checker, left));
	TRY(integer_require(checker, right));
	if ((op == OP_DIV || op == OP_MOD) && expr_is_constant(second, 0))
		return error_at(right->span, "division by zero");
	if (is_shift && second->kind == EXPR_CONSTANT && (uint64_t)second->number >= (uint64_t)bits)
		return error_at(right->span, "a shift of %s takes a count from 0 to %d",
				checker_type_text(checker, type), (int)bits - 1);
	if (is_shift)
		second = expr_with(&checker->make, second, OP_AND, bits - 1);

	const struct expr *value = expr_binary(&checker->make, op, type->is_signed,
					       converted(checker, left->expr, type), second);

	*out = typed_value(checker, type, converted(checker, value, type));
	out->is_untyped = left->is_untyped || (right->is_untyped && !is_shift);
	return NULL;
}

static struct typed logical(struct checker *checker, enum operator_kind op,
			    const struct typed *left, const struct typed *right)
{
	const struct expr_maker *make = &checker->make;
	const struct expr *second = expr_truth(make, right->expr);

	return typed_value(checker, type_of_int,
			   op == OP_LOGICAL_AND
				   ? expr_select(make, left->expr, second, expr_constant(make, 0))
				   : expr_select(make, left->expr, expr_constant(make, 1), second));
}

static bool is_string_test(const struct node *node)
{
	bool has_literal =
		node->operands[0]->kind == NODE_STRING || node->operands[1]->kind == NODE_STRING;

	return node->op == OP_MATCH || (has_literal && (node->op == OP_EQ || node->op == OP_NE));
}

/* As in C, an array stands for its address, which is seldom what a comparison of names is after. */
static void text_test_warn(struct checker *checker, const struct node *node,
			   const struct typed *left, const struct typed *right)
{
	if ((node->op == OP_EQ || node->op == OP_NE) && type_is_text(left->type) &&
	    type_is_text(right->type) &&
	    (kind_of(left->type) == TYPE_ARRAY || kind_of(right->type) == TYPE_ARRAY))
		checker->warning =
			checker->warning
				?: arena_printf(
					   checker->make.arena,
					   "%.*s compares two addresses; text can be compared only with a string in double quotes",
					   (int)node->span.length,
					   node->span.source + node->span.start);
}

struct sonde_error *typed_binary(struct checker *checker, enum operator_kind op, struct typed left,
				 struct typed right, struct typed *out)
{
	if (operator_compares(op))
		TRY(container_comparison_check(checker, &left, &right)
			    ?: container_comparison_check(checker, &right, &left));
	TRY(typed_to_scalar(checker, &left));
	TRY(typed_to_scalar(checker, &right));
	if (op == OP_LOGICAL_AND || op == OP_LOGICAL_OR)
		*out = logical(checker, op, &left, &right);
	else if (operator_compares(op))
		*out = comparison(checker, op, &left, &right);
	else if ((op == OP_ADD || op == OP_SUB) && (is_pointer(&left) || is_pointer(&right)))
		return pointer_arithmetic(checker, op, left, right, out);
	else
		return arithmetic(checker, op, &left, &right, out);
	return NULL;
}

static struct sonde_error *check_binary(struct checker *checker, const struct node *node,
					struct typed *out)
{
	struct typed left, right;

	if (is_string_test(node))
		return check_string_test(checker, node, out);
	TRY(check(checker, node->operands[0], &left));
	TRY(check(checker, node->operands[1], &right));
	text_test_warn(checker, node, &left, &right);
	return typed_binary(checker, node->op, left, right, out);
}

static struct sonde_error *check_unary(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	struct typed operand;
	struct typed constant =
		typed_value(checker, type_of_int,
			    expr_constant(&checker->make, node->op == OP_COMPLEMENT ? -1 : 0));

	if (node->op == OP_ADDRESS)
		return check_address(checker, node, out);
	if (node->op == OP_DEREFERENCE)
		return check(checker, node->operands[0], out) ?: typed_follow(checker, out);
	TRY(check_scalar(checker, node->operands[0], &operand));
	switch (node->op) {
	case OP_NOT:
		*out = comparison(checker, OP_EQ, &operand, &constant);
		return NULL;
	case OP_NEGATE:
		return arithmetic(checker, OP_SUB, &constant, &operand, out);
	default:
		return arithmetic(checker, node->op == OP_PLUS ? OP_ADD : OP_XOR, &operand,
				  &constant, out);
	}
}

static struct sonde_error *check_conditional(struct checker *checker, const struct node *node,
					     struct typed *out)
{
	struct typed condition, yes, no;

	TRY(check_scalar(checker, node->operands[0], &condition));
	TRY(check_scalar(checker, node->operands[1], &yes));
	TRY(check_scalar(checker, node->operands[2], &no));
	const struct type *type = is_pointer(&yes)  ? yes.type
				  : is_pointer(&no) ? no.type
						    : common_type(&yes, &no);

	*out = typed_value(checker, type,
			   expr_select(&checker->make, condition.expr,
				       converted(checker, yes.expr, type),
				       converted(checker, no.expr, type)));
	out->is_untyped = !is_pointer(out) && (yes.is_untyped || no.is_untyped);
	return NULL;
}

static struct sonde_error *check_cast(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	const struct type *type;

	TRY(check_type_name(checker, node->type, &type));
	if (!type_is_integer(type) && kind_of(type) != TYPE_POINTER)
		return error_at(node->type->span, "a cast gives an integer or a pointer, not %s",
				checker_type_text(checker, type));
	TRY(check_scalar(checker, node->operands[0], out));
	*out = typed_value(checker, type, converted(checker, out->expr, type));
	return NULL;
}

static struct sonde_error *check_sizeof(struct checker *checker, const struct node *node,
					struct typed *out)
{
	struct typed operand = { .span = node->span };

	if (node->type)
		TRY(check_type_name(checker, node->type, &operand.type));
	else
		TRY(check(checker, node->operands[0], &operand));
	if (operand.held == HELD_CAPTURE || operand.bit_size ||
	    (!operand.size && !type_size(operand.type)))
		return error_at(operand.span, "this has no size that sonde knows");
	*out = typed_value(
		checker, type_int(8, false),
		operand.size ?: expr_constant(&checker->make, (int64_t)type_size(operand.type)));
	return NULL;
}

static struct sonde_error *check_index(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	struct typed base, index;

	TRY(check(checker, node->operands[0], &base));
	TRY(check_integer(checker, node->operands[1], &index));
	if (container_is_indexed(checker, &base)) {
		*out = base;
		return container_index(checker, index.expr, out);
	}
	if (base.held == HELD_PIECES && kind_of(base.type) == TYPE_ARRAY &&
	    index.expr->kind == EXPR_CONSTANT &&
	    (uint64_t)index.expr->number < type_strip(base.type)->length) {
		struct type_member element = { .type = type_target(base.type) };

		element.bit_offset = index.expr->number * type_size(element.type) * 8;
		*out = typed_part(checker, &base, &element);
		return NULL;
	}
	TRY(typed_to_scalar(checker, &base));
	*out = base;
	if (is_pointer(&base) && !expr_is_constant(index.expr, 0))
		TRY(pointer_arithmetic(checker, OP_ADD, base, index, out));
	return typed_dereference(checker, out);
}

struct typed typed_widen(struct checker *checker, struct typed value, const struct type *type)
{
	if (!type_is_integer(value.type) || (!type && type_size(value.type) == 8))
		return value;

	struct typed wide =
		typed_value(checker, type ?: type_int(8, true), typed_bits(checker, &value));

	wide.span = value.span;
	return wide;
}

static struct sonde_error *check_widen(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	const struct type *type = NULL;

	if (node->type)
		TRY(check_type_name(checker, node->type, &type));
	TRY(check(checker, node->operands[0], out));
	*out = typed_widen(checker, *out, type);
	return NULL;
}

static struct sonde_error *check_optional(struct checker *checker, const struct node *node,
					  struct typed *out)
{
	checker->lacks_name = false;

	struct sonde_error *error = check_scalar(checker, node->operands[0], out);

	if (!error || !checker->lacks_name)
		return error;
	error_free(error);
	*out = typed_value(checker, type_of_int, expr_constant(&checker->make, 0));
	return NULL;
}

static struct sonde_error *check_number(struct checker *checker, const struct node *node,
					struct typed *out)
{
	const struct token *token = node->token;
	const struct type *type = type_int(token->size, token->is_signed);

	/* An enumerator of a script's own has its enum for a `type`. */
	if (node->type)
		type = node->type->known;
	else if (token->literal != LITERAL_TYPED)
		type = token->literal == LITERAL_TRUTH ? &type_bool : type_natural(token->size);
	*out = typed_value(checker, type, expr_constant(&checker->make, (int64_t)token->number));
	return NULL;
}

static struct sonde_error *check_literal(struct checker *checker, const struct node *node,
					 struct typed *out)
{
	*out = typed_literal(checker, node->token);
	return NULL;
}

static struct sonde_error *(*const node_checks[])(struct checker *, const struct node *,
						  struct typed *) = {
	[NODE_NUMBER] = check_number,	    [NODE_STRING] = check_literal,
	[NODE_NAME] = check_name,	    [NODE_UNARY] = check_unary,
	[NODE_BINARY] = check_binary,	    [NODE_CONDITIONAL] = check_conditional,
	[NODE_CAST] = check_cast,	    [NODE_SIZEOF] = check_sizeof,
	[NODE_MEMBER] = check_member,	    [NODE_INDEX] = check_index,
	[NODE_CALL] = check_call,	    [NODE_BUILTIN] = check_builtin_node,
	[NODE_FIELD] = check_field,	    [NODE_WIDEN] = check_widen,
	[NODE_OPTIONAL] = check_optional,   [NODE_EQUAL] = check_equal,
	[NODE_VARIABLE] = check_local,	    [NODE_MAP] = check_map,
	[NODE_TUPLE] = check_tuple,	    [NODE_LET] = check_let,
	[NODE_ASSIGN] = check_assign,	    [NODE_UPDATE] = check_update,
	[NODE_POSTFIX] = check_update,	    [NODE_AGGREGATE] = check_map_aggregate,
	[NODE_BLOCK] = check_block,	    [NODE_IF] = check_if,
	[NODE_WHILE] = check_while,	    [NODE_RANGE_LOOP] = check_range_loop,
	[NODE_MAP_LOOP] = check_map_loop,   [NODE_BREAK] = check_jump,
	[NODE_CONTINUE] = check_jump,	    [NODE_RETURN] = check_jump,
	[NODE_OPERATION] = check_operation, [NODE_TRUTH] = check_truth,
	[NODE_CONVERT] = check_convert,	    [NODE_PART] = check_part,
	[NODE_ELEMENT] = check_element,	    [NODE_COMPTIME] = check_comptime,
	[NODE_TYPE] = check_bare_type,	    [NODE_TYPE_SIZE] = check_type_size,
	[NODE_TYPE_INFO] = check_type_info, [NODE_OFFSET] = check_offset,
};

struct sonde_error *check(struct checker *checker, const struct node *node, struct typed *out)
{
	struct span outer = checker->make.span;

	checker->make.span = node->span;
	struct sonde_error *error = node_checks[node->kind](checker, node, out);

	checker->make.span = outer;
	out->span = node->span;
	return error_place(error, node->span);
}
