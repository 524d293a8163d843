/* Splits the text of a probe, a filter or a script into tokens. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define PROBE_LENGTH_MAX 16384

enum token_kind {
	TOKEN_END,
	TOKEN_NAME,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_PUNCTUATOR
};

/* What a script's number is, beyond its size and sign. */
enum literal_kind {
	LITERAL_TYPED,
	LITERAL_NATURAL, /* it is not negative, and takes the sign of whatever it meets */
	LITERAL_TRUTH,
};

struct token {
	enum token_kind kind;
	struct span span;
	const char
		*text; /* a string's bytes, with its escapes undone; "" for a number or the end */
	uint32_t size; /* of a string's bytes, or of a number's type */
	bool is_signed;
	uint64_t number;

	/* In a script. */
	enum literal_kind literal;
	bool is_parameter;  /* it stands for $1 or its like, whose text even a number has */
	uint32_t expansion; /* of a variable: the call of a macro that it is private to, or 0 */
};

/*
 * The tokens from `text[start]` on, ending with TOKEN_END. With `keep_escapes` a string keeps
 * its backslashes, for a pattern whose own rules say what they mean.
 */
struct sonde_error *tokens_read(struct arena *arena, const char *text, uint32_t start,
				bool keep_escapes, const struct token **tokens);

/* The punctuator for the slash that closes a predicate, which is one that a brace follows. */
#define PREDICATE_END "/{"

/*
 * Takes one of a script's tokens at `text[*at]`. A map is a name that starts with its @, and the
 * number after a dot is a name too. A character has a `size` of 4, and other numbers one of 8.
 */
struct sonde_error *script_token_read(struct arena *arena, const char *text, uint32_t *at,
				      struct token *token);

/* As blank_length(), with comments. One that is never closed is not passed. */
size_t script_blank_length(const char *text);

/* How many bytes of white space `text` starts with, no-break spaces included. */
size_t blank_length(const char *text);

/* If `text` starts with a quote or dash that a word processor or web page made, the plain one. */
char typography_plain(const char *text);

/* Fails if the span starts with such a mark. */
struct sonde_error *typography_check(struct span span);
