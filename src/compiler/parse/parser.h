/*
 * What the parsers of probes, filters and scripts share: a cursor over tokens, types and
 * expressions.
 */
#pragma once

#include <string.h>

#include "compiler/parse/syntax.h"

struct binary_operator {
	const char *text; /* NULL ends a table */
	enum operator_kind op;
	unsigned precedence; /* higher binds tighter */
};

struct parser;

/* Where a language's expressions differ from C's. Any may be NULL. */
struct dialect {
	/* Parses a primary that C lacks, or leaves `*node` NULL. */
	struct sonde_error *(*primary)(struct parser *parser, const struct node **node);
	/* Gives what a new node means. Its operands have been through here already. */
	const struct node *(*translate)(struct arena *arena, struct node *node);
	/* As `primary`, for a prefix operator. With it, sizeof is left to `primary`. */
	struct sonde_error *(*prefixed)(struct parser *parser, const struct node **node);
	/* Parses the `b` of `a ?: b`. `*node` is `a`, which starts at `first`. */
	struct sonde_error *(*fallback)(struct parser *parser, const struct token *first,
					const struct node **node);
};

struct parser {
	struct arena *arena;
	const struct token *token; /* the next one */
	const struct binary_operator *operators;
	struct dialect dialect;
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
	if (!token_is(parser->token, text))
		return false;
	parser->token++;
	return true;
}

/* From `first` to the last token that was taken. */
static inline struct span parser_span(const struct parser *parser, const struct token *first)
{
	return span_join(first->span, parser->token[-1].span);
}

struct sonde_error *parser_expect(struct parser *parser, const char *text);
struct sonde_error *parser_unexpected(const struct parser *parser, const char *expected);

/* Every rule that can contain itself calls this first, and lowers `depth` when it is done. */
struct sonde_error *parser_descend(struct parser *parser);

/* Keeps a node that runs from `first` to here. Later stages recurse, so its height is bounded. */
struct sonde_error *node_keep(struct parser *parser, const struct token *first, struct node node,
			      const struct node **kept);

/* Macros and unroll share nodes, so a short text can make a tree that takes too long to walk. */
struct sonde_error *tree_size_check(uint64_t size, struct span span);

struct sonde_error *expression_parse(struct parser *parser, const struct node **node);
struct sonde_error *unary_parse(struct parser *parser, const struct node **node);

/* list = [ expression { "," expression } ] closer. These become the node's operands. */
struct sonde_error *operands_parse(struct parser *parser, const char *closer, struct node *node);

/* An expression that is the whole of `text`. */
struct sonde_error *expression_parse_text(struct parser *parser, const char *text,
					  bool keep_escapes, const struct node **node);

/* Whether the tokens after an opening parenthesis are a type rather than an expression. */
bool type_name_ahead(const struct parser *parser, const struct token *token);
bool type_word_ahead(const struct token *token); /* one of C's keywords for types */
bool type_qualifier_ahead(const struct token *token);
struct sonde_error *type_name_parse(struct parser *parser, struct type_name *type);

/* probe.c: whether the call of an aggregate has the right number of arguments. */
struct sonde_error *aggregate_call_check(const struct node *call);

/* script_target.c: `text` is the target at `word`, with its parameters filled in. */
struct sonde_error *script_target_parse(struct arena *arena, char *text, struct span word,
					struct script_probe *probe);

/* script_names.c: gives what a NODE_NAME means, or the node itself if it is no built-in. */
const struct node *script_name_translate(struct arena *arena, const struct node *node);
