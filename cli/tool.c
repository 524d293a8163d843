/* `sonde tool`: makes a command of each built-in script, with its named parameters as options. */
#include "run/tool.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "script.h"

#define COMMAND_USAGE "[-- COMMAND...]"

struct tool_settings {
	struct script_settings script;
	struct string_list words; /* the named parameters, as --NAME[=VALUE] */
	bool shows;
};

struct tool_variant {
	struct command command;
	const struct tool *tool;
	const char *default_operand; /* or NULL */
};

static const struct option_row show_rows[] = {
	{ 0, "show", NULL, "print the tool's script, as a start for one of your own",
	  OPTION_FLAG(struct tool_settings, shows) },
	{},
};

#define RUN_SETTINGS offsetof(struct tool_settings, script.run)
/* clang-format off */
#define TOOL_GROUPS \
	{ "Options", show_rows, 0 }, TARGET_GROUP(RUN_SETTINGS), \
	SCRIPT_OUTPUT_GROUP(offsetof(struct tool_settings, script)), RUNNING_GROUP(RUN_SETTINGS), \
	OVERHEAD_GROUP(RUN_SETTINGS), {}
/* clang-format on */

/* The parameters that are times, and what their scripts count in. A script would read 1s as ns. */
static const struct time_parameter {
	const char *name, *unit_name;
	uint64_t unit;
} time_parameters[] = {
	{ "interval", "seconds", NS_PER_S },
	{ "older", "milliseconds", NS_PER_MS },
	{ "min-us", "microseconds", NS_PER_US },
};

static const struct time_parameter *time_parameter_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(time_parameters); i++)
		if (!strcmp(time_parameters[i].name, name))
			return &time_parameters[i];
	return NULL;
}

static struct sonde_error *number_parse(const struct option_argument *argument, uint64_t *number)
{
	const struct time_parameter *time = time_parameter_find(argument->row->name);
	struct option_row row = { .size = sizeof(*number), .max = INT32_MAX };
	const struct option_argument typed = { &row, argument->text, number, argument->arena };

	if (!time)
		return option_parse_integer(&typed);
	row.unit = time->unit;
	TRY(option_parse_duration(&typed));
	if (*number % time->unit)
		return error_new(ERROR_USAGE, "%s is not a whole number of %s", argument->text,
				 time->unit_name);
	*number /= time->unit;
	return NULL;
}

static struct sonde_error *parameter_keep(const struct option_argument *argument)
{
	struct tool_settings *settings = argument->field;
	uint64_t number = true;

	if (argument->text)
		TRY(number_parse(argument, &number));
	string_list_add(&settings->words,
			arena_printf(argument->arena, "--%s=%" PRIu64, argument->row->name, number),
			argument->arena);
	return NULL;
}

/* Only the parser knows a script's named parameters. Any word does for $1 meanwhile. */
static struct sonde_error *options_make(struct tool_variant *variant, struct arena *arena)
{
	static const char *const operands[] = { "operand", NULL };
	static const struct script_input input = { .positional = operands };
	struct script_syntax syntax;

	TRY(script_parse(arena, variant->tool->text, &input, &syntax));

	struct option_row *rows = arena_array(arena, struct option_row, syntax.option_count + 1);
	const struct option_group groups[] = { { "Options", rows, 0 }, TOOL_GROUPS };

	for (uint32_t i = 0; i < syntax.option_count; i++) {
		const struct script_option *option = &syntax.options[i];
		const char *value = time_parameter_find(option->name) ? "TIME" : "NUMBER";

		rows[i] =
			(struct option_row){ 0, option->name, *option->kind ? value : NULL,
					     option->description, OPTION_CALLBACK(parameter_keep) };
	}
	variant->command.groups = arena_copy(arena, groups, sizeof(groups));
	return NULL;
}

static struct sonde_error *format_choose(struct script_settings *settings)
{
	enum output_format format;

	TRY(output_format_of(settings->run.output.path, &format));
	if (format != FORMAT_TEXT && format != FORMAT_JSON)
		return error_new(ERROR_USAGE, "a tool writes text or json, not %s",
				 output_format_names[format]);
	settings->format = format == FORMAT_JSON ? SCRIPT_FORMAT_JSON : SCRIPT_FORMAT_TEXT;
	return NULL;
}

