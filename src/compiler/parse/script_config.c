/* Sets a script's configuration from its `config` block and from the environment. */
#include <ctype.h>
#include <stddef.h>

#include "base/suggest.h"
#include "base/text.h"
#include "compiler/parse/script_parser.h"

#define PREFIX "BPFTRACE_"

enum variable_kind {
	VARIABLE_NUMBER,
	VARIABLE_TRUTH,
	VARIABLE_CHOICE,
	VARIABLE_TEXT
};

#define FIELD(name) #name, offsetof(struct script_config, name)

/* For a variable that tunes a part of bpftrace which sonde has no need of. */
#define NO_FIELD SIZE_MAX

static const struct config_variable {
	const char *name;
	size_t offset;
	enum variable_kind kind;
	uint32_t least, most;
	const char *choices; /* in the order of the field's enum */
} variables[] = {
	{ FIELD(max_strlen), VARIABLE_NUMBER, 1, 16384, NULL },
	{ FIELD(max_map_keys), VARIABLE_NUMBER, 1, SCRIPT_MAP_KEYS_MAX, NULL },
	{ FIELD(max_cat_bytes), VARIABLE_NUMBER, 0, UINT32_MAX, NULL },
	{ FIELD(max_probes), VARIABLE_NUMBER, 1, UINT32_MAX, NULL },
	{ FIELD(perf_rb_pages), VARIABLE_NUMBER, 1, 1 << 18, NULL },
	{ FIELD(stack_mode), VARIABLE_CHOICE, .choices = "bpftrace, perf, raw" },
	{ FIELD(missing_probes), VARIABLE_CHOICE, .choices = "error, warn, ignore, fallback" },
	{ FIELD(str_trunc_trailer), .kind = VARIABLE_TEXT },
	{ FIELD(cpp_demangle), .kind = VARIABLE_TRUTH },
	{ FIELD(show_debug_info), .kind = VARIABLE_TRUTH },
	{ FIELD(print_maps_on_exit), .kind = VARIABLE_TRUTH },
	{ FIELD(confine_probes), .kind = VARIABLE_TRUTH },
	{ FIELD(escape_newlines), .kind = VARIABLE_TRUTH },
	{ "cache_user_symbols", NO_FIELD, VARIABLE_CHOICE,
	  .choices = "per_program, per_pid, none, 0, 1" },
	{ "lazy_symbolication", NO_FIELD, .kind = VARIABLE_TRUTH },
	{ "license", NO_FIELD, .kind = VARIABLE_TEXT },
	{ "log_size", NO_FIELD, VARIABLE_NUMBER, .most = UINT32_MAX },
	{ "max_bpf_progs", NO_FIELD, VARIABLE_NUMBER, .most = UINT32_MAX },
	{ "max_type_res_iterations", NO_FIELD, VARIABLE_NUMBER, .most = UINT32_MAX },
	{ "on_stack_limit", NO_FIELD, VARIABLE_NUMBER, .most = UINT32_MAX },
};

/* sonde never warns of an unstable feature, and has no way to forbid one. */
static const struct config_variable unstable = { "unstable_", NO_FIELD, VARIABLE_CHOICE,
						 .choices = "enable, warn, true, 1" };

static const struct {
	const char *old, *name;
} renamed[] = {
	{ "strlen", "max_strlen" },
	{ "map_keys_max", "max_map_keys" },
	{ "cat_bytes_max", "max_cat_bytes" },
};

static const struct config_variable *variable_find(const char *name)
{
	if (!strncasecmp(name, PREFIX, strlen(PREFIX)))
		name += strlen(PREFIX);
	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++)
		name = strcasecmp(name, renamed[i].old) ? name : renamed[i].name;
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		if (!strcasecmp(name, variables[i].name))
			return &variables[i];
	}
	return strncasecmp(name, unstable.name, strlen(unstable.name)) ? NULL : &unstable;
}

/* The position of a word in a list, or -1. */
static int choice_find(const char *choices, const char *word)
{
	for (int i = 0; *choices; i++) {
		size_t length = strcspn(choices, ",");

		if (length == strlen(word) && !strncasecmp(choices, word, length))
			return i;
		choices += length + strspn(choices + length, ", ");
	}
	return -1;
}

static struct sonde_error *variable_set(const struct config_variable *variable, const char *name,
					const char *text, struct script_config *config)
{
	const char *choices = variable->choices ?: "false, true, 0, 1";
	int choice = choice_find(choices, text);
	char *end;
	unsigned long long number = strtoull(text, &end, 0);

	if (variable->kind == VARIABLE_NUMBER &&
	    (!isdigit((uint8_t)*text) || *end || number < variable->least ||
	     number > variable->most))
		return error_new(ERROR_PROBE, "%s takes a number from %u to %u, not '%s'", name,
				 variable->least, variable->most, text);
	if ((variable->kind == VARIABLE_TRUTH || variable->kind == VARIABLE_CHOICE) && choice < 0)
		return error_new(ERROR_PROBE, "%s=%s is not supported; the choices are %s", name,
				 text, choices);
	if (variable->offset == NO_FIELD)
		return NULL;

	void *field = (char *)config + variable->offset;

	if (variable->kind == VARIABLE_TEXT)
		*(const char **)field = text;
	else if (variable->kind == VARIABLE_TRUTH)
		*(bool *)field = choice % 2;
	else
		*(uint32_t *)field = variable->kind == VARIABLE_NUMBER ? number : (uint32_t)choice;
	return NULL;
}

/* setting = name "=" ( name | string | number ) */
static struct sonde_error *setting_parse(struct parser *parser, struct script_config *config)
{
	const struct token *name = parser->token;
	const struct config_variable *variable = variable_find(name->text);
	struct suggestion near = { .typed = name->text };

	if (name->kind != TOKEN_NAME)
		return parser_unexpected(parser, "the name of a variable, or '}'");
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		suggestion_offer(&near, variables[i].name);
	if (!variable)
		return error_at(name->span, "there is no config variable '%s'%s", name->text,
				suggestion_text(&near));
	parser->token++;
	TRY(parser_expect(parser, "="));

	const struct token *value = parser->token;
	const char *text = value->text;

	if (value->kind == TOKEN_END || value->kind == TOKEN_PUNCTUATOR)
		return parser_unexpected(parser, "a value");
	if (parser->token++->kind == TOKEN_NUMBER)
		text = arena_printf(parser->arena, "%llu", (unsigned long long)value->number);
	return error_place(variable_set(variable, name->text, text, config), value->span);
}

/* config = "config" "=" "{" { setting | ";" } "}" */
struct sonde_error *config_parse(struct parser *parser, struct script_config *config)
{
	parser->token++;
	TRY(parser_expect(parser, "="));
	TRY(parser_expect(parser, "{"));
	while (!parser_accept(parser, "}")) {
		if (!parser_accept(parser, ";"))
			TRY(setting_parse(parser, config));
	}
	return NULL;
}

struct sonde_error *config_override(const char *const *environment, struct script_config *config)
{
	for (; environment && *environment; environment++) {
		const char *equals = strchr(*environment, '=');

		if (!equals || !starts_with(*environment, PREFIX))
			continue;

		AUTO_FREE char *name =
			memory_printf("%.*s", (int)(equals - *environment), *environment);
		const struct config_variable *variable = variable_find(name);

		if (variable && (equals[1] || variable->kind == VARIABLE_TEXT))
			TRY(variable_set(variable, name, equals + 1, config));
		else if (!strcmp(*environment, PREFIX "NO_CPP_DEMANGLE=1"))
			config->cpp_demangle = false;
	}
	return NULL;
}
