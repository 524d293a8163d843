/* Parses what follows a probe's target: parameters, predicate and action. */
#include <ctype.h>

#include "base/vector.h"
#include "bpf/probe.h"
#include "compiler/parse/parser.h"

const char *const aggregate_names[] = {
	[AGGREGATE_COUNT] = "count", [AGGREGATE_SUM] = "sum",	  [AGGREGATE_AVG] = "avg",
	[AGGREGATE_MIN] = "min",     [AGGREGATE_MAX] = "max",	  [AGGREGATE_HIST] = "hist",
	[AGGREGATE_STATS] = "stats", [AGGREGATE_LHIST] = "lhist",
};

uint32_t percentile_millionths(const char *name)
{
	uint32_t unit = MILLION / 100, share = 0;

	if (*name++ != 'p')
		return 0;
	/* Without a point, the digits after 99 are decimals, as in p999. */
	for (; isdigit((uint8_t)*name) && share != 99 * unit && share <= MILLION; name++)
		share = share * 10 + (*name - '0') * unit;
	for (name += *name == '.'; isdigit((uint8_t)*name) && unit > 1 && share <= MILLION; name++)
		share += (*name - '0') * (unit /= 10);
	return *name || share > MILLION ? 0 : share;
}

enum aggregate_kind aggregate_find(const char *name)
{
	for (size_t kind = AGGREGATE_COUNT; kind < ARRAY_SIZE(aggregate_names); kind++) {
		if (!strcmp(name, aggregate_names[kind]))
			return kind;
	}
	return percentile_millionths(name) ? AGGREGATE_PERCENTILE : AGGREGATE_NONE;
}

struct sonde_error *aggregate_call_check(const struct node *call)
{
	enum aggregate_kind kind = aggregate_find(call->token->text);
	bool is_count = kind == AGGREGATE_COUNT;

	if (kind == AGGREGATE_LHIST)
		return call->operand_count == 4
			       ? NULL
			       : error_at(call->span, "write lhist(VALUE, MIN, MAX, STEP)");
	if (call->operand_count == !is_count ||
	    (kind == AGGREGATE_HIST && call->operand_count == 2))
		return NULL;
	return error_at(call->span, "%s() takes %s", call->token->text,
			is_count		 ? "no argument"
			: kind == AGGREGATE_HIST ? "one argument, or two"
						 : "one argument");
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

static bool name_ahead(const struct token *token)
{
	return token->kind == TOKEN_NAME && token_is(token + 1, "=");
}

/* item = [ name "=" ] expression */
static struct sonde_error *item_parse(struct parser *parser, const char **name,
				      const struct node **node)
{
	const struct token *first = parser->token;

	if (!name_ahead(first))
		return expression_parse(parser, node);
	parser->token += 2;
	*name = first->text;
	TRY(expression_parse(parser, node));
	/* Nobody names a constant, so this is a predicate that lacks an = and its parentheses. */
	if ((*node)->kind == NODE_NUMBER || (*node)->kind == NODE_STRING || **name == '$')
		return error_at(first[1].span, "a probe cannot assign; compare with ==");
	return NULL;
}

/* items = item { "," item } */
static struct sonde_error *items_parse(struct parser *parser, const struct node *const **nodes,
				       const char *const **names, uint32_t *count)
{
	AUTO_VECTOR VECTOR(const struct node *) list = {};
	AUTO_VECTOR VECTOR(const char *) given = {};

	do
		TRY(item_parse(parser, vector_push(&given, NULL), vector_push(&list, NULL)));
	while (parser_accept(parser, ","));
	*nodes = vector_keep(&list, parser->arena);
	*names = vector_keep(&given, parser->arena);
	*count = list.count;
	return NULL;
}

static struct sonde_error *values_parse(struct parser *parser, struct syntax *syntax)
{
	return items_parse(parser, &syntax->values, &syntax->value_names, &syntax->value_count);
}

static enum aggregate_kind aggregate_ahead(const struct token *token)
{
	token += name_ahead(token) ? 2 : 0;
	return token->kind == TOKEN_NAME && token_is(token + 1, "(") ? aggregate_find(token->text)
								     : AGGREGATE_NONE;
}

static struct sonde_error *measure_check(const struct node *call)
{
	if (call->kind == NODE_NAME)
		return error_at(call->span, "this is no aggregate; keys come after 'by'");
	if (call->kind != NODE_CALL)
		return error_at(call->span,
				"an aggregate stands alone; compute inside its parentheses");
	if (!aggregate_find(call->token->text))
		return error_at(
			call->token->span,
			"'%s' is no aggregate; those are count, sum, avg, min, max, stats, hist, lhist, and percentiles such as p99",
			call->token->text);
	if (aggregate_find(call->token->text) == AGGREGATE_COUNT)
		return error_suffix(aggregate_call_check(call), "write count() by KEY");
	return aggregate_call_check(call);
}

/* aggregates = items [ "by" items ], where each of the first is the call of an aggregate */
static struct sonde_error *aggregate_parse(struct parser *parser, struct syntax *syntax)
{
	TRY(items_parse(parser, &syntax->measures, &syntax->measure_names, &syntax->measure_count));
	for (uint32_t i = 0; i < syntax->measure_count; i++) {
		if (i == AGGREGATES_MAX)
			return error_at(syntax->measures[i]->span,
					"a table has at most %d aggregates", AGGREGATES_MAX);
		TRY(measure_check(syntax->measures[i]));
	}
	if (parser_accept(parser, "by"))
		return values_parse(parser, syntax);
	return parser->token->kind == TOKEN_END ? NULL : parser_unexpected(parser, "'by'");
}

struct sonde_error *aggregates_parse_text(struct arena *arena, const char *text,
					  struct type_oracle oracle, struct syntax *syntax)
{
	struct parser parser = { .arena = arena, .operators = c_operators, .oracle = oracle };

	TRY(tokens_read(arena, text, 0, false, &parser.token));
	*syntax = (struct syntax){ .aggregate = aggregate_ahead(parser.token) };
	TRY(aggregate_parse(&parser, syntax));
	return parser.token->kind == TOKEN_END ? NULL : parser_unexpected(&parser, "','");
}

/* action = format [ [ "," ] items ] | aggregates | items */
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
	TRY(values_parse(parser, syntax));
	/* Only an aggregate has keys, so the first value was meant for one. */
	if (!syntax->format && token_is(parser->token, "by"))
		return measure_check(syntax->values[0]);
	return NULL;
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
