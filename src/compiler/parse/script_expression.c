/* What a script's expressions add to C's, and how its names and operators map onto the tree. */
#include "base/buffer.h"
#include "compiler/parse/script_parser.h"
#include "linux/constants.h"

static const struct {
	const char *text;
	enum operator_kind op;
} updates[] = {
	{ "+=", OP_ADD }, { "-=", OP_SUB }, { "*=", OP_MUL }, { "/=", OP_DIV },	 { "%=", OP_MOD },
	{ "&=", OP_AND }, { "|=", OP_OR },  { "^=", OP_XOR }, { "<<=", OP_SHL }, { ">>=", OP_SHR },
};

/* delete(@m, k) is delete(@m[k]), and has_key() likewise. */
static const struct node *call_translate(struct arena *arena, const struct node *call)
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

static const struct node *operator_translate(struct arena *arena, struct node *node)
{
	const struct node *literal = literals_fold(arena, node);

	if (literal)
		return literal;
	if (node->kind == NODE_CONDITIONAL)
		node->kind = NODE_IF;
	else if (node->op == OP_EQ || node->op == OP_NE)
		node->kind = NODE_EQUAL;
	else if (node->op != OP_MATCH)
		node->kind = NODE_OPERATION;
	return node;
}

static const struct node *translate(struct arena *arena, struct node *node)
{
	switch (node->kind) {
	case NODE_NUMBER:
		/* Only a character can be negative. */
		return script_number(arena, node->span,
				     node->token->size == 4 ? (uint8_t)node->token->number
							    : node->token->number);
	case NODE_UNARY:
	case NODE_BINARY:
	case NODE_CONDITIONAL:
		return operator_translate(arena, node);
	case NODE_MEMBER:
		if (node->operands[0]->kind == NODE_NAME &&
		    token_is(node->operands[0]->token, "args"))
			return node_named(arena, NODE_FIELD, node->span, node->token->text);
		node->kind = NODE_PART;
		return node;
	case NODE_INDEX:
		node->kind = NODE_ELEMENT;
		return node;
	case NODE_BLOCK:
		/* A macro that is one literal can stand wherever a literal must. */
		if (node->has_value && node->operand_count == 1 &&
		    (node->operands[0]->kind == NODE_NUMBER ||
		     node->operands[0]->kind == NODE_STRING))
			return node->operands[0];
		return node;
	default:
		return node;
	}
}

struct sonde_error *constant_parse(struct parser *parser, int64_t *value)
{
	const struct node *node;

	TRY(expression_parse(parser, &node));
	*value = node->kind == NODE_NUMBER ? (int64_t)node->token->number : 0;
	if (node->kind == NODE_NAME && linux_constant(node->token->text, value))
		return NULL;
	return node->kind == NODE_NUMBER
		       ? NULL
		       : error_at(node->span, "a constant integer is needed here");
}

/* place = variable | map [ "[" list "]" ]; several keys are one tuple */
static struct sonde_error *place_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token;
	struct node node = { first->text[0] == '@' ? NODE_MAP : NODE_VARIABLE, .token = first };
	struct node keys = { .kind = NODE_TUPLE };
	const struct node *key;

	if (!token_is_place(first))
		return parser_unexpected(parser, "a variable or a map");
	TRY(place_name_take(parser, &node.token));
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

	const struct node *one = script_number(parser->arena, step->span, 1);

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
		if (labels.count == NESTING_MAX)
			return error_at(parser->token->span, "this record has too many members");
		if (!token_is_word(parser->token))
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

/*
 * parenthesised = "(" ( record | expression { "," expression } [ "," ] ")" ); a comma makes a tuple
 */
static struct sonde_error *parenthesised_parse(struct parser *parser, const struct node **out)
{
	AUTO_VECTOR VECTOR(const struct node *) parts = {};
	const struct token *first = parser->token++;
	struct node node = { .kind = NODE_TUPLE };

	if (token_is(parser->token, ")"))
		return error_at(first->span, "the empty tuple is not supported");
	if (token_is_word(parser->token) && token_is(parser->token + 1, "=")) {
		TRY(record_parse(parser, &node));
		return node_keep(parser, first, node, out);
	}
	do
		TRY(expression_parse(parser, vector_push(&parts, NULL)));
	while (parser_accept(parser, ",") && !token_is(parser->token, ")"));

	if (token_is(parser->token, "="))
		return error_at(parser->token->span,
				"an expression cannot assign; compare with ==");

	bool is_tuple = parts.count > 1 || token_is(parser->token - 1, ",");

	TRY(parser_expect(parser, ")"));
	node.operands = parts.items;
	node.operand_count = parts.count;
	*out = parts.items[0];
	return is_tuple ? node_keep(parser, first, node, out) : NULL;
}

