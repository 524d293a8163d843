/* What the parsers of probes and filters share: a cursor over tokens, types and expressions. */
#pragma once

#include <string.h>

#include "compiler/parse/syntax.h"

struct binary_operator {
	const char *text; /* NULL ends a table */
	enum operator_kind op;
	unsigned precedence; /* higher binds tighter */
};

struct parser {
	struct arena *arena;
	const struct token *token; /* the next one */
	const struct binary_operator *operators;
	struct type_oracle oracle; /* none in a language without types */
	unsigned depth;
};

extern const struct binary_operator c_operators[];

static inline bool token_is(const struct token *token, const char *text)
{
	return token->kind != TOKEN_STRING && !strcmp(token->text, text);
}

static inline bool parser_accept(struct parser *parser, const char *text)
{
	return token_is(parser->token, text) && parser->token++;
}

/* From `first` to the last token that was taken. */
static inline struct span parser_span(const struct parser *parser, const struct token *first)
{
	return span_join(first->span, parser->token[-1].span);
}

struct sonde_error *parser_expect(struct parser *parser, const char *text);
struct sonde_error *parser_unexpected(const struct parser *parser, const char *expected);

struct sonde_error *expression_parse(struct parser *parser, const struct node **node);

/* An expression that is the whole of `text`. */
struct sonde_error *expression_parse_text(struct parser *parser, const char *text,
					  bool keep_escapes, const struct node **node);

/* Whether the tokens after an opening parenthesis are a type rather than an expression. */
bool type_name_ahead(const struct parser *parser, const struct token *token);
struct sonde_error *type_name_parse(struct parser *parser, struct type_name *type);
