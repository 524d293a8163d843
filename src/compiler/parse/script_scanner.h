/* Reads a script's text and the files that it includes, and does the C preprocessor's work. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "compiler/parse/syntax.h"

typedef VECTOR(struct token) token_vector;

/* A place in one of the texts that are being read. */
struct cursor {
	const char *path; /* or NULL */
	const char *text;
	uint32_t at;
	bool is_header;		 /* C, in which what declares no type is passed over */
	size_t outer_conditions; /* how many were open when this text was entered */
};

/* An #if that is not closed yet. */
struct condition {
	struct span span;
	bool is_taken, was_taken;
};

struct scanner {
	struct arena *arena;
	const struct script_input *input;
	struct cursor cursor;
	VECTOR(struct cursor) outer;
	VECTOR(struct script_file) sources;
	VECTOR(struct condition) conditions;
	struct map defines;
	size_t size;		/* of all the sources */
	size_t expanded;	/* tokens, by all uses of #define */
	uint64_t libc_declared; /* a bit for each row of script_libc.c */
};

/* script_scanner.c */
void scanner_start(struct scanner *scanner, const char *text);
void scanner_free(struct scanner *scanner);

/* Moves past blanks, comments and directives, to something that matters or to the very end. */
struct sonde_error *scanner_skip(struct scanner *scanner);

static inline const char *scanner_rest(const struct scanner *scanner)
{
	return scanner->cursor.text + scanner->cursor.at;
}

/* Goes on in another file, unless that was read before. `name` is relative to the present one. */
struct sonde_error *scanner_import(struct scanner *scanner, const char *name, struct span span);

enum stretch {
	STRETCH_BLOCK,	     /* up to the brace that closes the first block, or to a semicolon */
	STRETCH_DECLARATION, /* up to a semicolon, or to the end of a C function's body */
	STRETCH_DEFINITION,  /* as a block, and then any attributes */
};

/* Gives the next tokens with their #defines expanded, and TOKEN_END. */
struct sonde_error *scanner_tokens(struct scanner *scanner, enum stretch stretch,
				   const struct token **tokens);

/* script_libc.c: those declarations of a header of the C library that were not given before. */
const char *libc_header_text(struct scanner *scanner, const char *name);

/* script_defines.c. `line` is what follows the directive's name, without comments. */
struct sonde_error *define_add(struct scanner *scanner, const char *line, struct span span);
struct sonde_error *defines_expand(struct scanner *scanner, const struct token *tokens,
				   size_t count, token_vector *out);
struct sonde_error *condition_evaluate(struct scanner *scanner, const char *line, struct span span,
				       bool *holds);
