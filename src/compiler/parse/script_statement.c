/* Parses a script's statements: one function for each rule. */
#include "compiler/parse/script_parser.h"

#define UNROLL_MAX 100

static struct sonde_error *variable_parse(struct parser *parser, const struct token **name)
{
	if (!token_is_place(parser->token) || parser->token->text[0] != '$')
		return parser_unexpected(parser, "a variable, such as $x");
	return place_name_take(parser, name);
}

/* guarded = expression block */
static struct sonde_error *guarded_parse(struct parser *parser, const struct node *operands[2])
{
	TRY(expression_parse(parser, &operands[0]));
	if (token_is(parser->token, "=") || operands[0]->labels)
		return error_at(operands[0]->labels ? operands[0]->span : parser->token->span,
				"a condition cannot assign; compare with ==");
	return block_parse(parser, &operands[1]);
}

/* if = "if" guarded [ "else" ( if | block ) ] */
struct sonde_error *if_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token++;
	const struct node *operands[3];
	struct node node = { NODE_IF, .operands = operands, .operand_count = 2 };

	TRY(parser_descend(parser));
	TRY(guarded_parse(parser, operands));
	if (parser_accept(parser, "else"))
		TRY((token_is(parser->token, "if") ? if_parse : block_parse)(
			parser, &operands[node.operand_count++]));
	parser->depth--;
	return node_keep(parser, first, node, out);
}

/* while = "while" guarded */
static struct sonde_error *while_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token++;
	const struct node *operands[2];

	TRY(guarded_parse(parser, operands));
	return node_keep(parser, first,
			 (struct node){ NODE_WHILE, OPERANDS(operands[0], operands[1]) }, out);
}

/* unroll = "unroll" "(" constant ")" block */
static struct sonde_error *unroll_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token++;
	const struct node *copies[UNROLL_MAX] = {};
	int64_t count;

	TRY(parser_expect(parser, "("));
	TRY(constant_parse(parser, &count));
	TRY(parser_expect(parser, ")"));
	if (count < 1 || count > UNROLL_MAX)
		return error_at(parser_span(parser, first),
				"unroll takes a count from 1 to %d; a for loop takes any",
				UNROLL_MAX);
	TRY(block_parse(parser, copies));
	for (int i = 1; i < count; i++)
		copies[i] = copies[0];
	return node_keep(parser, first,
			 (struct node){ NODE_BLOCK, .operands = copies, .operand_count = count },
			 out);
}

/*
 * for = "for" ( "(" turns ")" | turns ) block; turns = variable ":" ( map | expression ".."
 * expression )
 */
static struct sonde_error *for_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token++;
	const struct node *operands[3];
	struct node node = { NODE_MAP_LOOP, .operands = operands };

	bool is_enclosed = parser_accept(parser, "(");

	TRY(variable_parse(parser, &node.token));
	if (token_is(parser->token, "="))
		return error_at(parser->token->span, "a loop is written for ($i : FIRST..END)");
	TRY(parser_expect(parser, ":"));
	TRY(expression_parse(parser, &operands[node.operand_count++]));
	if (parser_accept(parser, "..")) {
		node.kind = NODE_RANGE_LOOP;
		TRY(expression_parse(parser, &operands[node.operand_count++]));
	} else if (operands[0]->kind != NODE_MAP || operands[0]->operand_count) {
		return error_at(operands[0]->span,
				"for takes a whole map, or a range such as 0..10");
	}
	if (is_enclosed)
		TRY(parser_expect(parser, ")"));
	TRY(block_parse(parser, &operands[node.operand_count++]));
	return node_keep(parser, first, node, out);
}

/* let = "let" variable [ ":" type ] [ "=" expression ] */
static struct sonde_error *let_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token++;
	const struct node *value;
	struct node node = { NODE_LET, .operands = &value };

	TRY(variable_parse(parser, &node.token));
	if (parser_accept(parser, ":"))
		TRY(script_type_parse(parser, &node.type));
	if (parser_accept(parser, "=")) {
		TRY(expression_parse(parser, &value));
		node.operand_count = 1;
	}
	return node_keep(parser, first, node, out);
}

/* return = "return" [ expression ]; nothing takes a probe's value */
static struct sonde_error *return_parse(struct parser *parser, const struct node **out)
{
	const struct token *first = parser->token++;
	const struct node *value = NULL;

	if (!token_is(parser->token, ";") && !token_is(parser->token, "}"))
		TRY(expression_parse(parser, &value));
	TRY(node_keep(parser, first, (struct node){ .kind = NODE_RETURN }, out));
	if (!value)
		return NULL;
	return node_keep(parser, first, (struct node){ NODE_BLOCK, OPERANDS(value, *out) }, out);
}

/* A statement that starts with a word. Without `parse`, the word is all of it. */
static const struct keyword {
	const char *word;
	struct sonde_error *(*parse)(struct parser *parser, const struct node **out);
	enum node_kind kind;
	bool ends_with_block;
} keywords[] = {
	{ "{", block_parse, .ends_with_block = true },
	{ "if", if_parse, .ends_with_block = true },
	{ "while", while_parse, .ends_with_block = true },
	{ "for", for_parse, .ends_with_block = true },
	{ "unroll", unroll_parse, .ends_with_block = true },
	{ "let", .parse = let_parse },
	{ "break", .kind = NODE_BREAK },
	{ "continue", .kind = NODE_CONTINUE },
	{ "return", .parse = return_parse },
	{ NULL, .parse = script_assignment_parse },
};

/*
 * statement = block | if | while | for | unroll | ( let | jump | assignment ) ( ";" | before "}" )
 */
static struct sonde_error *statement_parse(struct parser *parser, const struct node **out)
{
	const struct keyword *row = keywords;

	while (row->word && !token_is(parser->token, row->word))
		row++;
	if (row->parse)
		TRY(row->parse(parser, out));
	else
		TRY(node_keep(parser, parser->token++, (struct node){ .kind = row->kind }, out));
	if (row->ends_with_block || token_is(parser->token, ";") || token_is(parser->token, "}"))
		return NULL;
	if (parser->token->kind == TOKEN_END)
		return NULL;
	return parser_unexpected(parser, "';'");
}

/* block = "{" { statement | ";" } "}" */
struct sonde_error *block_parse(struct parser *parser, const struct node **out)
{
	AUTO_VECTOR VECTOR(const struct node *) list = {};
	const struct token *first = parser->token;
	struct node node = { .kind = NODE_BLOCK };

	TRY(parser_descend(parser));
	TRY(parser_expect(parser, "{"));
	while (!parser_accept(parser, "}")) {
		if (parser->token->kind == TOKEN_END)
			return error_at(first->span, "this brace is never closed");
		node.has_value = !parser_accept(parser, ";");
		if (node.has_value)
			TRY(statement_parse(parser, vector_push(&list, NULL)));
	}
	parser->depth--;
	node.operands = list.items;
	node.operand_count = list.count;
	return node_keep(parser, first, node, out);
}
