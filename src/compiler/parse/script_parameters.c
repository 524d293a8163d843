/* Puts the command line's parameters into a script, as literals: $1, $# and getopt(). */
#include <ctype.h>
#include <errno.h>

#include "base/buffer.h"
#include "base/suggest.h"
#include "base/text.h"
#include "compiler/parse/script_parser.h"

static size_t positional_count(const struct script_reader *reader)
{
	const char *const *list = reader->scanner.input->positional;
	size_t count = 0;

	while (list && list[count])
		count++;
	return count;
}

/* One that was not given is empty. */
static const char *positional_text(const struct script_reader *reader, unsigned long number)
{
	if (!number || number > positional_count(reader))
		return "";
	return reader->scanner.input->positional[number - 1];
}

/* NULL if the text is not an integer. */
static struct node *integer_read(struct arena *arena, struct span span, const char *text)
{
	const char *digits = text + (*text == '-');
	struct token token;
	uint32_t end = 0;

	if (!isdigit((uint8_t)*digits))
		return NULL;

	AUTO_ERROR struct sonde_error *error = script_token_read(arena, digits, &end, &token);

	if (error || digits[end])
		return NULL;
	return script_number(arena, span, (__int128)token.number * (*text == '-' ? -1 : 1));
}

bool parameter_ahead(const struct token *token)
{
	return token->kind == TOKEN_NAME && token->text[0] == '$' &&
	       (token->text[1] == '#' || (token->text[1] >= '1' && token->text[1] <= '9' &&
					  !token->text[1 + strspn(token->text + 1, "0123456789")]));
}

const struct node *parameter_take(struct parser *parser)
{
	const struct token *name = parser->token++;
	struct arena *arena = parser->arena;

	if (name->text[1] == '#')
		return script_number(arena, name->span, positional_count(reader_of(parser)));

	const char *text = positional_text(reader_of(parser), strtoul(name->text + 1, NULL, 10));
	struct node *node = integer_read(arena, name->span, *text ? text : "0")
				    ?: node_named(arena, NODE_STRING, name->span, text);
	struct token token = *node->token;

	token.text = text;
	token.is_parameter = true;
	node->token = arena_copy(arena, &token, sizeof(token));
	return node;
}

char *parameters_fill(const struct script_reader *reader, struct span word)
{
	char *at = arena_strndup(reader->arena, word.source + word.start, word.length);
	AUTO_BUFFER struct buffer text = {};
	bool is_quoted = false;

	while (*at) {
		is_quoted ^= *at == '"';
		if (!is_quoted && at[0] == '$' && isdigit((uint8_t)at[1]))
			buffer_add_string(&text, positional_text(reader, strtoul(at + 1, &at, 10)));
		else
			buffer_add_char(&text, *at++);
	}
	return arena_strdup(reader->arena, buffer_string(&text));
}

/* The last word that gives a named parameter, from its '=' or its end on; or NULL. */
static const char *named_find(const struct script_reader *reader, const char *name)
{
	const char *found = NULL;

	for (const char *const *word = reader->scanner.input->named; word && *word; word++) {
		if (starts_with(*word, name) && strchr("=", (*word)[strlen(name)]))
			found = *word + strlen(name);
	}
	return found;
}

static struct sonde_error *option_read(struct arena *arena, const struct node *call,
				       const char *given, const struct node **value)
{
	const char *name = call->operands[0]->token->text, *text = *given ? given + 1 : "true";

	if ((*value)->token->literal == LITERAL_TRUTH) {
		bool is_true = !strcmp(text, "true") || !strcmp(text, "1");

		*value = script_truth(arena, call->span, is_true);
		if (is_true || !strcmp(text, "false") || !strcmp(text, "0"))
			return NULL;
		return error_new(ERROR_USAGE, "--%s takes true or false, not '%s'", name, text);
	}
	if (!*given)
		return error_new(ERROR_USAGE, "--%s takes a value, as in --%s=VALUE", name, name);
	*value = (*value)->kind == NODE_STRING ? node_named(arena, NODE_STRING, call->span, text)
					       : integer_read(arena, call->span, text);
	return *value ? NULL
		      : error_new(ERROR_USAGE, "--%s takes an integer, not '%s'", name, text);
}

