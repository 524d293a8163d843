/* Parses LTTng's filters: C's syntax with other precedences, turned into sonde's tree. */
#include "compiler/parse/parser.h"

/* Bitwise operators bind tighter than comparisons, and there is no arithmetic. */
static const struct binary_operator lttng_operators[] = {
	{ "||", OP_LOGICAL_OR, 1 }, { "&&", OP_LOGICAL_AND, 2 },
	{ "==", OP_EQ, 3 },	    { "!=", OP_NE, 3 },
	{ "<", OP_LT, 4 },	    { "<=", OP_LE, 4 },
	{ ">", OP_GT, 4 },	    { ">=", OP_GE, 4 },
	{ "|", OP_OR, 5 },	    { "^", OP_XOR, 6 },
	{ "&", OP_AND, 7 },	    { "<<", OP_SHL, 8 },
	{ ">>", OP_SHR, 8 },	    {},
};

/* Contexts that the probe language has under another name. */
static const struct {
	const char *context, *builtin;
} renamed_contexts[] = {
	{ "pid", "$tgid" },
	{ "tid", "$pid" },
	{ "procname", "$comm" },
	{ "cpu_id", "$cpu" },
};

static const struct node *context_rewrite(struct arena *arena, struct node *node)
{
	struct token *name = arena_copy(arena, node->token, sizeof(*name));

	name->text = arena_printf(arena, "$%s", node->token->text);
	for (size_t i = 0; i < ARRAY_SIZE(renamed_contexts); i++) {
		if (token_is(node->token, renamed_contexts[i].context))
			name->text = renamed_contexts[i].builtin;
	}
	*node = (struct node){ .kind = NODE_NAME, .span = node->span, .token = name };
	return node;
}

/* Only a star is special in LTTng's strings, so the rest of a glob's characters are escaped. */
static const struct node *pattern_rewrite(struct arena *arena, struct node *node)
{
	struct token *pattern = arena_copy(arena, node->token, sizeof(*pattern));
	char *out = arena_alloc(arena, (size_t)pattern->size * 2 + 1);

	pattern->text = out;
	for (const char *at = node->token->text; *at; at++) {
		if (*at == '\\' && at[1])
			*out++ = *at++;
		else if (*at == '?' || *at == '[')
			*out++ = '\\';
		*out++ = *at;
	}
	pattern->size = out - pattern->text;
	node->token = pattern;
	return node;
}

static const struct node *node_rewrite(struct arena *arena, const struct node *parsed)
{
	/* Every integer of a filter is 64 bits wide and signed. */
	static const struct type_name long_type = { .base = BASE_INT,
						    .size = 8,
						    .is_signed = true };
	struct node *node = arena_copy(arena, parsed, sizeof(*node));
	const struct node **operands = node->operands;

	if (node->kind == NODE_STRING)
		return pattern_rewrite(arena, node);
	if (node->kind == NODE_MEMBER && operands[0]->kind == NODE_NAME &&
	    token_is(operands[0]->token, "$ctx"))
		return context_rewrite(arena, node);
	for (uint32_t i = 0; i < node->operand_count; i++)
		operands[i] = node_rewrite(arena, operands[i]);

	struct node outer = {
		.span = node->span, .token = node->token, .operands = { node }, .operand_count = 1
	};

	if (node->kind == NODE_NUMBER) {
		outer.kind = NODE_CAST;
		outer.type = &long_type;
		return arena_copy(arena, &outer, sizeof(outer));
	}
	if (node->kind != NODE_BINARY || (node->op != OP_EQ && node->op != OP_NE))
		return node;
	if (operands[0]->kind == NODE_STRING) {
		const struct node *pattern = operands[0];

		operands[0] = operands[1];
		operands[1] = pattern;
	}
	if (operands[1]->kind != NODE_STRING)
		return node;
	outer.kind = NODE_UNARY;
	outer.op = node->op == OP_NE ? OP_NOT : OP_PLUS;
	node->op = OP_MATCH;
	return arena_copy(arena, &outer, sizeof(outer));
}

struct sonde_error *lttng_filter_parse(struct arena *arena, const char *text,
				       const struct node **predicate)
{
	struct parser parser = { .arena = arena, .operators = lttng_operators };

	TRY(expression_parse_text(&parser, text, true, predicate));
	*predicate = node_rewrite(arena, *predicate);
	return NULL;
}
