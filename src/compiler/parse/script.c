/* Parses the top level of a script: its probes and their targets. */
#include "base/vector.h"
#include "compiler/parse/parser.h"

/* bpftrace's kinds of probe, and how a one-liner's target for the same place starts. */
static const struct probe_kind {
	const char *name, *short_name, *prefix;
} probe_kinds[] = {
	{ "kprobe", "k", "p::" },    { "kretprobe", "kr", "r::" }, { "uprobe", "u", "p:" },
	{ "uretprobe", "ur", "r:" }, { "tracepoint", "t", "t:" },  { "usdt", "U", "u:" },
};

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

static struct sonde_error *kind_find(const char *name, struct span word,
				     const struct probe_kind **found)
{
	for (size_t i = 0; i < ARRAY_SIZE(probe_kinds); i++) {
		*found = &probe_kinds[i];
		if (!strcmp(name, (*found)->name) || !strcmp(name, (*found)->short_name))
			return NULL;
	}
	return error_at(
		word,
		"expected a kprobe, kretprobe, uprobe, uretprobe, tracepoint or usdt probe, not '%s'",
		name);
}

/* target = kind ":" place */
static struct sonde_error *script_target_parse(struct reader *reader, struct target *target)
{
	reader_peek(reader);

	struct span word = word_read(reader);
	char *rest = arena_strndup(reader->arena, word.source + word.start, word.length);
	const struct probe_kind *kind;

	if (!word.length)
		return error_at(word, "expected a probe here");
	TRY(kind_find(strsep(&rest, ":"), word, &kind));

	const char *text = arena_printf(reader->arena, "%s%s", kind->prefix, rest ?: "");
	AUTO_ERROR struct sonde_error *error = target_parse(reader->arena, text, target);

	if (error)
		return error_at(word, "%s", error->message);
	if (text[target->span.length])
		return error_at(word, "a name with '(' or '\"' in it goes in double quotes");
	if (target->is_syscall)
		return error_at(word,
				"a system call is probed as tracepoint:syscalls:sys_enter_NAME");
	target->span = target->library_span = target->name_span = word;
	return NULL;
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
		TRY(script_target_parse(
			reader, &vector_push(&reader->probes, (struct script_probe){})->target));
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
				 struct script_syntax *script)
{
	CLEANUP(reader_free) struct reader reader = { .arena = arena, .text = text };

	if (strnlen(text, SCRIPT_LENGTH_MAX + 1) > SCRIPT_LENGTH_MAX)
		return error_new(ERROR_PROBE, "a script may be at most %d bytes long",
				 SCRIPT_LENGTH_MAX);
	do
		TRY(script_probe_parse(&reader));
	while (reader_peek(&reader));
	*script = (struct script_syntax){ vector_keep(&reader.probes, arena), reader.probes.count };
	return NULL;
}
