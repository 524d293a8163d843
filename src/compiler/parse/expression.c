/* Parses expressions: one function for each rule. */
#include "base/vector.h"
#include "compiler/parse/parser.h"

const struct binary_operator c_operators[] = {
	{ "||", OP_LOGICAL_OR, 1 }, { "&&", OP_LOGICAL_AND, 2 },
	{ "|", OP_OR, 3 },	    { "^", OP_XOR, 4 },
	{ "&", OP_AND, 5 },	    { "==", OP_EQ, 6 },
	{ "!=", OP_NE, 6 },	    { "~", OP_MATCH, 6 },
	{ "<", OP_LT, 7 },	    { "<=", OP_LE, 7 },
	{ ">", OP_GT, 7 },	    { ">=", OP_GE, 7 },
	{ "<<", OP_SHL, 8 },	    { ">>", OP_SHR, 8 },
	{ "+", OP_ADD, 9 },	    { "-", OP_SUB, 9 },
	{ "*", OP_MUL, 10 },	    { "/", OP_DIV, 10 },
	{ "%", OP_MOD, 10 },	    {},
};

static const struct {
	const char *text;
	enum operator_kind op;
} unary_operators[] = {
	{ "+", OP_PLUS }, { "-", OP_NEGATE },	   { "~", OP_COMPLEMENT },
	{ "!", OP_NOT },  { "*", OP_DEREFERENCE }, { "&", OP_ADDRESS },
};

struct sonde_error *parser_unexpected(const struct parser *parser, const char *expected)
{
	struct span span = parser->token->span;

	if (token_is(parser->token, "=") && !parser->dialect.primary)
		return error_at(span, "a probe cannot assign; compare with ==");
	if (parser->token->kind == TOKEN_END)
		return error_at(span, "expected %s, but the text ends here", expected);
	if (token_is(parser->token, "and") || token_is(parser->token, "or"))
		return error_at(span, "as in C, 'and' is written && and 'or' is written ||");
	return error_at(span, "expected %s, not '%.*s'", expected, (int)span.length,
			span.source + span.start);
}

struct sonde_error *parser_expect(struct parser *parser, const char *text)
{
	if (parser_accept(parser, text))
		return NULL;
	return parser_unexpected(parser, arena_printf(parser->arena, "'%s'", text));
}

static struct sonde_error *too_deep(struct span span)
{
	return error_at(span, "an expression may nest at most %d deep", NESTING_MAX);
}

struct sonde_error *parser_descend(struct parser *parser)
{
	return ++parser->depth > NESTING_MAX ? too_deep(parser->token->span) : NULL;
}

struct sonde_error *tree_size_check(uint64_t size, struct span span)
{
	if (size <= TREE_SIZE_MAX)
		return NULL;
	return error_at(
		span,
		"with its macros and unrolls written out, a script may have at most %d operands and operators",
		TREE_SIZE_MAX);
}

struct sonde_error *node_keep(struct parser *parser, const struct token *first, struct node node,
			      const struct node **kept)
{
	node.span = parser_span(parser, first);
	node.height = node.type ? node.type->height : 0;
	for (uint32_t i = 0; i < node.operand_count; i++)
		node.height = MAX(node.height, node.operands[i]->height + 1);
	if (node.height > NESTING_MAX)
		return too_deep(parser->token[-1].span);

	struct node *made = node_new(parser->arena, node);

	TRY(tree_size_check(made->size, made->span));
	*kept = parser->dialect.translate ? parser->dialect.translate(parser->arena, made) : made;
	return NULL;
}

struct sonde_error *operands_parse(struct parser *parser, const char *closer, struct node *node)
{
	AUTO_VECTOR VECTOR(const struct node *) list = {};

	while (!parser_accept(parser, closer)) {
		if (list.count && !parser_accept(parser, ","))
			return parser_unexpected(
				parser, arena_printf(parser->arena, "',' or '%s'", closer));
		TRY(expression_parse(parser, vector_push(&list, NULL)));
	}
	node->operands = vector_keep(&list, parser->arena);
	node->operand_count = list.count;
	return NULL;
}

/* primary = number | string | name [ "@user" ] | name "(" list ")" | "(" expression ")" */
static struct sonde_error *primary_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token;
	struct node node = { .token = first };

	*out = NULL;
	if (parser->dialect.primary)
		TRY(parser->dialect.primary(parser, out));
	if (*out)
		return NULL;
	if (parser_accept(parser, "(")) {
		TRY(expression_parse(parser, out));
		return parser_expect(parser, ")");
	}
	if (first->kind == TOKEN_END || first->kind == TOKEN_PUNCTUATOR)
		return parser_unexpected(parser, "a value");
	parser->token++;
	if (first->kind != TOKEN_NAME) {
		node.kind = first->kind == TOKEN_NUMBER ? NODE_NUMBER : NODE_STRING;
	} else if (parser_accept(parser, "(")) {
		node.kind = NODE_CALL;
		TRY(operands_parse(parser, ")", &node));
	} else {
		node.kind = NODE_NAME;
		/* The address itself tells user memory from the kernel's. */
		if (parser_accept(parser, "@"))
			TRY(parser_expect(parser, "user"));
	}
	return node_keep(parser, first, node, out);
}

/* A method is a function whose name starts with a dot, and whose argument is the object. */
static struct sonde_error *method_parse(struct parser *parser, struct node *member)
{
	struct token *name = arena_copy(parser->arena, member->token, sizeof(*name));

