/* What a script's expressions add to C's, and how its names and operators map onto the tree. */
#include "base/vector.h"
#include "compiler/parse/parser.h"

static const struct integer_type {
	const char *name;
	uint8_t size;
	bool is_signed;
} integer_types[] = {
	{ "int8", 1, true },  { "uint8", 1, false },  { "int16", 2, true }, { "uint16", 2, false },
	{ "int32", 4, true }, { "uint32", 4, false }, { "int64", 8, true }, { "uint64", 8, false },
};

static const struct {
	const char *text;
	enum operator_kind op;
} updates[] = {
	{ "+=", OP_ADD }, { "-=", OP_SUB }, { "*=", OP_MUL }, { "/=", OP_DIV },	 { "%=", OP_MOD },
	{ "&=", OP_AND }, { "|=", OP_OR },  { "^=", OP_XOR }, { "<<=", OP_SHL }, { ">>=", OP_SHR },
};

static const struct type_name int64_type = { .base = BASE_INT, .size = 8, .is_signed = true };

static const struct integer_type *integer_type_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(integer_types); i++) {
		if (!strcmp(name, integer_types[i].name))
			return &integer_types[i];
	}
	return NULL;
}

static bool is_type(void *context, const char *name)
{
	(void)context;
	return integer_type_find(name);
}

static const struct node *converted(struct arena *arena, enum node_kind kind,
				    const struct type_name *type, const struct node *inner)
{
	return node_new(arena, (struct node){ kind, .span = inner->span, .type = type,
					      OPERANDS(inner), .height = inner->height });
}

static void type_translate(struct arena *arena, struct node *node)
{
	const struct type_name *written = node->type;
	const struct integer_type *row =
		written->base == BASE_TYPEDEF ? integer_type_find(written->name) : NULL;

	if (!row)
		return;
	struct type_name type = { written->span, BASE_INT, .size = row->size,
				  .is_signed = row->is_signed, .pointers = written->pointers };

	node->type = arena_copy(arena, &type, sizeof(type));
}

/* A script computes in 64 bits, and a difference always has a sign. */
static const struct node *operator_translate(struct arena *arena, struct node *node)
{
	const struct node **operands = (const struct node **)node->operands;

	if (node->op > OP_GE && node->op != OP_NEGATE && node->op != OP_COMPLEMENT)
		return node;
	for (uint32_t i = 0; i < node->operand_count; i++)
		operands[i] = converted(arena, NODE_WIDEN, NULL, operands[i]);
	if (node->op == OP_EQ || node->op == OP_NE)
		node->kind = NODE_EQUAL;
	if (node->op == OP_SUB || node->op == OP_NEGATE)
		return converted(arena, NODE_WIDEN, &int64_type, node);
	return node;
}

/* delete(@m, k) is delete(@m[k]), and has_key() likewise. */
static const struct node *call_translate(struct arena *arena, struct node *call)
{
	if ((!token_is(call->token, "delete") && !token_is(call->token, "has_key")) ||
	    call->operand_count != 2 || call->operands[0]->kind != NODE_MAP ||
	    call->operands[0]->operand_count)
		return call;

	const struct node *map = call->operands[0];
	const struct node *element = node_new(
		arena,
		(struct node){ NODE_MAP, .span = span_join(map->span, call->operands[1]->span),
			       .token = map->token, OPERANDS(call->operands[1]) });

	return node_new(arena, (struct node){ NODE_CALL, .span = call->span, .token = call->token,
					      OPERANDS(element), .height = call->height });
}

static const struct node *translate(struct arena *arena, struct node *node)
{
	if (node->type)
		type_translate(arena, node);
	switch (node->kind) {
	case NODE_NUMBER:
		/* 0x80000000 is an unsigned int to C, but only the largest numbers are unsigned
		 * here. */
		if (node->token->size == 8 && node->token->number > INT64_MAX)
			return node;
		return node_number(arena, node->span, (int64_t)node->token->number);
	case NODE_NAME:
		return script_name_translate(arena, node);
	case NODE_UNARY:
	case NODE_BINARY:
		return operator_translate(arena, node);
	case NODE_CONDITIONAL:
		node->kind = NODE_IF;
		return node;
	case NODE_MEMBER:
		if (node->operands[0]->kind == NODE_NAME &&
		    token_is(node->operands[0]->token, "args"))
			return node_named(arena, NODE_FIELD, node->span, node->token->text);
		return node;
	case NODE_CALL:
		return call_translate(arena, node);
	default:
		return node;
	}
}

static bool place_ahead(const struct token *token)
{
	return token->kind == TOKEN_NAME && (token->text[0] == '$' || token->text[0] == '@');
}

