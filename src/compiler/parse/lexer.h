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

struct token {
	enum token_kind kind;
	struct span span;
	const char
		*text; /* a string's bytes, with its escapes undone; "" for a number or the end */
	uint32_t size; /* of a string's bytes, or of a number's type */
	bool is_signed;
	uint64_t number;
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
 * A script's tokens from `text[start]` to the brace that closes the first block, and TOKEN_END.
 * A map is a name that starts with its @, and the number after a dot is a name too.
 */
struct sonde_error *script_tokens_read(struct arena *arena, const char *text, uint32_t start,
				       const struct token **tokens);

/* As blank_length(), with comments. One that is never closed is not passed. */
size_t script_blank_length(const char *text);

/* How many bytes of white space `text` starts with, no-break spaces included. */
size_t blank_length(const char *text);

/* If `text` starts with a quote or dash that a word processor or web page made, the plain one. */
char typography_plain(const char *text);

/* Fails if the span starts with such a mark. */
struct sonde_error *typography_check(struct span span);
