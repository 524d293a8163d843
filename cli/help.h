/* The text of --help, made from a command's tables. */
#pragma once

#include "command.h"

/* `name` is the words that lead to the command, such as "sonde session create". */
void help_print(const struct command *command, const char *name, FILE *out);

/* The parts that the man pages and completion share with it. */
bool help_shows(const struct option_entry *entry);
const char *help_describe(const struct option_row *row, struct arena *arena);
const char *help_usage(const struct command *command, struct arena *arena);

/* The question that stands above `sub` in its parent's list of commands, or NULL. */
const char *help_question(const struct command *parent, const struct command *sub);