static struct sonde_error *getopt_fold(struct script_reader *reader, const struct node **node)
{
	const struct node *call = *node, *const *operands = call->operands;
	uint32_t count = call->operand_count;

	if (!count || count > 3 || operands[0]->kind != NODE_STRING ||
	    (count > 1 && operands[1]->kind != NODE_STRING && operands[1]->kind != NODE_NUMBER) ||
	    (count > 2 && operands[2]->kind != NODE_STRING))
		return error_at(
			call->span,
			"getopt() takes a name, a default value and a description, all literals");
	*node = count > 1 ? operands[1] : script_truth(reader->arena, call->span, false);

	struct script_option option = { operands[0]->token->text,
					(*node)->kind == NODE_STRING		   ? "=TEXT"
					: (*node)->token->literal == LITERAL_TRUTH ? ""
										   : "=NUMBER",
					count > 2 ? operands[2]->token->text : "" };
	const char *given = named_find(reader, option.name);
	bool is_known = false;

	vector_for_each(known, &reader->options)
		is_known |= !strcmp(known->name, option.name);
	if (!is_known)
		vector_push(&reader->options, option);
	return given ? option_read(reader->arena, call, given, node) : NULL;
}

struct sonde_error *parameter_call_fold(struct script_reader *reader, const struct node **node)
{
	const struct node *call = *node, *const *operands = call->operands;

	if (token_is(call->token, "getopt"))
		return getopt_fold(reader, node);
	if (!token_is(call->token, "str") || !call->operand_count || call->operand_count > 2)
		return NULL;

	const char *text = node_parameter_text(operands[0]);
	bool has_count = call->operand_count == 2 && operands[1]->kind == NODE_NUMBER &&
			 literal_value(operands[1]) >= 0;

	if (!text && has_count && operands[0]->kind == NODE_STRING)
		text = operands[0]->token->text;
	if (!text)
		return NULL;
	/* Where bpftrace cuts a literal as it compiles, it does not count the NUL. */
	if (has_count)
		text = arena_strndup(reader->arena, text, operands[1]->token->number);
	*node = node_named(reader->arena, NODE_STRING, call->span, text);
	if (call->operand_count == 2 && !has_count)
		*node = node_new(reader->arena,
				 (struct node){ NODE_CALL, .span = call->span, .token = call->token,
						OPERANDS(*node, operands[1]),
						.height = call->height });
	return NULL;
}

struct sonde_error *options_check(const struct script_reader *reader, const char **help)
{
	AUTO_BUFFER struct buffer list = {};

	vector_for_each(option, &reader->options) {
		const char *usage = arena_printf(reader->arena, "%s%s", option->name, option->kind);

		buffer_printf(
			&list, "  --%-*s%s\n", *option->description ? 23 : 0,
			arena_printf(reader->arena, "%s%s", usage, *option->description ? " " : ""),
			option->description);
	}
	if (named_find(reader, "help")) {
		*help = list.size ? arena_printf(reader->arena, "The script's parameters:\n%s",
						 buffer_string(&list))
				  : "The script has no named parameters.\n";
		return NULL;
	}
	for (const char *const *word = reader->scanner.input->named; word && *word; word++) {
		struct suggestion near = { .typed = arena_strndup(reader->arena, *word,
								  strcspn(*word, "=")) };
		bool is_known = false;

		vector_for_each(option, &reader->options) {
			is_known |= !strcmp(option->name, near.typed);
			suggestion_offer(&near, option->name);
		}
		if (!is_known)
			return error_new(ERROR_USAGE, "the script has no parameter --%s%s",
					 near.typed, suggestion_text(&near));
	}
	return NULL;
}
