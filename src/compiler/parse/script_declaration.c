/* Parses the C that stands before a script's probes: structs, unions, enums and typedefs. */
#include "compiler/parse/script_parser.h"

#define ALIGNMENT_MAX 4096

struct attributes {
	bool is_packed;
	uint32_t alignment;
};

static bool tag_word_ahead(const struct token *token)
{
	return token_is(token, "struct") || token_is(token, "union") || token_is(token, "enum");
}

bool declaration_ahead(const struct token *token)
{
	if (token_is(token, "typedef"))
		return true;
	return tag_word_ahead(token) &&
	       (token_is(token + 1, "{") || token_is(token + 1, "__attribute__") ||
		(token[1].kind == TOKEN_NAME && token_is(token + 2, "{")));
}

static struct type_name *tag_new(struct arena *arena, const struct type_name *named)
{
	struct type_name tag = { named->span, named->base, .name = named->name };

	if (tag.base != BASE_ENUM)
		tag.record = arena_new(arena, struct record_syntax);
	return arena_copy(arena, &tag, sizeof(tag));
}

struct type_name *tag_find(struct script_reader *reader, const struct type_name *named)
{
	const char *key = arena_printf(reader->arena, "%d%s", named->base, named->name);
	struct type_name *tag = map_get_string(&reader->tags, key);

	if (!tag) {
		tag = tag_new(reader->arena, named);
		map_put_string(&reader->tags, key, tag);
	}
	return tag;
}

/* attribute = "packed" | "aligned" "(" constant ")" | one that does not change a layout */
static struct sonde_error *attribute_parse(struct parser *parser, struct attributes *attributes)
{
	const struct token *name = parser->token;
	int64_t alignment;

	if (name->kind != TOKEN_NAME)
		return parser_unexpected(parser, "an attribute");
	parser->token++;
	if (token_is(name, "packed") || token_is(name, "__packed__")) {
		attributes->is_packed = true;
	} else if (token_is(name, "aligned") || token_is(name, "__aligned__")) {
		TRY(parser_expect(parser, "("));
		TRY(constant_parse(parser, &alignment));
		if (alignment < 1 || alignment > ALIGNMENT_MAX || alignment & (alignment - 1))
			return error_at(name->span, "an alignment is a power of two up to %d",
					ALIGNMENT_MAX);
		attributes->alignment = alignment;
		return parser_expect(parser, ")");
	} else if (!token_is(name, "unused") && !token_is(name, "preserve_access_index")) {
		return error_at(name->span, "the attribute %s is not supported", name->text);
	}
	return NULL;
}

/* attributes = { "__packed" | "__attribute__" "((" attribute { "," attribute } "))" } */
static struct sonde_error *attributes_parse(struct parser *parser, struct attributes *attributes)
{
	for (;;) {
		if (parser_accept(parser, "__packed")) {
			attributes->is_packed = true;
			continue;
		}
		if (!parser_accept(parser, "__attribute__"))
			return NULL;
		TRY(parser_expect(parser, "(") ?: parser_expect(parser, "("));
		do
			TRY(attribute_parse(parser, attributes));
		while (parser_accept(parser, ","));
		TRY(parser_expect(parser, ")") ?: parser_expect(parser, ")"));
	}
}

/* dimensions = { "[" [ constant ] "]" }; the last one is the innermost */
static struct sonde_error *dimensions_parse(struct parser *parser, struct type_name *type)
{
	int64_t length = 0;

	if (!parser_accept(parser, "["))
		return NULL;
	if (!token_is(parser->token, "]"))
		TRY(constant_parse(parser, &length));
	TRY(parser_expect(parser, "]"));
	TRY(parser_descend(parser));
	TRY(dimensions_parse(parser, type));
	parser->depth--;
	*type = *type_name_array(parser->arena, type, length);
	return NULL;
}

/* Moves past the parenthesis that closes one which was just taken. */
static struct sonde_error *parentheses_skip(struct parser *parser)
{
	for (int open = 1; open; parser->token++) {
		if (parser->token->kind == TOKEN_END)
			return parser_unexpected(parser, "')'");
		open += token_is(parser->token, "(") - token_is(parser->token, ")");
	}
	return NULL;
}