/* members = name { "." name } */
static struct sonde_error *members_parse(struct parser *parser, struct node *node)
{
	AUTO_VECTOR VECTOR(const struct node *) names = {};

	do {
		if (!token_is_word(parser->token))
			return parser_unexpected(parser, "the name of a member");
		vector_push(&names, node_named(parser->arena, NODE_NAME, parser->token->span,
					       parser->token->text));
		parser->token++;
	} while (parser_accept(parser, "."));
	node->operands = vector_keep(&names, parser->arena);
	node->operand_count = names.count;
	return NULL;
}

static const struct query {
	const char *word;
	enum node_kind kind;
} queries[] = {
	{ "sizeof", NODE_TYPE_SIZE },
	{ "offsetof", NODE_OFFSET },
	{ "typeinfo", NODE_TYPE_INFO },
	{ "typeof", NODE_TYPE },
};

static const struct query *query_find(const struct token *token)
{
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
		if (token_is(token, queries[i].word))
			return &queries[i];
	}
	return NULL;
}

/*
 * query = ( "sizeof" | "typeinfo" | "typeof" ) "(" type-operand ")" | "offsetof" "(" type-operand
 * "," members ")"
 */
static struct sonde_error *query_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token++;
	struct node node = { .kind = query_find(first)->kind };

	TRY(parser_expect(parser, "("));
	TRY(type_operand_parse(parser, &node.type));
	if (node.kind == NODE_OFFSET) {
		TRY(parser_expect(parser, ","));
		TRY(members_parse(parser, &node));
	}
	TRY(parser_expect(parser, ")"));
	return node_keep(parser, first, node, out);
}

/* container_of(pointer, type, members) is (type *)((uint64)pointer - offsetof(type, members)). */
static struct sonde_error *container_parse(struct parser *parser, const struct node **out)
{
	static const struct type_name word = { .base = BASE_INT, .size = 8 };
	const struct token *first = parser->token++;
	struct node offset = { .kind = NODE_OFFSET };
	const struct node *distance;

	TRY(parser_expect(parser, "("));
	TRY(expression_parse(parser, out));
	TRY(parser_expect(parser, ","));
	TRY(type_operand_parse(parser, &offset.type));
	TRY(parser_expect(parser, ","));
	TRY(members_parse(parser, &offset));
	TRY(parser_expect(parser, ")"));

	struct type_name *pointer = arena_copy(parser->arena, offset.type, sizeof(*pointer));

	pointer->pointers++;
	TRY(node_keep(parser, first, offset, &distance));
	TRY(node_keep(parser, first, (struct node){ NODE_CONVERT, .type = &word, OPERANDS(*out) },
		      out));
	TRY(node_keep(parser, first, (struct node){ NODE_BINARY, OP_SUB, OPERANDS(*out, distance) },
		      out));
	return node_keep(parser, first,
			 (struct node){ NODE_CONVERT, .type = pointer, OPERANDS(*out) }, out);
}

/* A copy of a leaf that was written elsewhere, so that an error points at its use. */
static const struct node *leaf_at(struct arena *arena, const struct node *leaf, struct span span)
{
	struct node copy = *leaf;

	copy.span = span;
	return node_new(arena, copy);
}

/* A map that is passed for an expression stands for its value, which print() tells apart. */
static const struct node *argument_value(struct arena *arena, const struct node *argument)
{
	if (argument->kind != NODE_MAP)
		return argument;
	return node_new(arena,
			(struct node){ NODE_BLOCK, .span = argument->span, OPERANDS(argument),
				       .height = argument->height + 1, .has_value = true });
}

/* named = name [ [ "!" ] "(" list ")" ] */
static struct sonde_error *named_parse(struct parser *parser, const struct node **out)
{
	struct script_reader *reader = reader_of(parser);
	const struct token *name = parser->token++;
	struct node node = { NODE_NAME, .token = name };
	const struct node *written;

	if (token_is(parser->token, "!") && macro_exists(parser, name->text))
		parser->token++;
	if (parser_accept(parser, "(")) {
		node.kind = NODE_CALL;
		TRY(operands_parse(parser, ")", &node));
	} else if ((written = macro_argument(parser, name->text))) {
		*out = argument_value(parser->arena, written);
		return NULL;
	} else if ((written = map_get_string(&reader->enumerators, name->text))) {
		*out = leaf_at(parser->arena, written, name->span);
		return NULL;
	} else if (token_is(name, "true") || token_is(name, "false")) {
		*out = script_truth(parser->arena, name->span, token_is(name, "true"));
		return NULL;
	}
	TRY(node_keep(parser, name, node, &written));
	TRY(macro_expand(parser, written, out));
	if (*out)
		return NULL;
	*out = written;
	if (node.kind == NODE_CALL)
		TRY(parameter_call_fold(reader, out));
	if ((*out)->kind == NODE_NAME)
		*out = script_name_translate(parser->arena, *out);
	if ((*out)->kind == NODE_CALL)
		*out = call_translate(parser->arena, *out);
	return NULL;
}

