/* Parses what follows a probe's target: parameters, predicate and action. */
#include "base/vector.h"
#include "compiler/parse/parser.h"

const char *const aggregate_names[] = {
	[AGGREGATE_COUNT] = "count", [AGGREGATE_SUM] = "sum", [AGGREGATE_AVG] = "avg",
	[AGGREGATE_MIN] = "min",     [AGGREGATE_MAX] = "max", [AGGREGATE_HIST] = "hist",
};

enum aggregate_kind aggregate_find(const char *name)
{
	for (size_t kind = AGGREGATE_COUNT; kind < ARRAY_SIZE(aggregate_names); kind++) {
		if (!strcmp(name, aggregate_names[kind]))
			return kind;
	}
	return AGGREGATE_NONE;
}

struct sonde_error *aggregate_call_check(const struct node *call)
{
	bool is_count = aggregate_find(call->token->text) == AGGREGATE_COUNT;

	if (call->operand_count == !is_count)
		return NULL;
	return error_at(call->span, "%s() takes %s argument", call->token->text,
			is_count ? "no" : "one");
}

static struct sonde_error *group_skip(struct parser *parser)
{
	TRY(parser_expect(parser, "("));
	for (unsigned open = 1; open; parser->token++) {
		if (parser->token->kind == TOKEN_END)
			return parser_unexpected(parser, "')'");
		open += token_is(parser->token, "(") - token_is(parser->token, ")");
	}
	return NULL;
}

/* parameter = type-name ( [ name ] [ "[" [ number ] "]" ] | "(" "*" [ name ] ")" "(" ... ")" ) */
static struct sonde_error *parameter_parse(struct parser *parser,
					   struct declared_parameter *parameter)
{
	TRY(type_name_parse(parser, &parameter->type));
	bool is_function = parser_accept(parser, "(");

	if (is_function)
		TRY(parser_expect(parser, "*"));
	if (parser->token->kind == TOKEN_NAME)
		parameter->name = parser->token++->text;
	if (is_function) {
		parameter->type =
			(struct type_name){ parameter->type.span, BASE_VOID, .pointers = 1 };
		TRY(parser_expect(parser, ")"));
		return group_skip(parser);
	}
	if (!parser_accept(parser, "["))
		return NULL;
	parser->token += parser->token->kind == TOKEN_NUMBER;
	parameter->type.pointers++;
	return parser_expect(parser, "]");
}

/* parameters = [ "void" | parameter { "," parameter } [ "," "..." ] ] ")" */
static struct sonde_error *parameters_parse(struct parser *parser, struct syntax *syntax)
{
	AUTO_VECTOR VECTOR(struct declared_parameter) list = {};

	if (token_is(parser->token, "void") && token_is(parser->token + 1, ")"))
		parser->token++;
	while (!parser_accept(parser, ")")) {
		if (list.count && !parser_accept(parser, ","))
			return parser_unexpected(parser, "',' or ')'");
		if (list.count && parser_accept(parser, ".")) {
			TRY(parser_expect(parser, "."));
			TRY(parser_expect(parser, "."));
			TRY(parser_expect(parser, ")"));
			break;
		}
		TRY(parameter_parse(parser, vector_push(&list, (struct declared_parameter){})));
	}
	syntax->has_signature = true;
	syntax->parameters = vector_keep(&list, parser->arena);
	syntax->parameter_count = list.count;
	return NULL;
}

/* values = expression { "," expression } */
static struct sonde_error *values_parse(struct parser *parser, struct syntax *syntax)
{
	AUTO_VECTOR VECTOR(const struct node *) list = {};

	do
		TRY(expression_parse(parser, vector_push(&list, NULL)));
	while (parser_accept(parser, ","));
	syntax->values = vector_keep(&list, parser->arena);
	syntax->value_count = list.count;
	return NULL;
}

static enum aggregate_kind aggregate_ahead(const struct token *token)
{
	return token->kind == TOKEN_NAME && token_is(token + 1, "(") ? aggregate_find(token->text)
								     : AGGREGATE_NONE;
}

/* aggregate = "count()" | ( "sum" | "avg" | "min" | "max" | "hist" ) "(" expression ")" */
static struct sonde_error *aggregate_parse(struct parser *parser, struct syntax *syntax)
{
	TRY(expression_parse(parser, &syntax->measure));
	const struct node *call = syntax->measure;

	if (call->kind != NODE_CALL)
		return error_at(call->span,
				"an aggregate stands alone; compute inside its parentheses");
	if (syntax->aggregate == AGGREGATE_COUNT)
		TRY(error_suffix(aggregate_call_check(call), "write count() by KEY"));
	TRY(aggregate_call_check(call));
	if (parser_accept(parser, "by"))
		return values_parse(parser, syntax);
	return parser->token->kind == TOKEN_END ? NULL : parser_unexpected(parser, "'by'");
}

/* action = format [ [ "," ] values ] | aggregate [ "by" values ] | values */
static struct sonde_error *action_parse(struct parser *parser, struct syntax *syntax)
{
	syntax->aggregate = aggregate_ahead(parser->token);
	if (syntax->aggregate)
		return aggregate_parse(parser, syntax);
	if (parser->token->kind == TOKEN_STRING) {
		syntax->format = parser->token++;
		/* As in bcc, the comma after the format may be left out. */
		if (!parser_accept(parser, ",") && parser->token->kind == TOKEN_END)
			return NULL;
	}
	return values_parse(parser, syntax);
}

/* probe = target [ "(" parameters ] [ "(" expression ")" ] [ action ] */
struct sonde_error *probe_parse(struct arena *arena, const struct target *target,
				struct type_oracle oracle, struct syntax *syntax)
{
	struct parser parser = { .arena = arena, .operators = c_operators, .oracle = oracle };
	uint32_t rest = target->span.start + target->span.length;

	*syntax = (struct syntax){};
	TRY(tokens_read(arena, target->span.source, rest, false, &parser.token));
	if (parser.token->span.start == rest && parser_accept(&parser, "("))
		TRY(error_suffix(
			parameters_parse(&parser, syntax),
			"a '(' that touches the target opens its parameter list, so put a space before a predicate"));
	if (token_is(parser.token, "/") ||
	    (token_is(parser.token, "if") && parser.token[1].kind != TOKEN_END))
		return error_at(parser.token->span,
				"a predicate stands in parentheses, with nothing before them");
	if (parser_accept(&parser, "(")) {
		if (parser.token->kind == TOKEN_NAME && !token_is(parser.token + 1, ")") &&
		    type_name_ahead(&parser, parser.token))
			return error_at(
				parser.token->span,
				"this '(' opens the predicate, which cannot be a type; a parameter list touches the target, and an action that starts with a cast needs a predicate such as (1) or a format before it");
		TRY(expression_parse(&parser, &syntax->predicate));
		TRY(parser_expect(&parser, ")"));
	}
	if (parser.token->kind != TOKEN_END)
		TRY(action_parse(&parser, syntax));
	return parser.token->kind == TOKEN_END ? NULL : parser_unexpected(&parser, "','");
}
