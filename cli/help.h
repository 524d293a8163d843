/* The text of --help, made from a command's tables. */
#pragma once

#include "command.h"

/* `name` is the words that lead to the command, such as "sonde session create". */
void help_print(const struct command *command, const char *name, FILE *out);
