/* `sonde manual DIR`: writes a man page for each command, from the tables that --help reads. */
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "help.h"

#define EXIT_STATUS_TEXT                                                                           \
	"When sonde runs a command, it exits with that command's status, or with 128+N if "        \
	"signal N ended it. Otherwise it exits with 0 on success, 1 on failure and 2 if its "      \
	"command line is wrong."

struct page {
	const struct command *command;
	const char *name;  /* "sonde session create" */
	const char *title; /* "sonde-session-create" */
	const struct page *parent;
	FILE *out;
};

/* Roff would take a dot for a request, and set - ' ` ^ ~ as signs that no shell understands. */
static void put_text(const char *text, size_t length, FILE *out)
{
	static const char *const escapes[128] = {
		['\\'] = "\\e",	 ['-'] = "\\-",	  ['\''] = "\\(aq", ['"'] = "\\(dq",
		['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti",
	};

	if (text[0] == '.')
		fputs("\\&", out);
	for (size_t i = 0; i < length; i++) {
		unsigned char byte = text[i];

		if (byte < ARRAY_SIZE(escapes) && escapes[byte])
			fputs(escapes[byte], out);
		else
			fputc(byte, out);
	}
}

static void put(const char *before, const char *text, const char *after, FILE *out)
{
	fputs(before, out);
	put_text(text, strlen(text), out);
	fputs(after, out);
}

/* Prose is filled. An indented line is part of a table or an example, and keeps its shape. */
static void put_paragraphs(const char *text, FILE *out)
{
	bool is_filling = true;

	while (*text) {
		size_t length = strcspn(text, "\n");

		if (is_filling == (text[0] == ' ')) {
			is_filling = !is_filling;
			fputs(is_filling ? ".EE\n" : ".EX\n", out);
		}
		put_text(text, length, out);
		fputs(length ? "\n" : ".PP\n", out);
		text += length + (text[length] == '\n');
	}
	if (!is_filling)
		fputs(".EE\n", out);
}

static void put_options(const struct page *page, struct arena *arena)
{
	struct option_table table = option_table_build(page->command->groups, arena);
	const char *title = "Options";
	FILE *out = page->out;

	fputs(".SH OPTIONS\n", out);
	vector_for_each(entry, &table) {
		if (!help_shows(entry))
			continue;
		if (entry->group->title && strcmp(title, entry->group->title) != 0) {
			title = entry->group->title;
			put(".SS ", title, "\n", out);
		}
		fputs(".TP\n", out);
		if (entry->letter)
			put("\\fB\\-", (char[]){ entry->letter, '\0' },
			    entry->name ? "\\fR, " : "\\fR", out);
		if (entry->name)
			put("\\fB\\-\\-", entry->name, "\\fR", out);
		if (entry->row->value)
			put(" \\fI", entry->row->value, "\\fR", out);
		put("\n", help_describe(entry->row, arena), "\n", out);
	}
}

static void put_subcommands(const struct page *page)
{
	fputs(".SH COMMANDS\n", page->out);
	for (const struct command *const *sub = page->command->subcommands; *sub; sub++) {
		const char *question = help_question(page->command, *sub);

		if (question)
			put(".SS ", question, "\n", page->out);
		if ((*sub)->hidden)
			continue;
		put(".TP\n.BR ", page->title, "\\-", page->out);
		put("", (*sub)->name, " (1)\n", page->out);
		put("", (*sub)->summary, "\n", page->out);
	}
}

static void put_page(const struct page *page, struct arena *arena)
{
	const struct command *command = page->command;
	char *heading = arena_printf(arena, "%s", page->title);
	FILE *out = page->out;

	for (char *letter = heading; *letter; letter++)
		*letter = (char)toupper(*letter);
	put(".TH ", heading, " 1 \"\" \"sonde " SONDE_VERSION "\" \"sonde manual\"\n", out);
	put(".nh\n.ad l\n.SH NAME\n", page->title, " \\- ", out);
	put("", command->summary, "\n", out);
	put(".SH SYNOPSIS\n.B ", page->name, "\n", out);
	put("", help_usage(command, arena), "\n", out);
	if (command->description) {
		fputs(".SH DESCRIPTION\n", out);
		put_paragraphs(command->description, out);
	}
	if (command->subcommands)
		put_subcommands(page);
	if (!command->subcommands || command->groups)
		put_options(page, arena);
	if (!page->parent || command->child)
		put(".SH EXIT STATUS\n", EXIT_STATUS_TEXT, "\n", out);
	if (command->examples)
		fputs(".SH EXAMPLES\n", out);
	for (const struct example *item = command->examples; item && item->line; item++) {
		put(".TP 4\n", item->meaning, "\n", out);
		put(".B ", item->line, "\n", out);
	}
	if (page->parent)
		put(".SH SEE ALSO\n.BR ", page->parent->title, " (1)\n", out);
}

static struct sonde_error *write_pages(struct page *page, const char *folder, struct arena *arena)
{
	const char *path = arena_printf(arena, "%s/%s.1", folder, page->title);

	page->out = fopen(path, "we");
	if (!page->out)
		return error_errno(errno, "cannot create %s", path);
	put_page(page, arena);
	if (fclose(page->out))
		return error_errno(errno, "cannot write %s", path);

	for (const struct command *const *sub = page->command->subcommands; sub && *sub; sub++) {
		struct page child = {
			.command = *sub,
			.name = arena_printf(arena, "%s %s", page->name, (*sub)->name),
			.title = arena_printf(arena, "%s-%s", page->title, (*sub)->name),
			.parent = page,
		};

		if (!(*sub)->hidden)
			TRY(write_pages(&child, folder, arena));
	}
	return NULL;
}

static struct sonde_error *manual_run(struct invocation *invocation)
{
	const struct command *root = invocation->root;
	struct page page = { .command = root, .name = root->name, .title = root->name };
	const char *folder = invocation->operands.items[0];

	if (mkdir(folder, 0777) && errno != EEXIST)
		return error_errno(errno, "cannot create %s", folder);
	return write_pages(&page, folder, invocation->arena);
}

const struct command manual_command = {
	.name = "manual",
	.summary = "write the man pages into a folder",
	.usage = "DIR",
	.min_operands = 1,
	.max_operands = 1,
	.run = manual_run,
	.hidden = true,
};