	name->text = arena_printf(parser->arena, ".%s", name->text);
	member->kind = NODE_CALL;
	member->token = name;
	return parser_expect(parser, ")");
}

/* postfix = primary { "[" expression "]" | ( "." | "->" ) name [ "(" ")" ] } */
static struct sonde_error *postfix_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token;

	TRY(primary_parse(parser, out));
	for (;;) {
		const struct node *operands[2] = { *out };
		struct node node = { .kind = NODE_MEMBER,
				     .operands = operands,
				     .operand_count = 1 };

		if (parser_accept(parser, "[")) {
			node.kind = NODE_INDEX;
			TRY(expression_parse(parser, &operands[node.operand_count++]));
			TRY(parser_expect(parser, "]"));
		} else if (parser_accept(parser, ".") || parser_accept(parser, "->")) {
			if (token_is(parser->token - 1, "->"))
				node.op = OP_DEREFERENCE;
			if (parser->token->kind != TOKEN_NAME)
				return parser_unexpected(parser, "the name of a member");
			node.token = parser->token++;
			if (parser_accept(parser, "("))
				TRY(method_parse(parser, &node));
		} else {
			return NULL;
		}
		TRY(node_keep(parser, first, node, out));
	}
}

static bool parenthesised_type_ahead(const struct parser *parser)
{
	return token_is(parser->token, "(") && type_name_ahead(parser, parser->token + 1);
}

static struct sonde_error *parenthesised_type_parse(struct parser *parser, struct node *node)
{
	struct type_name *type = arena_new(parser->arena, struct type_name);

	node->type = type;
	parser->token++;
	TRY(type_name_parse(parser, type));
	return parser_expect(parser, ")");
}

static bool unary_operator_accept(struct parser *parser, enum operator_kind *op)
{
	for (size_t i = 0; i < ARRAY_SIZE(unary_operators); i++) {
		if (parser_accept(parser, unary_operators[i].text)) {
			*op = unary_operators[i].op;
			return true;
		}
	}
	return false;
}

/* unary = ( operator | "(" type ")" | "sizeof" ) unary | "sizeof" "(" type ")" | postfix */
struct sonde_error *unary_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token;
	struct node node = { .kind = NODE_UNARY, .token = first };

	*out = NULL;
	if (parser->dialect.prefixed)
		TRY(parser->dialect.prefixed(parser, out));
	if (*out)
		return NULL;
	if (parenthesised_type_ahead(parser)) {
		node.kind = NODE_CAST;
		TRY(parenthesised_type_parse(parser, &node));
	} else if (!parser->dialect.prefixed && parser_accept(parser, "sizeof")) {
		node.kind = NODE_SIZEOF;
		if (parenthesised_type_ahead(parser)) {
			TRY(parenthesised_type_parse(parser, &node));
			return node_keep(parser, first, node, out);
		}
	} else if (!unary_operator_accept(parser, &node.op)) {
		return postfix_parse(parser, out);
	}
	TRY(parser_descend(parser));
	TRY(unary_parse(parser, out));
	node.operands = out;
	node.operand_count = 1;
	parser->depth--;
	return node_keep(parser, first, node, out);
}

/* binary = unary { operator binary }, for the operators that bind at least this tightly */
static struct sonde_error *binary_parse(struct parser *parser, unsigned precedence,
					const struct node **out)
{
	const struct token *first = parser->token;

	TRY(unary_parse(parser, out));
	for (;;) {
		const struct binary_operator *row = parser->operators;

		while (row->text && !token_is(parser->token, row->text))
			row++;
		if (!row->text || row->precedence < precedence)
			return NULL;
		const struct token *symbol = parser->token++;
		const struct node *right;

		TRY(binary_parse(parser, row->precedence + 1, &right));
		TRY(node_keep(parser, first,
			      (struct node){ NODE_BINARY, row->op, .token = symbol,
					     OPERANDS(*out, right) },
			      out));
	}
}

/* expression = binary [ "?" expression ":" expression ] */
struct sonde_error *expression_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token;

	TRY(parser_descend(parser));
	TRY(binary_parse(parser, 0, out));
	if (parser->dialect.fallback && token_is(parser->token, "?") &&
	    token_is(parser->token + 1, ":")) {
		parser->token += 2;
		TRY(parser->dialect.fallback(parser, first, out));
	} else if (parser_accept(parser, "?")) {
		const struct node *yes, *no;

		TRY(expression_parse(parser, &yes));
		TRY(parser_expect(parser, ":"));
		TRY(expression_parse(parser, &no));
		TRY(node_keep(parser, first,
			      (struct node){ NODE_CONDITIONAL, OPERANDS(*out, yes, no) }, out));
	}
	parser->depth--;
	return NULL;
}

struct sonde_error *expression_parse_text(struct parser *parser, const char *text,
					  bool keep_escapes, const struct node **node)
{
	TRY(tokens_read(parser->arena, text, 0, keep_escapes, &parser->token));
	TRY(expression_parse(parser, node));
	return parser->token->kind == TOKEN_END ? NULL : parser_unexpected(parser, "an operator");
}

struct sonde_error *predicate_parse(struct arena *arena, const char *text,
				    struct type_oracle oracle, const struct node **predicate)
{
	struct parser parser = { .arena = arena, .operators = c_operators, .oracle = oracle };

	return expression_parse_text(&parser, text, false, predicate);
}