/* place = variable | map [ "[" list "]" ]; several keys are one tuple */
static struct sonde_error *place_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token;
	struct node node = { first->text[0] == '@' ? NODE_MAP : NODE_VARIABLE, .token = first };
	struct node keys = { .kind = NODE_TUPLE };
	const struct node *key;

	if (!place_ahead(first))
		return parser_unexpected(parser, "a variable or a map");
	parser->token++;
	if (node.kind == NODE_VARIABLE || !parser_accept(parser, "["))
		return node_keep(parser, first, node, out);
	if (token_is(parser->token, "]"))
		return parser_unexpected(parser, "a key");
	TRY(operands_parse(parser, "]", &keys));
	key = keys.operands[0];
	if (keys.operand_count > 1)
		TRY(node_keep(parser, first + 1, keys, &key));
	node.operands = &key;
	node.operand_count = 1;
	return node_keep(parser, first, node, out);
}

static bool step_ahead(const struct token *token)
{
	return token_is(token, "++") || token_is(token, "--");
}

/* stepped = ( "++" | "--" ) place | place [ "++" | "--" ] */
static struct sonde_error *stepped_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token;
	const struct token *step = step_ahead(first) ? parser->token++ : NULL;

	TRY(place_parse(parser, out));
	if (!step && !step_ahead(parser->token))
		return NULL;
	step = step ?: parser->token++;

	const struct node *one = node_number(parser->arena, step->span, 1);

	return node_keep(parser, first,
			 (struct node){ step == first ? NODE_UPDATE : NODE_POSTFIX,
					token_is(step, "++") ? OP_ADD : OP_SUB,
					OPERANDS(*out, one) },
			 out);
}

/* record = name "=" expression { "," name "=" expression } ")" */
static struct sonde_error *record_parse(struct parser *parser, struct node *node)
{
	AUTO_VECTOR VECTOR(const struct node *) values = {};
	AUTO_VECTOR VECTOR(const char *) labels = {};

	do {
		if (parser->token->kind != TOKEN_NAME || place_ahead(parser->token))
			return parser_unexpected(parser, "the name of a member");
		vector_for_each(label, &labels) {
			if (token_is(parser->token, *label))
				return error_at(parser->token->span, "this member is given twice");
		}
		vector_push(&labels, parser->token++->text);
		TRY(parser_expect(parser, "="));
		TRY(expression_parse(parser, vector_push(&values, NULL)));
	} while (parser_accept(parser, ","));
	node->operands = vector_keep(&values, parser->arena);
	node->operand_count = values.count;
	node->labels = vector_keep(&labels, parser->arena);
	return parser_expect(parser, ")");
}

/* parenthesised = "(" ( record | list ")" ); a list of several is a tuple */
static struct sonde_error *parenthesised_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token++;
	struct node node = { .kind = NODE_TUPLE };

	if (token_is(parser->token, ")"))
		return parser_unexpected(parser, "a value");
	if (parser->token->kind == TOKEN_NAME && !place_ahead(parser->token) &&
	    token_is(parser->token + 1, "="))
		TRY(record_parse(parser, &node));
	else
		TRY(operands_parse(parser, ")", &node));
	if (node.labels || node.operand_count != 1)
		return node_keep(parser, first, node, out);
	*out = node.operands[0];
	return NULL;
}

/* primary = stepped | parenthesised | block | if | one of C's */
static struct sonde_error *primary_parse(struct parser *parser, const struct node **out)
{
	if (place_ahead(parser->token) || step_ahead(parser->token))
		return stepped_parse(parser, out);
	if (token_is(parser->token, "("))
		return parenthesised_parse(parser, out);
	if (token_is(parser->token, "{"))
		return block_parse(parser, out);
	return token_is(parser->token, "if") ? if_parse(parser, out) : NULL;
}

/* assignment = place ( "=" | "+=" | ... ) expression | expression */
struct sonde_error *script_assignment_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token;
	enum node_kind kind = NODE_ASSIGN;
	enum operator_kind op = OP_ADD;
	const struct node *value;

	TRY(expression_parse(parser, out));
	for (size_t i = 0; i < ARRAY_SIZE(updates); i++) {
		if (token_is(parser->token, updates[i].text)) {
			kind = NODE_UPDATE;
			op = updates[i].op;
		}
	}
	if (kind == NODE_ASSIGN && !token_is(parser->token, "="))
		return NULL;
	if ((*out)->kind != NODE_VARIABLE && (*out)->kind != NODE_MAP)
		return error_at((*out)->span, "only a variable or a map can be assigned to");
	parser->token++;
	TRY(expression_parse(parser, &value));
	if (kind == NODE_ASSIGN && (*out)->kind == NODE_MAP && value->kind == NODE_CALL &&
	    aggregate_find(value->token->text)) {
		TRY(aggregate_call_check(value));
		kind = NODE_AGGREGATE;
	}
	return node_keep(parser, first, (struct node){ kind, op, OPERANDS(*out, value) }, out);
}

struct parser script_parser(struct arena *arena)
{
	return (struct parser){ .arena = arena,
				.operators = c_operators,
				.dialect = { primary_parse, translate },
				.oracle = { .is_type = is_type } };
}
