/* Parses the top level of a script: its declarations, its probes and their targets. */
#include <ctype.h>

#include "base/suggest.h"
#include "base/text.h"
#include "compiler/parse/script_parser.h"

/* An action waits as tokens until the whole script is read, since it may call a later macro. */
struct action {
	const struct token *tokens;
	size_t first_probe, end_probe;
};

struct top_level {
	struct script_reader reader;
	struct script_syntax *script;
	VECTOR(struct script_probe) probes;
	VECTOR(struct action) actions;
	VECTOR(struct map_declaration) maps;
};

static void top_level_free(struct top_level *top)
{
	struct script_reader *reader = &top->reader;

	scanner_free(&reader->scanner);
	map_free(&reader->macros);
	map_free(&reader->typedefs);
	map_free(&reader->tags);
	map_free(&reader->enumerators);
	vector_free(&reader->records);
	vector_free(&reader->options);
	vector_free(&top->probes);
	vector_free(&top->actions);
	vector_free(&top->maps);
}

static size_t name_length(const char *text)
{
	size_t length = 0;

	while (isalnum((uint8_t)text[length]) || text[length] == '_')
		length++;
	return length;
}

/* A target holds paths and globs, so it is a word of its own and not made of tokens. */
static struct sonde_error *word_read(struct cursor *cursor, struct span *word)
{
	const char *start = cursor->text + cursor->at, *at = start;
	size_t label = name_length(start);
	bool quoted = false;

	if (label && start[label] == '=')
		at = start += label + 1;
	for (; *at && *at != '\n' && (quoted || (*at != ',' && *at != '{' && !blank_length(at)));
	     at++) {
		TRY(typography_check((struct span){ cursor->text, at - cursor->text, 1 }));
		quoted ^= *at == '"';
	}
	*word = (struct span){ cursor->text, start - cursor->text, at - start };
	cursor->at = at - cursor->text;
	if (starts_with(start, "/*"))
		return error_at(*word, "this comment is never closed");
	return word->length ? NULL : error_at(*word, "expected a probe here");
}

/* bpftrace runs these probes only in its modes for tests and benchmarks, which sonde lacks. */
static bool is_dormant(struct span word)
{
	return starts_with(word.source + word.start, "test:") ||
	       starts_with(word.source + word.start, "bench:");
}

static bool action_ahead(const struct scanner *scanner)
{
	return *scanner_rest(scanner) == '{' || *scanner_rest(scanner) == '/';
}

/* probe = target { "," target } [ "," ] action; target = [ name "=" ] word */
static struct sonde_error *probe_read(struct top_level *top)
{
	struct scanner *scanner = &top->reader.scanner;
	struct action action = { .first_probe = top->probes.count };
	struct span word;

	do {
		TRY(word_read(&scanner->cursor, &word));
		if (!is_dormant(word))
			TRY(script_target_parse(
				scanner->arena, parameters_fill(&top->reader, word), word,
				vector_push(&top->probes, (struct script_probe){})));
		TRY(scanner_skip(scanner));
		if (*scanner_rest(scanner) != ',')
			break;
		scanner->cursor.at++;
		TRY(scanner_skip(scanner));
	} while (!action_ahead(scanner));
	if (!action_ahead(scanner))
		return error_at((struct span){ scanner->cursor.text, scanner->cursor.at, 1 },
				"expected ',' and another probe, a /predicate/ or '{' here");
	action.end_probe = top->probes.count;
	TRY(scanner_tokens(scanner, STRETCH_BLOCK, &action.tokens));
	vector_push(&top->actions, action);
	return NULL;
}

