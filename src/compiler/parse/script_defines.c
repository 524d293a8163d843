/* Keeps and expands a script's #defines, and evaluates the conditions of #if. */
#include <ctype.h>

#include "compiler/parse/script_parser.h"

#define EXPANDED_MAX 500000

struct define {
	const char *text; /* its parameter list, if it has one, and its body */
	bool is_expanding;
};

struct sonde_error *define_add(struct scanner *scanner, const char *line, struct span span)
{
	struct define *define = arena_new(scanner->arena, struct define);

	for (define->text = line; isalnum((uint8_t)*define->text) || *define->text == '_';)
		define->text++;
	if (define->text == line || isdigit((uint8_t)*line))
		return error_at(span, "#define takes a name first");
	map_put_bytes(&scanner->defines, line, define->text - line, define);
	return NULL;
}

static struct sonde_error *budget_spend(struct scanner *scanner, size_t count, struct span span)
{
	scanner->expanded += count;
	if (scanner->expanded <= EXPANDED_MAX)
		return NULL;
	return error_at(span, "the #defines of a script may expand to at most %d tokens",
			EXPANDED_MAX);
}

/* The tokens of a directive, with TOKEN_END. They all stand at `span`, where they are used. */
static struct sonde_error *line_tokens(struct scanner *scanner, const char *line, struct span span,
				       token_vector *list)
{
	uint32_t at = 0;

	do {
		struct token *token = vector_push(list, (struct token){});

		at += blank_length(line + at);
		if (line[at] == '#')
			return error_at(span, "# and ## are not supported in a #define");

		AUTO_ERROR struct sonde_error *error =
			script_token_read(scanner->arena, line, &at, token);

		if (error)
			return error_at(span, "in '%s': %s", line + blank_length(line),
					error->message);
		token->span = span;
	} while (vector_last(list)->kind != TOKEN_END);
	return budget_spend(scanner, list->count + at / 8, span);
}

struct argument {
	const struct token *parameter, *start, *end;
};

typedef VECTOR(struct argument) argument_vector;

/* Pairs the parameter list at `*body` with the arguments at `*at`, and moves past both. */
static struct sonde_error *arguments_read(const struct token **body, const struct token **at,
					  const struct token *end, argument_vector *arguments)
{
	const struct token *name = *at - 1;

	for (; token_is(*body, "(") || token_is(*body, ","); *body += 2) {
		struct argument argument = { *body + 1, .start = ++*at };

		if (token_is(*body, "(") && token_is(*body + 1, ")")) {
			++*body;
			break;
		}
		if (argument.parameter->kind != TOKEN_NAME)
			return error_at(name->span, "the parameters of %s must be plain names",
					name->text);
		for (int open = 0;
		     *at < end && (open || !(token_is(*at, ",") || token_is(*at, ")"))); ++*at)
			open += token_is(*at, "(") - token_is(*at, ")");
		argument.end = *at;
		vector_push(arguments, argument);
		if (*at == end || !token_is(*body + 2, (*at)->text))
			return error_at(name->span, "%s takes another number of arguments",
					name->text);
	}
	if (*at == end || !token_is(*at, ")"))
		return error_at(name->span, "%s takes no arguments", name->text);
	++*body;
	++*at;
	return NULL;
}

static struct sonde_error *range_expand(struct scanner *scanner, const struct token *at,
					const struct token *end, unsigned depth, token_vector *out);

/* Expands the use of a #define whose name is just before `*at`, and moves past its arguments. */
static struct sonde_error *use_expand(struct scanner *scanner, struct define *define,
				      const struct token **at, const struct token *end,
				      unsigned depth, token_vector *out)
{
	AUTO_VECTOR token_vector body = {}, filled = {};
	AUTO_VECTOR argument_vector arguments = {};
	struct span span = (*at - 1)->span;

	if (depth == NESTING_MAX)
		return error_at(span, "#defines may nest at most %d deep", NESTING_MAX);
	TRY(line_tokens(scanner, define->text, span, &body));

	const struct token *token = body.items;

	if (*define->text == '(')
		TRY(arguments_read(&token, at, end, &arguments));
	for (; token->kind != TOKEN_END; token++) {
		const struct argument *argument = NULL;

		TRY(budget_spend(scanner, arguments.count / 8, span));
		vector_for_each(candidate, &arguments) {
			if (token_is(token, candidate->parameter->text))
				argument = candidate;
		}
		if (argument)
			TRY(range_expand(scanner, argument->start, argument->end, depth + 1,
					 &filled));
		else
			vector_push(&filled, *token);
	}
	vector_for_each(part, &filled)
		part->span = span;
	if (!filled.count)
		return NULL;
	define->is_expanding = true;
	TRY(range_expand(scanner, filled.items, filled.items + filled.count, depth + 1, out));
	define->is_expanding = false;
	return NULL;
}

static struct sonde_error *range_expand(struct scanner *scanner, const struct token *at,
					const struct token *end, unsigned depth, token_vector *out)
{
	if (depth && at < end)
		TRY(budget_spend(scanner, end - at, at->span));
	while (at < end) {
		const struct token *token = at++;
		struct define *define = token->kind == TOKEN_NAME
						? map_get_string(&scanner->defines, token->text)
						: NULL;

		if (!define || define->is_expanding ||
		    (*define->text == '(' && (at == end || !token_is(at, "("))))
			vector_push(out, *token);
		else
			TRY(use_expand(scanner, define, &at, end, depth, out));
	}
	return NULL;
}

struct sonde_error *defines_expand(struct scanner *scanner, const struct token *tokens,
				   size_t count, token_vector *out)
{
	return range_expand(scanner, tokens, tokens + count, 0, out);
}

struct sonde_error *condition_evaluate(struct scanner *scanner, const char *line, struct span span,
				       bool *holds)
{
	AUTO_VECTOR token_vector written = {}, tested = {}, expanded = {};
	struct script_reader *reader = container_of(scanner, struct script_reader, scanner);
	int64_t value;

	TRY(line_tokens(scanner, line, span, &written));
	for (const struct token *token = written.items; token->kind != TOKEN_END; token++) {
		if (!token_is(token, "defined")) {
			vector_push(&tested, *token);
			continue;
		}
		bool is_enclosed = token_is(++token, "(");

		token += is_enclosed;
		if (token->kind != TOKEN_NAME || (is_enclosed && !token_is(token + 1, ")")))
			return error_at(span, "defined takes a name");
		vector_push(&tested,
			    *script_number(scanner->arena, span,
					   !!map_get_string(&scanner->defines, token->text))
				     ->token);
		token += is_enclosed;
	}
	vector_push(&tested, *vector_last(&written));
	TRY(defines_expand(scanner, tested.items, tested.count, &expanded));
	/* As in C, a name that is not defined is 0. */
	vector_for_each(token, &expanded) {
		if (token->kind == TOKEN_NAME)
			*token = *script_number(scanner->arena, span, 0)->token;
	}
	vector_push(&expanded, *vector_last(&written));

	struct script_parser parser = script_parser(reader, expanded.items);

	TRY(constant_parse(&parser.base, &value));
	*holds = value;
	return parser_end(&parser.base);
}
