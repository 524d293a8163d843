/* The text of --help, made from a command's tables. */
#include "help.h"

#include "base/buffer.h"

#define HELP_WIDTH 80
#define COMMAND_COLUMN 20
#define ANSWER_COLUMN 14
#define OPTION_COLUMN 30

/* Fills `text` between `indent` and the right margin, on a line that has reached `column`. */
static void print_filled(const char *text, int column, int indent, FILE *out)
{
	while (*text) {
		int length = (int)strcspn(text, " \n");

		if (column > indent && column + 1 + length > HELP_WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column +=
			fprintf(out, "%*s%.*s", MAX(indent - column, column > 0), "", length, text);
		text += length + strspn(text + length, " \n");
	}
	fputc('\n', out);
}

static void print_item(int margin, const char *term, const char *text, int indent, FILE *out)
{
	int column = fprintf(out, "%*s%s", margin, "", term);

	if (column + 2 > indent) {
		fputc('\n', out);
		column = 0;
	}
	print_filled(text, column, indent, out);
}

bool help_shows(const struct option_entry *entry)
{
	const char *title = entry->group->title;

	if (title && !strcmp(title, GROUP_HIDDEN))
		return false;
	return entry->row->help && (entry->letter || entry->name);
}

const char *help_describe(const struct option_row *row, struct arena *arena)
{
	const char *text = row->help;
	bool lists_choices = row->choices && !strstr(text, row->choices[0]);

	for (size_t i = 0; lists_choices && row->choices[i]; i++)
		text = arena_printf(arena, "%s%s %s", text, i ? "," : ":", row->choices[i]);
	return row->initial ? arena_printf(arena, "%s (default: %s)", text, row->initial) : text;
}

const char *help_usage(const struct command *command, struct arena *arena)
{
	if (command->subcommands)
		return command->groups ? "[OPTION...] COMMAND [ARGUMENT...]"
				       : "COMMAND [ARGUMENT...]";
	return arena_printf(arena, "[OPTION...]%s%s", command->usage ? " " : "",
			    command->usage ?: "");
}

static void print_option(const struct option_entry *entry, struct arena *arena, FILE *out)
{
	const struct option_row *row = entry->row;
	AUTO_BUFFER struct buffer term = {};

	if (entry->letter)
		buffer_printf(&term, "-%c", entry->letter);
	if (entry->name)
		buffer_printf(&term, "%s--%s", entry->letter ? ", " : "    ", entry->name);
	if (row->value)
		buffer_printf(&term, row->is_optional ? " [%s]" : " %s", row->value);
	print_item(2, buffer_string(&term), help_describe(row, arena), OPTION_COLUMN, out);
}

static void print_options(const struct command *command, struct arena *arena, FILE *out)
{
	struct option_table table = option_table_build(command->groups, arena);
	const char *title = NULL;

	vector_for_each(entry, &table) {
		/* A group without a title carries on under the one before it. */
		const char *wanted = entry->group->title ?: title ?: "Options";

		if (!help_shows(entry))
			continue;
		if (!title || strcmp(title, wanted) != 0)
			fprintf(out, "\n%s:\n", wanted);
		title = wanted;
		print_option(entry, arena, out);
	}
}

const char *help_question(const struct command *parent, const struct command *sub)
{
	for (const struct question *row = parent->questions; row && row->text; row++)
		if (row->first == sub)
			return row->text;
	return NULL;
}

static void print_subcommands(const struct command *command, const char *name, FILE *out)
{
	fputs("\nCommands:\n", out);
	for (const struct command *const *sub = command->subcommands; *sub; sub++) {
		const char *question = help_question(command, *sub);

		if (question)
			fprintf(out, "  %s\n", question);
		if ((*sub)->hidden)
			continue;
		if (command->questions)
			print_item(4, (*sub)->name, (*sub)->summary, ANSWER_COLUMN, out);
		else
			print_item(2, (*sub)->name, (*sub)->summary, COMMAND_COLUMN, out);
	}
	fprintf(out, "\n'%s COMMAND --help' describes a command.\n", name);
}

void help_print(const struct command *command, const char *name, FILE *out)
{
	AUTO_ARENA struct arena arena = {};

	fprintf(out, "%s: %s\n", name, command->summary);
	if (command->examples)
		fputs("\nExamples:\n", out);
	for (const struct example *example = command->examples; example && example->line; example++)
		fprintf(out, "  # %s\n  %s\n", example->meaning, example->line);

	fprintf(out, "\nUsage: %s %s\n", name, help_usage(command, &arena));
	if (command->subcommands)
		print_subcommands(command, name, out);
	if (!command->subcommands || command->groups)
		print_options(command, &arena, out);
	if (command->description) {
		fputc('\n', out);
		print_filled(command->description, 0, 0, out);
	}
}
