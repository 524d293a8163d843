/* Parses the types that a script names, and tells a cast from an expression in parentheses. */
#include <ctype.h>

#include "compiler/parse/script_parser.h"

static const struct integer_type {
	const char *name;
	uint8_t size;
	bool is_signed;
} integer_types[] = {
	{ "int8", 1, true },  { "uint8", 1, false },  { "int16", 2, true }, { "uint16", 2, false },
	{ "int32", 4, true }, { "uint32", 4, false }, { "int64", 8, true }, { "uint64", 8, false },
};

static const struct integer_type *integer_type_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(integer_types); i++) {
		if (!strcmp(name, integer_types[i].name))
			return &integer_types[i];
	}
	return NULL;
}

static bool is_own_type(const struct parser *parser, const struct token *token)
{
	const struct node *argument = macro_argument(parser, token->text);

	if (argument)
		return argument->kind == NODE_TYPE;
	return type_word_ahead(token) || integer_type_find(token->text) ||
	       token_is(token, "string") || token_is(token, "typeof") ||
	       map_get_string(&reader_of(parser)->typedefs, token->text);
}

/* Whether a word is known to stand for a value. */
static bool is_own_value(const struct parser *parser, const struct token *token)
{
	return macro_argument(parser, token->text) || macro_exists(parser, token->text) ||
	       map_get_string(&reader_of(parser)->enumerators, token->text) ||
	       token_is(token, "true") || token_is(token, "false");
}

/* The token after the stars and the brackets that may follow the name of a type. */
static const struct token *suffixes_skip(const struct token *token)
{
	for (;;) {
		if (token_is(token, "*") || token_is(token, "const"))
			token++;
		else if (token_is(token, "[") && token_is(token + 1, "]"))
			token += 2;
		else if (token_is(token, "[") && token[1].kind == TOKEN_NUMBER &&
			 token_is(token + 2, "]"))
			token += 3;
		else
			return token;
	}
}

bool script_type_ahead(const struct parser *parser, const struct token *token)
{
	if (!token_is_word(token))
		return false;
	if (is_own_type(parser, token))
		return true;

	const struct token *after = suffixes_skip(token + 1);

	return !is_own_value(parser, token) && (token_is(after, ")") || token_is(after, ","));
}

/* The kernel's and C's names for integers: size_t, u32, __be16. */
static bool looks_like_type(const char *name)
{
	size_t length = strlen(name);

	if (length > 2 && !strcmp(name + length - 2, "_t"))
		return true;
	name += strspn(name, "_");
	length = strspn(name, "uslbe");
	return length && length <= 2 && isdigit((uint8_t)name[length]);
}

/* Which names are types is known only at a site, so what follows the parenthesis decides. */
bool cast_ahead(const struct parser *parser)
{
	const struct token *name = parser->token + 1;

	if (!token_is(parser->token, "(") || !script_type_ahead(parser, name) ||
	    token_is(name + 1, "="))
		return false;
	if (is_own_type(parser, name))
		return true;

	const struct token *closer = suffixes_skip(name + 1), *next = closer + 1;

	if (!token_is(closer, ")"))
		return false;
	if (token_is(closer - 1, "*") || token_is(next, "(") || token_is(next, "~") ||
	    token_is(next, "!"))
		return true;
	if (next->kind != TOKEN_PUNCTUATOR)
		return next->kind != TOKEN_END;
	return looks_like_type(name->text) &&
	       (token_is(next, "*") || token_is(next, "&") || token_is(next, "-"));
}

/*
 * base-type = "typeof" "(" type-operand ")" | "string" | "int8" | ... | one of C's, with its stars
 */
struct sonde_error *base_type_parse(struct parser *parser, struct type_name *type)
{
	struct script_reader *reader = reader_of(parser);
	const struct token *first = parser->token;
	const struct node *argument = macro_argument(parser, first->text);

	if (argument && argument->kind == NODE_TYPE) {
		*type = *argument->type;
		parser->token++;
		return NULL;
	}
	if (parser_accept(parser, "typeof")) {
		const struct type_name *inner;

		TRY(parser_expect(parser, "("));
		TRY(type_operand_parse(parser, &inner));
		*type = *inner;
		return parser_expect(parser, ")");
	}
	TRY(type_name_parse(parser, type));
	if (type->base < BASE_TYPEDEF)
		return NULL;

	const struct integer_type *row = integer_type_find(type->name);
	struct type_name written = *type;

	if (type->base != BASE_TYPEDEF)
		*type = *tag_find(reader, type);
	else if (map_get_string(&reader->typedefs, type->name))
		*type = *(const struct type_name *)map_get_string(&reader->typedefs, type->name);
	else if (row)
		*type = (struct type_name){ .base = BASE_INT,
					    .size = row->size,
					    .is_signed = row->is_signed };
	else if (!strcmp(type->name, "string"))
		*type = (struct type_name){ .base = BASE_STRING };
	else if (!strcmp(type->name, "buffer") || !strcmp(type->name, "inet"))
		return error_at(written.span, "the type %s cannot be named in sonde", type->name);
	else
		return NULL;
	type->span = written.span;
	type->pointers += written.pointers;
	return NULL;
}

const struct type_name *type_name_array(struct arena *arena, const struct type_name *element,
					uint64_t length)
{
	struct type_name array = { element->span,
				   BASE_ARRAY,
				   .length = length,
				   .element = arena_copy(arena, element, sizeof(*element)),
				   .height = element->height + 1,
				   .size_of_tree = element->size_of_tree };

	return arena_copy(arena, &array, sizeof(array));
}

/* type = base-type { "*" | "[" [ constant ] "]" } */
struct sonde_error *script_type_parse(struct parser *parser, const struct type_name **kept)
{
	const struct token *first = parser->token;
	struct type_name type;

	TRY(base_type_parse(parser, &type));
	for (;;) {
		int64_t length = 0;

		if (type.height + type.pointers > NESTING_MAX)
			return error_at(first->span, "a type may nest at most %d deep",
					NESTING_MAX);
		if (parser_accept(parser, "*")) {
			type.pointers++;
			continue;
		}
		if (!parser_accept(parser, "["))
			break;
		if (!token_is(parser->token, "]"))
			TRY(constant_parse(parser, &length));
		TRY(parser_expect(parser, "]"));
		if (type.base == BASE_STRING && !type.length && !type.pointers)
			type.length = length;
		else
			type = *type_name_array(parser->arena, &type, length);
	}
	*kept = arena_copy(parser->arena, &type, sizeof(type));
	return NULL;
}

struct sonde_error *type_operand_parse(struct parser *parser, const struct type_name **kept)
{
	const struct token *first = parser->token;
	struct type_name type = { .base = BASE_TYPEOF };
	const struct type_name *named = NULL;

	TRY(parser_descend(parser));
	if (script_type_ahead(parser, first))
		TRY(script_type_parse(parser, &named));
	if (named)
		type = *named;
	/* A lone name that no type has may still be a value, such as pid. */
	if (!named || (type.base == BASE_TYPEDEF && parser->token == first + 1 &&
		       !is_own_type(parser, first))) {
		parser->token = first;
		TRY(expression_parse(parser, &type.of));
		type.span = type.of->span;
		type.height = type.of->height + 1;
		type.size_of_tree = type.of->size;
	}
	parser->depth--;
	*kept = arena_copy(parser->arena, &type, sizeof(type));
	return NULL;
}