/* action = [ "/" expression "/" ] block */
static struct sonde_error *action_parse(struct parser *parser, struct syntax *syntax)
{
	*syntax = (struct syntax){ .forgives_faults = true };
	if (parser_accept(parser, "/")) {
		const struct token *first = parser->token;
		const struct node *test;

		TRY(expression_parse(parser, &test));
		TRY(node_keep(parser, first, (struct node){ NODE_TRUTH, OPERANDS(test) },
			      &syntax->predicate));
		if (!parser_accept(parser, PREDICATE_END))
			return parser_unexpected(parser, "'/' and then '{'");
	}
	TRY(block_parse(parser, &syntax->statements));
	return parser_end(parser);
}

static struct sonde_error *actions_parse(struct top_level *top)
{
	uint64_t size = 0;

	vector_for_each(action, &top->actions) {
		struct script_parser parser = script_parser(&top->reader, action->tokens);
		struct syntax syntax;

		TRY(action_parse(&parser.base, &syntax));
		for (size_t i = action->first_probe; i < action->end_probe; i++) {
			top->probes.items[i].syntax = syntax;
			size += syntax.statements->size +
				(syntax.predicate ? syntax.predicate->size : 0);
		}
		TRY(tree_size_check(size, syntax.statements->span));
	}
	return NULL;
}

/* map = "let" name "=" kind "(" constant ")" ";" */
static struct sonde_error *map_parse(struct top_level *top, struct parser *parser)
{
	static const char *const kinds[] = { "hash", "lruhash", "percpuhash", "percpulruhash" };
	const struct token *name = ++parser->token, *kind = name + 2;
	int64_t keys;

	if (name->kind != TOKEN_NAME || name->text[0] != '@')
		return parser_unexpected(parser, "a map, as variables belong inside a probe");
	vector_for_each(map, &top->maps) {
		if (token_is(name, map->name))
			return error_at(name->span, "%s is declared already", name->text);
	}
	parser->token++;
	TRY(parser_expect(parser, "="));
	for (size_t i = 0; i < ARRAY_SIZE(kinds) && parser->token == kind; i++)
		parser_accept(parser, kinds[i]);
	if (parser->token == kind)
		return parser_unexpected(parser, "hash, lruhash, percpuhash or percpulruhash");
	TRY(parser_expect(parser, "("));
	TRY(constant_parse(parser, &keys));
	if (keys < 1 || keys > SCRIPT_MAP_KEYS_MAX)
		return error_at(parser->token[-1].span, "a map has room for 1 to %d keys",
				SCRIPT_MAP_KEYS_MAX);
	vector_push(&top->maps,
		    (struct map_declaration){ name->text, keys, strstr(kind->text, "lru") });
	TRY(parser_expect(parser, ")"));
	return parser_expect(parser, ";");
}

/* import = "import" string ";" */
static struct sonde_error *import_parse(struct top_level *top, struct parser *parser)
{
	const struct token *name = ++parser->token;

	if (name->kind != TOKEN_STRING)
		return parser_unexpected(parser, "the name of a file, in double quotes");
	parser->token++;
	TRY(parser_expect(parser, ";"));
	return scanner_import(&top->reader.scanner, name->text, name->span);
}

static struct sonde_error *macro_item(struct top_level *top, struct parser *parser)
{
	(void)top;
	return macro_define(parser);
}

static struct sonde_error *config_item(struct top_level *top, struct parser *parser)
{
	return config_parse(parser, &top->script->config);
}

static struct sonde_error *declaration_item(struct top_level *top, struct parser *parser)
{
	if (top->reader.scanner.cursor.is_header && !declaration_ahead(parser->token))
		return NULL;
	return declaration_parse(parser);
}

static struct sonde_error *function_refuse(struct top_level *top, struct parser *parser)
{
	(void)top;
	return error_at(parser->token->span, "fn is not supported; write a macro");
}