static struct sonde_error *variant_run(struct invocation *invocation,
				       const struct tool_variant *variant)
{
	struct tool_settings *settings = invocation->settings;
	struct string_list *operands = &invocation->operands;
	struct arena *arena = invocation->arena;

	if (settings->shows) {
		fputs(variant->tool->text, stdout);
		return NULL;
	}
	if (operands->count > variant->command.max_operands)
		return error_new(ERROR_USAGE,
				 "unexpected argument '%s'; a command to run goes after '--'",
				 operands->items[variant->command.max_operands]);
	if (!operands->count && variant->default_operand)
		string_list_add(operands, variant->default_operand, arena);
	if (operands->count < variant->command.max_operands)
		return error_new(ERROR_USAGE, "too few arguments: expected %s",
				 variant->command.usage);
	if (invocation->child && starts_with(*invocation->child, "--"))
		return error_new(ERROR_USAGE, "%s must go before '--'; only a command follows that",
				 *invocation->child);

	if (!option_given(invocation, "format"))
		TRY(format_choose(&settings->script));

	/* A script finds its named parameters in front of the command. */
	for (char **word = invocation->child; word && *word; word++)
		string_list_add(&settings->words, *word, arena);
	string_list_add(&settings->words, NULL, arena);
	invocation->child = (char **)settings->words.items;
	return script_execute(invocation, &settings->script, variant->tool->text, NULL);
}

static struct sonde_error *variant_command_run(struct invocation *invocation)
{
	return variant_run(invocation, (const struct tool_variant *)invocation->command);
}

static struct sonde_error *variant_make(const char *name, struct arena *arena,
					const struct command **command)
{
	struct tool_variant *variant = arena_new(arena, struct tool_variant);

	TRY(tool_find(name, &variant->tool));

	struct tool_help help = tool_help(variant->tool, arena);

	variant->default_operand = help.default_operand;
	variant->command = (struct command){
		.name = name,
		.summary = tool_summary(variant->tool, arena),
		.usage = help.operand ? arena_printf(arena, "%s " COMMAND_USAGE, help.operand)
				      : COMMAND_USAGE,
		.description = help.description,
		.settings_size = sizeof(struct tool_settings),
		.max_operands = help.operand != NULL,
		.child = CHILD_AFTER_DASHES,
		.run = variant_command_run,
	};
	TRY(options_make(variant, arena));
	*command = &variant->command;
	return NULL;
}

/* This runs where no name comes first: in `sonde tool`, or in `sonde tool --show NAME`. */
static struct sonde_error *tool_command_run(struct invocation *invocation)
{
	struct string_list *operands = &invocation->operands;
	const struct command *command = NULL;

	if (operands->count) {
		TRY(variant_make(operands->items[0], invocation->arena, &command));
		*operands = (struct string_list){ operands->items + 1, operands->count - 1 };
		return variant_run(invocation, (const struct tool_variant *)command);
	}

	bool asks_more = invocation->child;

	vector_for_each(entry, &invocation->options)
		asks_more |= entry->given;
	if (asks_more)
		return error_new(ERROR_USAGE, "name a tool; 'sonde tool' lists them");
	for (const struct tool *tool = tools; tool->name; tool++)
		printf("%-13s%s\n", tool->name, tool_summary(tool, invocation->arena));
	return NULL;
}

const struct command tool_command = {
	.name = "tool",
	.summary = "run a built-in script, such as opensnoop, biolatency or memleak",
	.usage = "[TOOL [OPERAND]] " COMMAND_USAGE,
	.description = "With no TOOL, it lists them. Most have options of their own, which follow "
		       "the name; 'sonde tool TOOL --help' describes those, and the tool's output.",
	.examples =
		(const struct example[]){
			{ "sonde tool opensnoop --failure -- git status",
			  "Which files does a command fail to open?" },
			{ "sonde tool memleak -p 1234 --for 1m",
			  "What has a server allocated in a minute, and not freed?" },
			{} },
	.groups = (const struct option_group[]){ TOOL_GROUPS },
	.settings_size = sizeof(struct tool_settings),
	.max_operands = OPERANDS_ANY,
	.child = CHILD_AFTER_DASHES,
	.run = tool_command_run,
	.variant_make = variant_make,
};
