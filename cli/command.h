/* Subcommands: what each declares, and what it is given when it runs. */
#pragma once

#include "options.h"

#define OPERANDS_ANY SIZE_MAX

/* Whether a subcommand runs another program. */
enum child_syntax {
	CHILD_NONE,	    /* what follows `--` is more operands */
	CHILD_AFTER_DASHES, /* OPERAND... -- COMMAND... */
	CHILD_AT_OPERAND,   /* [--] COMMAND..., as strace takes it */
};

struct example {
	const char *line; /* as typed, with "sonde" */
	const char *meaning;
};

/* A heading in the list of subcommands. */
struct question {
	const char *text;
	const struct command *first; /* it and those after it answer the question */
};

/* For a command with just one example. */
/* clang-format off */
#define EXAMPLE(line, meaning) .examples = (const struct example[]){ { line, meaning }, {} }
/* clang-format on */

struct invocation {
	const struct command *root, *command;
	const char *name; /* such as "sonde session create" */
	void *settings;	  /* `settings_size` bytes: zeroed, then filled from the options */
	void *shared;	  /* the same for the options before the subcommand, or NULL */
	struct string_list operands;
	char **child; /* the program to run and its arguments, ending with NULL; or NULL */
	struct option_table options;
	struct arena *arena;
	const struct warnings *warnings; /* prints to standard error */
	int status;			 /* the exit status; after an error, 0 stands for 1 */
	int fatal_signal;		 /* that killed the child, or 0 */
	bool interrupted;		 /* Ctrl-C killed the child, and is to kill sonde too */
};

struct command {
	const char *name;
	const char *summary;		/* one line, for the list of commands */
	const char *usage;		/* what follows the options: "PROBE... [-- COMMAND...]" */
	const char *description;	/* paragraphs that end the help, or NULL */
	const struct example *examples; /* ends with {} */

	const struct option_group *groups; /* ends with {} */
	size_t settings_size;
	size_t min_operands, max_operands;
	enum child_syntax child;

	/* An ERROR_USAGE makes sonde exit with 2, and any other error with 1. */
	struct sonde_error *(*run)(struct invocation *invocation);

	/* Or NULL. A first word that is no option names a variant, which takes this one's place. */
	struct sonde_error *(*variant_make)(const char *word, struct arena *arena,
					    const struct command **variant);

	/* Instead of `run`. Ends with NULL. */
	const struct command *const *subcommands;
	const struct question *questions; /* ends with {}; or NULL */
	/* With this, options may precede a subcommand. It stands in for that one's `run`. */
	struct sonde_error *(*wrap)(struct invocation *invocation);
	bool hidden; /* left out of the help */
};

/* Finds the subcommand of `root` that the arguments name, and runs it. Returns the exit status. */
int command_main(const struct command *root, int argc, char **argv);

/* Whether the user gave the option with this long name. */
bool option_given(const struct invocation *invocation, const char *name);

/* Prints "sonde: " and the error to standard error, for a command that carries on after one. */
void error_print(const struct sonde_error *error);