/* declarator = { "*" } ( [ name ] | "(" declarator ")" ) ( dimensions | parameters ) */
static struct sonde_error *declarator_parse(struct parser *parser, struct type_name *type,
					    const struct token **name)
{
	const struct token *inner = NULL;

	for (; token_is(parser->token, "*") || type_qualifier_ahead(parser->token); parser->token++)
		type->pointers += token_is(parser->token, "*");
	if (parser_accept(parser, "(")) {
		inner = parser->token;
		TRY(parentheses_skip(parser));
	} else if (token_is_word(parser->token) && !token_is(parser->token, "__attribute__")) {
		*name = parser->token++;
	}
	/* Only the address of a function is of use. */
	if (parser_accept(parser, "(")) {
		*type = (struct type_name){ type->span, .base = BASE_VOID };
		TRY(parentheses_skip(parser));
	}
	TRY(dimensions_parse(parser, type));
	if (type->height + type->pointers > NESTING_MAX)
		return error_at(type->span, "a type may nest at most %d deep", NESTING_MAX);
	if (!inner)
		return NULL;

	const struct token *after = parser->token;

	parser->token = inner;
	TRY(parser_descend(parser));
	TRY(declarator_parse(parser, type, name));
	TRY(parser_expect(parser, ")"));
	parser->depth--;
	parser->token = after;
	return NULL;
}

/* enumerators = name [ "=" constant ] { "," name [ "=" constant ] } [ "," ] "}" */
static struct sonde_error *enumerators_parse(struct parser *parser, struct type_name *tag,
					     struct attributes attributes)
{
	AUTO_VECTOR VECTOR(struct type_member) members = {};
	struct type *type = arena_new(parser->arena, struct type);
	int64_t value = 0, least = 0, most = 0;

	tag->known = type;
	while (!parser_accept(parser, "}")) {
		const struct token *name = parser->token;

		if (!token_is_word(name))
			return parser_unexpected(parser, "the name of an enumerator");
		parser->token++;
		if (parser_accept(parser, "="))
			TRY(constant_parse(parser, &value));

		struct node *number = script_number(parser->arena, name->span, value);

		number->type = tag;
		map_put_string(&reader_of(parser)->enumerators, name->text, number);
		vector_push(&members, (struct type_member){ name->text, type, .value = value });
		least = MIN(least, value);
		most = MAX(most, value);
		value = (int64_t)((uint64_t)value + 1);
		if (!token_is(parser->token, "}"))
			TRY(parser_expect(parser, ","));
	}
	TRY(attributes_parse(parser, &attributes));
	*type = (struct type){ TYPE_ENUM,
			       tag->name,
			       attributes.is_packed ? 1 : 4,
			       .is_signed = least < 0,
			       .members = vector_keep(&members, parser->arena),
			       .member_count = members.count };
	while (type->size < 8 &&
	       ((int64_t)bits_extend(least, type->size * 8, type->is_signed) != least ||
		(int64_t)bits_extend(most, type->size * 8, type->is_signed) != most))
		type->size *= 2;
	return NULL;
}

static struct sonde_error *specifier_parse(struct parser *parser, struct type_name *type,
					   uint32_t *stars);

typedef VECTOR(struct member_syntax) member_vector;

/* members = specifier member { "," member }; member = declarator [ ":" constant ] attributes */
static struct sonde_error *members_parse(struct parser *parser, member_vector *members)
{
	struct type_name type;
	uint32_t stars;

	TRY(specifier_parse(parser, &type, &stars));
	do {
		struct member_syntax member = { .type = type, .bit_size = -1 };
		struct attributes attributes = {};
		const struct token *name = NULL;

		member.type.pointers += stars;
		stars = 0;
		TRY(declarator_parse(parser, &member.type, &name));
		if (parser_accept(parser, ":")) {
			TRY(constant_parse(parser, &member.bit_size));
			if (member.bit_size < !!name)
				return error_at(parser->token[-1].span, "this width is too small");
		} else if (!name && (!type.record || type.name)) {
			return parser_unexpected(parser, "the name of a member");
		}
		TRY(attributes_parse(parser, &attributes));
		member.name = name ? name->text : NULL;
		member.is_packed = attributes.is_packed;
		member.alignment = attributes.alignment;
		vector_push(members, member);
	} while (parser_accept(parser, ","));
	return token_is(parser->token, "}") ? NULL : parser_expect(parser, ";");
}

