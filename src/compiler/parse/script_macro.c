/*
 * Keeps a script's macros, and expands them. Each call parses the body again, with the arguments in
 * the place of the parameters, so the checker never sees a macro.
 */
#include "compiler/parse/script_parser.h"

#define PARAMETERS_MAX 64
#define EXPANDED_MAX 1000000

struct macro {
	const struct token *name;
	const struct token *parameters; /* with a comma after each */
	uint32_t parameter_count;
	const struct token *body;
	const struct macro *namesake; /* one that takes other arguments */
	uint32_t namesake_count;
};

struct expansion {
	const struct macro *macro;
	const struct node *const *arguments;
	const struct expansion *outer;
	uint32_t number; /* which tells its variables from all others */
};

/* '$' for a variable, '@' for a map, and 0 for any expression. */
static char parameter_sigil(const struct macro *macro, size_t index)
{
	const struct token *parameter = &macro->parameters[2 * index];

	return token_is_place(parameter) ? parameter->text[0] : '\0';
}

static bool signatures_same(const struct macro *a, const struct macro *b)
{
	bool is_same = a->parameter_count == b->parameter_count;

	for (uint32_t i = 0; is_same && i < a->parameter_count; i++)
		is_same = parameter_sigil(a, i) == parameter_sigil(b, i);
	return is_same;
}

static struct sonde_error *parameters_parse(struct parser *parser, struct macro *macro)
{
	for (macro->parameters = parser->token; !parser_accept(parser, ")"); parser->token++) {
		if (macro->parameter_count)
			TRY(parser_expect(parser, ","));
		if (parser->token->kind != TOKEN_NAME || parameter_ahead(parser->token))
			return parser_unexpected(parser, "a parameter, such as x, $x or @x");
		for (size_t i = 0; i < macro->parameter_count; i++) {
			if (token_is(parser->token, macro->parameters[2 * i].text))
				return error_at(parser->token->span, "this parameter comes twice");
		}
		if (++macro->parameter_count > PARAMETERS_MAX)
			return error_at(parser->token->span, "a macro has at most %d parameters",
					PARAMETERS_MAX);
	}
	return NULL;
}

/* macro = "macro" name [ "(" [ parameter { "," parameter } ] ")" ] block */
struct sonde_error *macro_define(struct parser *parser)
{
	struct map *macros = &reader_of(parser)->macros;
	struct macro *macro = arena_new(parser->arena, struct macro);

	macro->name = ++parser->token;
	if (!token_is_word(macro->name))
		return parser_unexpected(parser, "the name of the macro");
	parser->token++;
	if (parser_accept(parser, "("))
		TRY(parameters_parse(parser, macro));
	macro->body = parser->token;
	TRY(parser_expect(parser, "{"));
	for (int open = 1; open; parser->token++) {
		if (parser->token->kind == TOKEN_END)
			return error_at(macro->body->span, "this brace is never closed");
		open += token_is(parser->token, "{") - token_is(parser->token, "}");
	}
	macro->namesake = map_get_string(macros, macro->name->text);
	macro->namesake_count = macro->namesake ? macro->namesake->namesake_count + 1 : 0;
	if (macro->namesake_count == PARAMETERS_MAX)
		return error_at(macro->name->span, "at most %d macros may have one name",
				PARAMETERS_MAX);
	for (const struct macro *other = macro->namesake; other; other = other->namesake) {
		if (signatures_same(macro, other))
			return error_at(macro->name->span, "the macro %s is defined already",
					macro->name->text);
	}
	map_put_string(macros, macro->name->text, macro);
	return NULL;
}

bool macro_exists(const struct parser *parser, const char *name)
{
	return map_get_string(&reader_of(parser)->macros, name);
}

const struct node *macro_argument(const struct parser *parser, const char *name)
{
	const struct expansion *expansion = script_parser_of(parser)->expansion;

	for (size_t i = 0; expansion && i < expansion->macro->parameter_count; i++) {
		if (token_is(&expansion->macro->parameters[2 * i], name))
			return expansion->arguments[i];
	}
	return NULL;
}

struct sonde_error *place_name_take(struct parser *parser, const struct token **name)
{
	const struct expansion *expansion = script_parser_of(parser)->expansion;
	const struct token *written = parser->token++;
	const struct node *argument = macro_argument(parser, written->text);

	*name = written;
	if (!expansion)
		return NULL;
	if (!argument && written->text[0] == '@')
		return error_at(
			written->span,
			"a macro can use only the maps that it is given; add %s to the parameters of %s",
			written->text, expansion->macro->name->text);

	struct token token = argument ? *argument->token : *written;

	token.span = written->span;
	token.expansion = argument ? token.expansion : expansion->number;
	*name = arena_copy(parser->arena, &token, sizeof(token));
	return NULL;
}

/* How many of a macro's parameters ask for just the kind of argument that they get, or -1. */
static int macro_fit(const struct macro *macro, const struct node *call)
{
	int fit = 0;

	if (macro->parameter_count != call->operand_count)
		return -1;
	for (uint32_t i = 0; i < call->operand_count; i++) {
		const struct node *argument = call->operands[i];
		char sigil = parameter_sigil(macro, i);

		if (sigil && (argument->kind != (sigil == '$' ? NODE_VARIABLE : NODE_MAP) ||
			      argument->operand_count))
			return -1;
		fit += !!sigil;
	}
	return fit;
}

static struct sonde_error *misfit_explain(const struct macro *macro, const struct node *call)
{
	struct span list = span_join(macro->name->span, macro->body[-1].span);

	return error_at(call->span, "these arguments do not fit the macro %.*s", (int)list.length,
			list.source + list.start);
}

struct sonde_error *macro_expand(struct parser *parser, const struct node *call,
				 const struct node **node)
{
	struct script_parser inner = *script_parser_of(parser);
	struct script_reader *reader = inner.reader;
	const struct macro *latest = map_get_string(&reader->macros, call->token->text);
	struct expansion expansion = { .arguments = call->operands, .outer = inner.expansion };
	int best = -1;

	*node = NULL;
	for (const struct macro *macro = latest; macro; macro = macro->namesake) {
		if (macro_fit(macro, call) > best) {
			best = macro_fit(macro, call);
			expansion.macro = macro;
		}
	}
	if (!expansion.macro)
		return latest && call->kind == NODE_CALL ? misfit_explain(latest, call) : NULL;
	for (const struct expansion *outer = inner.expansion; outer; outer = outer->outer) {
		if (outer->macro == expansion.macro)
			return error_at(call->span, "a macro that calls itself is not supported");
	}
	expansion.number = ++reader->expansion_count;
	inner.expansion = &expansion;
	inner.base.token = expansion.macro->body;
	TRY(block_parse(&inner.base, node));
	reader->expanded += inner.base.token - expansion.macro->body;
	if (reader->expanded > EXPANDED_MAX)
		return error_at(call->span,
				"the macros of a script may expand to at most %d tokens",
				EXPANDED_MAX);
	return NULL;
}
