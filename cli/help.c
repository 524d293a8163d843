/* The text of --help, made from a command's tables. */
#include "help.h"

#include "base/buffer.h"

#define HELP_WIDTH 80
#define COMMAND_COLUMN 20
#define OPTION_COLUMN 30

/* Prints `term`, then `text` filled between `indent` and the right margin. */
static void print_item(const char *term, const char *text, int indent, FILE *out)
{
	int column = fprintf(out, "  %s", term);

	if (column + 2 > indent) {
		fputc('\n', out);
		column = 0;
	}
	while (*text) {
		int length = (int)strcspn(text, " ");

		if (column > indent && column + 1 + length > HELP_WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%*s%.*s", MAX(indent - column, 1), "", length, text);
		text += length + strspn(text + length, " ");
	}
	fputc('\n', out);
}

static void print_option(const struct option_entry *entry, FILE *out)
{
	const struct option_row *row = entry->row;
	AUTO_BUFFER struct buffer term = {};
	AUTO_BUFFER struct buffer text = {};

	if (entry->letter)
		buffer_printf(&term, "-%c", entry->letter);
	if (entry->name)
		buffer_printf(&term, "%s--%s", entry->letter ? ", " : "    ", entry->name);
	if (row->value)
		buffer_printf(&term, " %s", row->value);

	buffer_add_string(&text, row->help);
	for (size_t i = 0; row->choices && row->choices[i]; i++)
		buffer_printf(&text, "%s %s", i ? "," : ":", row->choices[i]);
	if (row->initial)
		buffer_printf(&text, " (default: %s)", row->initial);
	print_item(buffer_string(&term), buffer_string(&text), OPTION_COLUMN, out);
}

static void print_options(const struct command *command, FILE *out)
{
	AUTO_ARENA struct arena arena = {};
	struct option_table table = option_table_build(command->groups, &arena);
	const char *title = NULL;

	vector_for_each(entry, &table) {
		/* A group without a title carries on under the one before it. */
		const char *wanted = entry->group->title ?: title ?: "Options";

		if (!entry->row->help || !(entry->letter || entry->name))
			continue;
		if (!title || strcmp(title, wanted) != 0)
			fprintf(out, "\n%s:\n", wanted);
		title = wanted;
		print_option(entry, out);
	}
}

static void print_subcommands(const struct command *command, const char *name, FILE *out)
{
	fputs("\nCommands:\n", out);
	for (const struct command *const *sub = command->subcommands; *sub; sub++)
		if (!(*sub)->hidden)
			print_item((*sub)->name, (*sub)->summary, COMMAND_COLUMN, out);
	fprintf(out, "\n'%s COMMAND --help' describes a command.\n", name);
}

void help_print(const struct command *command, const char *name, FILE *out)
{
	fprintf(out, "%s: %s\n", name, command->summary);
	if (command->examples)
		fputs("\nExamples:\n", out);
	for (const struct example *example = command->examples; example && example->line; example++)
		fprintf(out, "  # %s\n  %s\n", example->meaning, example->line);

	if (command->subcommands) {
		fprintf(out, "\nUsage: %s COMMAND [ARGUMENT...]\n", name);
		print_subcommands(command, name, out);
	} else {
		fprintf(out, "\nUsage: %s [OPTION...]%s%s\n", name, command->usage ? " " : "",
			command->usage ?: "");
		print_options(command, out);
	}
	if (command->description)
		fprintf(out, "\n%s\n", command->description);
}
