/* Gives a script's literals their types, and computes with them while it is parsed. */
#include "compiler/parse/script_parser.h"

static struct node *literal_new(struct arena *arena, struct token token)
{
	return node_new(arena, (struct node){ NODE_NUMBER, .span = token.span,
					      .token = arena_copy(arena, &token, sizeof(token)) });
}

struct node *script_number(struct arena *arena, struct span span, __int128 value)
{
	/* What does not fit 64 bits wraps, as it would at run time. */
	if (value < INT64_MIN || value > UINT64_MAX)
		value = value < 0 ? (__int128)(int64_t)value : (uint64_t)value;

	struct token token = {
		TOKEN_NUMBER, span, "", 1, value <= INT64_MAX, .number = (uint64_t)value
	};

	while (token.size < 8 && (int64_t)bits_extend(value, token.size * 8, true) != value)
		token.size *= 2;
	token.literal = value >= 0 && token.is_signed ? LITERAL_NATURAL : LITERAL_TYPED;
	return literal_new(arena, token);
}

struct node *script_truth(struct arena *arena, struct span span, bool value)
{
	return literal_new(arena, (struct token){ TOKEN_NUMBER, span, "", 1, .number = value,
						  .literal = LITERAL_TRUTH });
}

__int128 literal_value(const struct node *number)
{
	const struct token *token = number->token;

	return token->is_signed ? (__int128)(int64_t)token->number : token->number;
}

static bool binary_fold(enum operator_kind op, __int128 a, __int128 b, __int128 *result)
{
	uint64_t bits;

	if (op == OP_ADD || op == OP_SUB)
		*result = op == OP_ADD ? a + b : a - b;
	else if (op == OP_MUL && __builtin_mul_overflow(a, b, result))
		*result = (uint64_t)*result;
	else if ((op == OP_DIV || op == OP_MOD) && b)
		*result = op == OP_DIV ? a / b : a % b;
	else if (op == OP_AND || op == OP_OR || op == OP_XOR)
		*result = op == OP_AND ? a & b : op == OP_OR ? a | b : a ^ b;
	else if ((op == OP_SHL || op == OP_SHR) && b >= 0 && b < 64)
		*result = op == OP_SHL ? a * ((__int128)1 << b) : a >> b;
	else if (op == OP_LOGICAL_AND || op == OP_LOGICAL_OR)
		*result = op == OP_LOGICAL_AND ? a && b : a || b;
	else if (operator_compares(op) && operator_apply(op, true, (a > b) - (a < b), 0, &bits))
		*result = bits;
	else
		return op == OP_MUL;
	return true;
}

/* Under str(), a parameter plus a number is the rest of its text. */
static const struct node *parameter_advance(struct arena *arena, const struct node *node,
					    const struct node *sum)
{
	const struct token *parameter = node->operands[0]->token;
	__int128 offset = literal_value(node->operands[1]);

	if (node->op != OP_ADD || !parameter->is_parameter || offset < 0 ||
	    offset > (__int128)strlen(parameter->text))
		return sum;

	struct node rest = sum ? *sum : *node->operands[0];
	struct token token = *rest.token;

	token.is_parameter = true;
	token.text = parameter->text + (size_t)offset;
	if (!sum)
		token.size = strlen(token.text);
	rest.span = node->span;
	rest.token = arena_copy(arena, &token, sizeof(token));
	return node_new(arena, rest);
}

static const struct node *strings_fold(struct arena *arena, const struct node *node)
{
	const struct node *left = node->operands[0], *right = node->operands[1];

	if (right->kind == NODE_NUMBER)
		return parameter_advance(arena, node, NULL);
	if (right->kind != NODE_STRING || (node->op != OP_EQ && node->op != OP_NE))
		return NULL;
	return script_truth(arena, node->span,
			    !strcmp(left->token->text, right->token->text) == (node->op == OP_EQ));
}

const struct node *literals_fold(struct arena *arena, const struct node *node)
{
	const struct node *const *operands = node->operands;
	__int128 result;

	if (node->kind == NODE_BINARY && operands[0]->kind == NODE_STRING)
		return strings_fold(arena, node);
	for (uint32_t i = 0; i < node->operand_count; i++) {
		if (operands[i]->kind != NODE_NUMBER)
			return NULL;
	}

	__int128 first = literal_value(operands[0]);

	if (node->kind == NODE_CONDITIONAL)
		return operands[first ? 1 : 2];
	if (node->kind == NODE_BINARY) {
		if (!binary_fold(node->op, first, literal_value(operands[1]), &result))
			return NULL;
		if (node->op >= OP_EQ || (operands[0]->token->literal == LITERAL_TRUTH &&
					  operands[1]->token->literal == LITERAL_TRUTH))
			return script_truth(arena, node->span, result);
		return parameter_advance(arena, node, script_number(arena, node->span, result));
	}
	switch (node->op) {
	case OP_NOT:
		return script_truth(arena, node->span, !first);
	case OP_COMPLEMENT:
		return script_number(arena, node->span, ~(uint64_t)first);
	case OP_PLUS:
	case OP_NEGATE:
		return script_number(arena, node->span, node->op == OP_PLUS ? first : -first);
	default:
		return NULL;
	}
}
