/* Parses the types that casts and parameter lists name. */
#include "compiler/parse/parser.h"

enum word {
	SIGNED,
	UNSIGNED,
	SHORT,
	LONG,
	INT,
	CHAR,
	VOID,
	BOOL,
	FLOAT,
	DOUBLE,
	STRUCT,
	UNION,
	ENUM,
	QUALIFIER,
	NOT_A_WORD
};

static enum word word_of(const struct token *token)
{
	static const struct {
		const char *text;
		enum word word;
	} words[] = {
		{ "signed", SIGNED },
		{ "unsigned", UNSIGNED },
		{ "short", SHORT },
		{ "long", LONG },
		{ "int", INT },
		{ "char", CHAR },
		{ "void", VOID },
		{ "_Bool", BOOL },
		{ "bool", BOOL },
		{ "float", FLOAT },
		{ "double", DOUBLE },
		{ "struct", STRUCT },
		{ "union", UNION },
		{ "enum", ENUM },
		{ "const", QUALIFIER },
		{ "volatile", QUALIFIER },
		{ "restrict", QUALIFIER },
		{ "__restrict", QUALIFIER },
		{ "__user", QUALIFIER },
		{ "__rcu", QUALIFIER },
		{ "__iomem", QUALIFIER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (token_is(token, words[i].text))
			return words[i].word;
	}
	return NOT_A_WORD;
}

bool type_word_ahead(const struct token *token)
{
	return word_of(token) != NOT_A_WORD;
}

bool type_qualifier_ahead(const struct token *token)
{
	return word_of(token) == QUALIFIER;
}

bool type_name_ahead(const struct parser *parser, const struct token *token)
{
	if (!parser->oracle.is_type || token->kind != TOKEN_NAME)
		return false;
	if (word_of(token) != NOT_A_WORD)
		return true;

	const struct token *after = token + 1;

	while (token_is(after, "*") || word_of(after) == QUALIFIER)
		after++;
	if (!token_is(after, ")"))
		return false;
	/* Where only a type makes sense, a misspelt one is reported as that. */
	if (after > token + 1 || after[1].kind == TOKEN_NUMBER ||
	    (after[1].kind == TOKEN_NAME && !token_is(after + 1, "by")))
		return true;
	return parser->oracle.is_type(parser->oracle.context, token->text);
}

static void qualifiers_skip(struct parser *parser)
{
	while (word_of(parser->token) == QUALIFIER)
		parser->token++;
}

/* Such as "unsigned long int", in any order. */
static struct sonde_error *basic_type_parse(struct parser *parser, struct type_name *type)
{
	const struct token *first = parser->token;
	unsigned seen[NOT_A_WORD] = {}, words = 0;

	for (enum word word; (word = word_of(parser->token)) < STRUCT; qualifiers_skip(parser)) {
		seen[word]++;
		words++;
		parser->token++;
	}
	unsigned signs = seen[SIGNED] + seen[UNSIGNED];
	bool is_valid = words == 1;

	if (seen[VOID] || seen[BOOL]) {
		type->base = seen[VOID] ? BASE_VOID : BASE_BOOL;
	} else if (seen[FLOAT] || seen[DOUBLE]) {
		type->base = BASE_FLOAT;
		type->size = seen[FLOAT] ? 4 : 8;
	} else {
		type->base = seen[CHAR] && !signs ? BASE_CHAR : BASE_INT;
		type->size = seen[CHAR] ? 1 : seen[SHORT] ? 2 : seen[LONG] ? 8 : 4;
		type->is_signed = !seen[UNSIGNED];
		type->is_word = seen[LONG] == 1;
		is_valid = signs <= 1 && seen[INT] + seen[CHAR] <= 1 && seen[LONG] <= 2 &&
			   seen[CHAR] + seen[SHORT] + !!seen[LONG] <= 1;
	}
	return is_valid ? NULL
			: error_at(parser_span(parser, first),
				   "this is not a type that sonde knows");
}

/* type-name = ( basic-type | [ "struct" | "union" | "enum" ] name ) { "*" } */
struct sonde_error *type_name_parse(struct parser *parser, struct type_name *type)
{
	qualifiers_skip(parser);
	const struct token *first = parser->token;
	enum word word = word_of(first);

	*type = (struct type_name){ .base = BASE_TYPEDEF };
	if (word < STRUCT) {
		TRY(basic_type_parse(parser, type));
	} else {
		if (word != NOT_A_WORD) {
			type->base = BASE_STRUCT + (word - STRUCT);
			parser->token++;
		}
		if (parser->token->kind != TOKEN_NAME)
			return parser_unexpected(parser, "the name of a type");
		type->name = parser->token++->text;
	}
	type->span = parser_span(parser, first);
	for (qualifiers_skip(parser); parser_accept(parser, "*"); qualifiers_skip(parser)) {
		if (++type->pointers > NESTING_MAX)
			return error_at(type->span, "a type may have at most %d stars",
					NESTING_MAX);
	}
	return NULL;
}