static struct sonde_error *record_parse(struct parser *parser, const struct type_name *tag,
					struct attributes attributes)
{
	struct script_reader *reader = reader_of(parser);
	AUTO_VECTOR member_vector members = {};

	TRY(parser_descend(parser));
	while (!parser_accept(parser, "}")) {
		if (!parser_accept(parser, ";"))
			TRY(members_parse(parser, &members));
	}
	parser->depth--;
	TRY(attributes_parse(parser, &attributes));
	if (tag->record->is_defined)
		return error_at(tag->span, "%s is defined twice", tag->name);
	*tag->record = (struct record_syntax){ .name = tag->name,
					       .members = vector_keep(&members, parser->arena),
					       .member_count = members.count,
					       .index = reader->records.count,
					       .alignment = attributes.alignment,
					       .is_defined = true,
					       .is_union = tag->base == BASE_UNION,
					       .is_packed = attributes.is_packed };
	vector_push(&reader->records, tag->record);
	return NULL;
}

/* definition = ( "struct" | "union" | "enum" ) attributes [ name ] "{" ... "}" attributes */
static struct sonde_error *definition_parse(struct parser *parser, struct type_name *type)
{
	const struct token *word = parser->token++;
	struct type_name named = { word->span, .base = token_is(word, "struct")	 ? BASE_STRUCT
						       : token_is(word, "union") ? BASE_UNION
										 : BASE_ENUM };
	struct attributes attributes = {};

	TRY(attributes_parse(parser, &attributes));
	if (token_is_word(parser->token))
		named.name = parser->token++->text;

	struct type_name *tag =
		named.name ? tag_find(reader_of(parser), &named) : tag_new(parser->arena, &named);

	tag->span = parser_span(parser, word);
	TRY(parser_expect(parser, "{"));
	TRY(tag->record ? record_parse(parser, tag, attributes)
			: enumerators_parse(parser, tag, attributes));
	*type = *tag;
	return NULL;
}

/* specifier = definition | base-type. The stars after it belong to the first declarator alone. */
static struct sonde_error *specifier_parse(struct parser *parser, struct type_name *type,
					   uint32_t *stars)
{
	while (type_qualifier_ahead(parser->token))
		parser->token++;
	*stars = 0;
	if (tag_word_ahead(parser->token) && declaration_ahead(parser->token))
		return definition_parse(parser, type);
	TRY(base_type_parse(parser, type));
	for (const struct token *token = parser->token - 1;
	     token_is(token, "*") || type_qualifier_ahead(token); token--)
		*stars += token_is(token, "*");
	type->pointers -= *stars;
	if (type->base == BASE_TYPEOF)
		return error_at(type->span, "typeof is not supported in a C declaration");
	return NULL;
}

/* declaration = ( "typedef" specifier declarator { "," declarator } | specifier ) [ ";" ] */
struct sonde_error *declaration_parse(struct parser *parser)
{
	bool is_typedef = parser_accept(parser, "typedef");
	struct type_name type;
	uint32_t stars;

	TRY(specifier_parse(parser, &type, &stars));
	while (is_typedef) {
		struct type_name *named = arena_copy(parser->arena, &type, sizeof(type));
		const struct token *name = NULL;

		named->pointers += stars;
		stars = 0;
		TRY(declarator_parse(parser, named, &name));
		if (!name)
			return parser_unexpected(parser, "the name of the new type");
		map_put_string(&reader_of(parser)->typedefs, name->text, named);
		is_typedef = parser_accept(parser, ",");
	}
	if (reader_of(parser)->scanner.cursor.is_header || parser->token->kind == TOKEN_END)
		return NULL;
	return parser_expect(parser, ";");
}
