/* What the parts of the parser of scripts share. */
#pragma once

#include "compiler/parse/parser.h"
#include "compiler/parse/script_scanner.h"

/* All that a script has declared so far. */
struct script_reader {
	struct scanner scanner;
	struct arena *arena;
	struct map macros;	/* by name, to the latest struct macro */
	struct map typedefs;	/* to a struct type_name */
	struct map tags;	/* of structs, unions and enums, to a struct type_name */
	struct map enumerators; /* to a NODE_NUMBER */
	VECTOR(const struct record_syntax *) records;
	VECTOR(struct script_option) options;
	uint32_t expansion_count;
	size_t expanded; /* tokens, by all calls of macros */
};

struct script_parser {
	struct parser base;
	struct script_reader *reader;
	const struct expansion *expansion; /* of the macro whose body this is, or NULL */
};

static inline struct script_parser *script_parser_of(const struct parser *parser)
{
	return container_of(parser, struct script_parser, base);
}

static inline struct script_reader *reader_of(const struct parser *parser)
{
	return script_parser_of(parser)->reader;
}

static inline bool token_is_place(const struct token *token)
{
	return token->kind == TOKEN_NAME && (token->text[0] == '$' || token->text[0] == '@');
}

static inline bool token_is_word(const struct token *token)
{
	return token->kind == TOKEN_NAME && !token_is_place(token);
}

static inline struct sonde_error *parser_end(const struct parser *parser)
{
	return parser->token->kind == TOKEN_END ? NULL : parser_unexpected(parser, "no more");
}

/* script_expression.c */
struct script_parser script_parser(struct script_reader *reader, const struct token *tokens);
struct sonde_error *script_assignment_parse(struct parser *parser, const struct node **node);

/* An expression of literals alone. */
struct sonde_error *constant_parse(struct parser *parser, int64_t *value);

/* script_statement.c */
struct sonde_error *block_parse(struct parser *parser, const struct node **node);
struct sonde_error *if_parse(struct parser *parser, const struct node **node);

/* script_literal.c: a literal has the least signed type that holds it, or else is a uint64. */
struct node *script_number(struct arena *arena, struct span span, __int128 value);
struct node *script_truth(struct arena *arena, struct span span, bool value);
__int128 literal_value(const struct node *number);

/* The literal that an operator gives on literals, or else NULL. */
const struct node *literals_fold(struct arena *arena, const struct node *node);

/* script_type.c */
bool script_type_ahead(const struct parser *parser, const struct token *token);
bool cast_ahead(const struct parser *parser);
struct sonde_error *base_type_parse(struct parser *parser, struct type_name *type);
struct sonde_error *script_type_parse(struct parser *parser, const struct type_name **type);
const struct type_name *type_name_array(struct arena *arena, const struct type_name *element,
					uint64_t length);

/* What sizeof, offsetof, typeof and typeinfo take: a type, or an expression for its type. */
struct sonde_error *type_operand_parse(struct parser *parser, const struct type_name **type);

/* script_declaration.c: a struct, a union, an enum or a typedef, as C has them */
struct sonde_error *declaration_parse(struct parser *parser);
bool declaration_ahead(const struct token *token);

/* The type of a tag. It is entered when it is first named, and may be defined later. */
struct type_name *tag_find(struct script_reader *reader, const struct type_name *named);

/* script_macro.c */
struct sonde_error *macro_define(struct parser *parser);
bool macro_exists(const struct parser *parser, const char *name);

/* Leaves `*node` NULL if no macro is meant. */
struct sonde_error *macro_expand(struct parser *parser, const struct node *call,
				 const struct node **node);

/* What was passed for a parameter of the macro that is being expanded, or NULL. */
const struct node *macro_argument(const struct parser *parser, const char *name);

/* Takes the name of a variable or a map, as the macro that is being expanded means it. */
struct sonde_error *place_name_take(struct parser *parser, const struct token **name);

/* script_parameters.c */
bool parameter_ahead(const struct token *token);
const struct node *parameter_take(struct parser *parser);

/* Replaces $1 and its like in the text of a target. */
char *parameters_fill(const struct script_reader *reader, struct span word);

/* These leave `*node` as it is unless it is getopt(), or str() of a parameter or a literal. */
struct sonde_error *parameter_call_fold(struct script_reader *reader, const struct node **node);

/* Fails if a named parameter was given that no getopt() asks for. */
struct sonde_error *options_check(const struct script_reader *reader, const char **help);

/* script_config.c */
struct sonde_error *config_parse(struct parser *parser, struct script_config *config);
struct sonde_error *config_override(const char *const *environment, struct script_config *config);
