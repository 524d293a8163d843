/* Parses the top level of a script: its probes and their targets. */
#include "base/vector.h"
#include "compiler/parse/parser.h"

struct reader {
	struct arena *arena;
	const char *text;
	uint32_t at;
	VECTOR(struct script_probe) probes;
};

static void reader_free(struct reader *reader)
{
	vector_free(&reader->probes);
}

/* The next character that means something. */
static char reader_peek(struct reader *reader)
{
	reader->at += script_blank_length(reader->text + reader->at);
	return reader->text[reader->at];
}

/* A target holds paths and globs, so it is a word of its own and not made of tokens. */
static struct span word_read(struct reader *reader)
{
	struct span word = { reader->text, reader->at, 0 };
	bool quoted = false;

	for (const char *at = reader->text + reader->at;
	     *at && (quoted || (*at != ',' && *at != '{' && !blank_length(at))); at++) {
		quoted ^= *at == '"';
		word.length++;
	}
	reader->at += word.length;
	return word;
}

static struct sonde_error *target_read(struct reader *reader, struct script_probe *probe)
{
	reader_peek(reader);

	struct span word = word_read(reader);

	if (!word.length)
		return error_at(word, "expected a probe here");
	return script_target_parse(
		reader->arena, arena_strndup(reader->arena, word.source + word.start, word.length),
		word, probe);
}

/* action = [ "/" expression "/" ] block */
static struct sonde_error *action_parse(struct reader *reader, struct syntax *syntax)
{
	struct parser parser = script_parser(reader->arena);

	*syntax = (struct syntax){ .forgives_faults = true };
	TRY(script_tokens_read(reader->arena, reader->text, reader->at, &parser.token));
	if (parser_accept(&parser, "/")) {
		TRY(expression_parse(&parser, &syntax->predicate));
		if (!parser_accept(&parser, PREDICATE_END))
			return parser_unexpected(&parser, "'/' and then '{'");
	}
	TRY(block_parse(&parser, &syntax->statements));
	reader->at = parser.token->span.start;
	return NULL;
}

/* probe = target { "," target } action */
static struct sonde_error *script_probe_parse(struct reader *reader)
{
	size_t first = reader->probes.count;
	struct syntax syntax;

	for (;; reader->at++) {
		TRY(target_read(reader, vector_push(&reader->probes, (struct script_probe){})));
		if (reader_peek(reader) != ',')
			break;
	}
	TRY(action_parse(reader, &syntax));
	for (size_t i = first; i < reader->probes.count; i++)
		reader->probes.items[i].syntax = syntax;
	return NULL;
}

/* script = probe { probe } */
struct sonde_error *script_parse(struct arena *arena, const char *text,
				 const struct script_input *input, struct script_syntax *script)
{
	(void)input;
	CLEANUP(reader_free) struct reader reader = { .arena = arena, .text = text };

	if (strnlen(text, SCRIPT_LENGTH_MAX + 1) > SCRIPT_LENGTH_MAX)
		return error_new(ERROR_PROBE, "a script may be at most %d bytes long",
				 SCRIPT_LENGTH_MAX);
	do
		TRY(script_probe_parse(&reader));
	while (reader_peek(&reader));
	*script = (struct script_syntax){ vector_keep(&reader.probes, arena), reader.probes.count,
					  SCRIPT_CONFIG_DEFAULT };
	return NULL;
}
