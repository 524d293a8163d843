/* Finds a built-in script, and reads its opening comment. */
#include "run/tool.h"

#include "base/buffer.h"
#include "base/suggest.h"
#include "base/text.h"

#define OPERAND_MARK "// Operand: "

static char *line_copy(const char *line, struct arena *arena)
{
	return arena_strndup(arena, line, strcspn(line, "\n"));
}

const char *tool_summary(const struct tool *tool, struct arena *arena)
{
	return line_copy(tool->text + strlen("// "), arena);
}

struct sonde_error *tool_find(const char *name, const struct tool **found)
{
	struct suggestion near = { .typed = name };

	for (*found = tools; (*found)->name; ++*found) {
		if (!strcmp((*found)->name, name))
			return NULL;
		suggestion_offer(&near, (*found)->name);
	}
	return error_new(ERROR_USAGE, "there is no tool '%s'%s", name,
			 near.best[0] ? suggestion_text(&near) : "; 'sonde tool' lists them");
}

static void operand_read(struct tool_help *help, char *operand, struct arena *arena)
{
	char *equals = strchr(operand, '=');

	if (equals) {
		help->default_operand = arena_strndup(arena, equals + 1, strcspn(equals + 1, "]"));
		*equals = '\0';
	}
	help->operand = arena_printf(arena, "%s%s", operand, equals ? "]" : "");
}

struct tool_help tool_help(const struct tool *tool, struct arena *arena)
{
	AUTO_BUFFER struct buffer text = {};
	struct tool_help help = {};
	const char *gap = "";

	for (const char *line = strchr(tool->text, '\n') + 1; starts_with(line, "//");
	     line = strchr(line, '\n') + 1) {
		if (starts_with(line, OPERAND_MARK)) {
			operand_read(&help, line_copy(line + strlen(OPERAND_MARK), arena), arena);
		} else if (starts_with(line, "// ")) {
			buffer_printf(&text, "%s%s", gap, line_copy(line + strlen("// "), arena));
			gap = " ";
		} else if (text.size) {
			gap = "\n\n";
		}
	}
	help.description = arena_strdup(arena, buffer_string(&text));
	return help;
}