/* What a script has besides probes, by its first word. */
static const struct item {
	const char *word;
	enum stretch stretch;
	struct sonde_error *(*parse)(struct top_level *top, struct parser *parser);
} items[] = {
	{ "typedef", STRETCH_DECLARATION, declaration_item },
	{ "struct", STRETCH_DEFINITION, declaration_item },
	{ "union", STRETCH_DEFINITION, declaration_item },
	{ "enum", STRETCH_DEFINITION, declaration_item },
	{ "config", STRETCH_BLOCK, config_item },
	{ "import", STRETCH_BLOCK, import_parse },
	{ "let", STRETCH_BLOCK, map_parse },
	{ "macro", STRETCH_BLOCK, macro_item },
	{ "fn", STRETCH_BLOCK, function_refuse },
};

static struct sonde_error *item_read(struct top_level *top)
{
	struct scanner *scanner = &top->reader.scanner;
	const char *rest = scanner_rest(scanner);
	const struct item *item = scanner->cursor.is_header ? items : NULL;
	const struct token *tokens;

	if (*rest == ';') {
		scanner->cursor.at++;
		return NULL;
	}
	for (size_t i = 0; !item && i < ARRAY_SIZE(items); i++) {
		if (name_length(rest) == strlen(items[i].word) && starts_with(rest, items[i].word))
			item = &items[i];
	}
	if (!item)
		return probe_read(top);
	TRY(scanner_tokens(scanner, item->stretch, &tokens));

	struct script_parser parser = script_parser(&top->reader, tokens);

	return item->parse(top, &parser.base);
}

/* script = { declaration | config | import | map | macro | probe } */
static struct sonde_error *items_read(struct top_level *top)
{
	struct scanner *scanner = &top->reader.scanner;

	for (;;) {
		TRY(scanner_skip(scanner));
		if (!*scanner_rest(scanner))
			break;
		TRY(item_read(top));
	}
	if (!top->probes.count)
		return error_new(
			ERROR_PROBE, "this script has no probe%s",
			top->actions.count ? " but test and bench, which sonde does not run" : "");
	TRY(actions_parse(top));
	TRY(config_override(scanner->input->environment, &top->script->config));
	return options_check(&top->reader, &top->script->help);
}

struct sonde_error *script_parse(struct arena *arena, const char *text,
				 const struct script_input *input, struct script_syntax *script)
{
	CLEANUP(top_level_free)
	struct top_level top = { .reader = { { arena, .input = input }, .arena = arena },
				 .script = script };

	*script = (struct script_syntax){ .config = SCRIPT_CONFIG_DEFAULT };
	if (strnlen(text, SCRIPT_LENGTH_MAX + 1) > SCRIPT_LENGTH_MAX)
		return error_new(ERROR_PROBE, "a script may be at most %d bytes long",
				 SCRIPT_LENGTH_MAX);
	if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff"))
		return error_new(ERROR_PROBE, "this is UTF-16 text; save it as UTF-8");
	scanner_start(&top.reader.scanner, text);

	struct sonde_error *error = items_read(&top);

	script->sources = vector_keep(&top.reader.scanner.sources, arena);
	script->source_count = top.reader.scanner.sources.count;
	script->probes = vector_keep(&top.probes, arena);
	script->probe_count = top.probes.count;
	script->maps = vector_keep(&top.maps, arena);
	script->map_count = top.maps.count;
	script->records = vector_keep(&top.reader.records, arena);
	script->record_count = top.reader.records.count;
	script->options = vector_keep(&top.reader.options, arena);
	script->option_count = top.reader.options.count;
	return error;
}

struct sonde_error *script_error_locate(const struct script_syntax *script,
					struct sonde_error *error)
{
	for (uint32_t i = 0; error && error->span.source && i < script->source_count; i++) {
		const struct script_file *source = &script->sources[i];
		unsigned line = 1;

		if (strcmp(source->text, error->span.source) != 0)
			continue;
		for (uint32_t at = 0; at < error->span.start && source->text[at]; at++)
			line += source->text[at] == '\n';
		if (source->path)
			return error_prefix(error, "%s:%u", source->path, line);
		return strchr(source->text, '\n') ? error_prefix(error, "line %u", line) : error;
	}
	return error;
}