/* Adjacent strings are one, which lets a #define be a part of a format. */
static struct sonde_error *strings_parse(struct parser *parser, const struct node **out)
{
	AUTO_BUFFER struct buffer text = {};
	const struct token *first = parser->token;
	struct token joined = *first;

	for (; parser->token->kind == TOKEN_STRING; parser->token++) {
		buffer_add(&text, parser->token->text, parser->token->size);
		if (text.size > SCRIPT_LENGTH_MAX)
			return error_at(first->span, "this string is too long");
	}
	joined.size = text.size;
	joined.text = arena_copy(parser->arena, buffer_string(&text), text.size + 1);
	return node_keep(parser, first,
			 (struct node){ NODE_STRING, .token = arena_copy(parser->arena, &joined,
									 sizeof(joined)) },
			 out);
}

/* primary = parameter | stepped | parenthesised | block | if | query | named | strings | number */
static struct sonde_error *primary_parse(struct parser *parser, const struct node **out)
{
	const struct token *token = parser->token;

	if (parameter_ahead(token))
		*out = parameter_take(parser);
	else if (token_is_place(token) || step_ahead(token))
		return stepped_parse(parser, out);
	else if (token_is(token, "("))
		return parenthesised_parse(parser, out);
	else if (token_is(token, "{"))
		return block_parse(parser, out);
	else if (token_is(token, "if"))
		return if_parse(parser, out);
	else if (token_is(token, "else"))
		return error_at(token->span, "this else has no if before it");
	else if (query_find(token))
		return query_parse(parser, out);
	else if (token_is(token, "container_of") && !macro_exists(parser, token->text))
		return container_parse(parser, out);
	else if (token->kind == TOKEN_NAME)
		return named_parse(parser, out);
	else if (token->kind == TOKEN_STRING && token[1].kind == TOKEN_STRING)
		return strings_parse(parser, out);
	return NULL;
}

/* prefixed = ( "(" type ")" | "comptime" ) unary */
static struct sonde_error *prefixed_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token;
	struct node node = { NODE_COMPTIME, .operands = out, .operand_count = 1 };

	if (!cast_ahead(parser) && !token_is(first, "comptime"))
		return NULL;
	TRY(parser_descend(parser));
	if (token_is(parser->token++, "(")) {
		node.kind = NODE_CONVERT;
		TRY(script_type_parse(parser, &node.type));
		TRY(parser_expect(parser, ")"));
	}
	TRY(unary_parse(parser, out));
	parser->depth--;
	return node_keep(parser, first, node, out);
}

/* `a ?: b` is { let $first = a; $first ? $first : b }, so that `a` runs once. */
static struct sonde_error *fallback_parse(struct parser *parser, const struct token *first,
					  const struct node **out)
{
	struct token hidden = { TOKEN_NAME, (*out)->span, "$first",
				.expansion = ++reader_of(parser)->expansion_count };
	const struct token *name = arena_copy(parser->arena, &hidden, sizeof(hidden));
	const struct node *kept = node_new(
		parser->arena, (struct node){ NODE_VARIABLE, .span = name->span, .token = name });
	const struct node *other, *let, *choice;

	TRY(expression_parse(parser, &other));
	if ((*out)->kind == NODE_NUMBER)
		return node_keep(parser, first,
				 (struct node){ NODE_CONDITIONAL, OPERANDS(*out, *out, other) },
				 out);
	TRY(node_keep(parser, first, (struct node){ NODE_LET, .token = name, OPERANDS(*out) },
		      &let));
	TRY(node_keep(parser, first, (struct node){ NODE_CONDITIONAL, OPERANDS(kept, kept, other) },
		      &choice));
	return node_keep(parser, first,
			 (struct node){ NODE_BLOCK, OPERANDS(let, choice), .has_value = true },
			 out);
}

/* assignment = place ( "=" | "+=" | ... ) expression | expression */
struct sonde_error *script_assignment_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token;
	enum node_kind kind = NODE_ASSIGN;
	enum operator_kind op = OP_ADD;
	const struct node *value;

	/* `_ = value` says that the value is dropped on purpose. */
	if (token_is(first, "_") && token_is(first + 1, "="))
		parser->token += 2;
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

struct script_parser script_parser(struct script_reader *reader, const struct token *tokens)
{
	return (struct script_parser){ { .arena = reader->arena,
					 .token = tokens,
					 .operators = c_operators,
					 .dialect = { primary_parse, translate, prefixed_parse,
						      fallback_parse } },
				       .reader = reader };
}
