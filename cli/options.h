/*
 * Command-line options as tables. One row says how an option is parsed, where its value goes
 * and how it is described:
 *
 *	static const struct option_row rows[] = {
 *		{ 'K', "kernel-stack", NULL, "print kernel stacks", OPTION_FLAG(struct x, kstack) },
 *		{ 'Z', "string-size", "N", "longest string read",
 *		  OPTION_INTEGER(struct x, string_size, 1, 4096), .initial = "256" },
 *		{},
 *	};
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct option_argument;

struct option_row {
	char letter;	   /* or 0 */
	const char *name;  /* or NULL */
	const char *value; /* what the help calls the argument; NULL if there is none */
	const char *help;  /* NULL hides the row, as for a second spelling */
	struct sonde_error *(*parse)(const struct option_argument *argument);
	size_t offset, size; /* of the field in the group's struct */
	const char *initial; /* parsed before the command line, and shown as the default */
	int64_t min, max;
	uint64_t unit;
	const char *const *choices; /* for the help and for completion, whichever the parser */
	bool is_optional; /* the argument is left out where another option or nothing follows */
	bool is_joined;	  /* and also unless it is in the option's own word: --name=VALUE */
};

/* One use of an option, as its parser sees it. */
struct option_argument {
	const struct option_row *row;
	const char *text; /* NULL if the option takes none */
	void *field;
	struct arena *arena; /* lives as long as the command runs */
};

/*
 * Rows that fill one struct, which lies at `offset` in a command's settings. Commands share
 * rows by listing them at an offset of their own. Where two rows of a command have the same
 * letter or name, the earlier keeps it.
 */
struct option_group {
	const char *title;
	const struct option_row *rows; /* ends with {} */
	size_t offset;
};

/* The title of a group whose options are taken, but left out of the help. */
#define GROUP_HIDDEN ""

struct string_list {
	const char **items;
	size_t count;
};

#define OPTION_FIELD(type, field)                                                                  \
	.offset = offsetof(type, field), .size = sizeof(((type *)0)->field)
#define OPTION_TYPED(type, field, expected)                                                        \
	.offset = _Generic(((type *)0)->field, expected : offsetof(type, field))

#define OPTION_FLAG(type, field) .parse = option_parse_flag, OPTION_TYPED(type, field, bool)
#define OPTION_STRING(type, field)                                                                 \
	.parse = option_parse_string, OPTION_TYPED(type, field, const char *)
/* Each use adds to the list. */
#define OPTION_STRINGS(type, field)                                                                \
	.parse = option_parse_strings, OPTION_TYPED(type, field, struct string_list)
/* Decimal or 0x, into an integer of any width. */
#define OPTION_INTEGER(type, field, low, high)                                                     \
	.parse = option_parse_integer, OPTION_FIELD(type, field), .min = (low), .max = (high)
/*
 * A row of nothing but a letter and a name. The row of that name gets this letter, or with 0
 * has none, so that commands can share a row and keep the letters of the tools that they follow.
 */
#define OPTION_LETTER(short_name, long_name)                                                       \
	{                                                                                          \
		.letter = (short_name), .name = (long_name)                                        \
	}
/* Bytes, with k, M or G, into an integer of any width. */
#define OPTION_SIZE(type, field, low, high)                                                        \
	.parse = option_parse_size, OPTION_FIELD(type, field), .min = (low), .max = (high)
/* Nanoseconds, from such as 1.5s or 20us. A bare number counts units of `bare_ns`. */
#define OPTION_DURATION(type, field, bare_ns)                                                      \
	.parse = option_parse_duration, OPTION_TYPED(type, field, uint64_t), .unit = (bare_ns)
/* The index in `names`, which ends with NULL, into an enum or integer. */
#define OPTION_CHOICE(type, field, names)                                                          \
	.parse = option_parse_choice, OPTION_FIELD(type, field), .choices = (names)
/* The argument's `field` is the group's whole struct. Bad text is an ERROR_USAGE. */
#define OPTION_CALLBACK(function) .parse = (function)

struct sonde_error *option_parse_flag(const struct option_argument *argument);
struct sonde_error *option_parse_string(const struct option_argument *argument);
struct sonde_error *option_parse_strings(const struct option_argument *argument);
struct sonde_error *option_parse_integer(const struct option_argument *argument);
struct sonde_error *option_parse_size(const struct option_argument *argument);
struct sonde_error *option_parse_duration(const struct option_argument *argument);
struct sonde_error *option_parse_choice(const struct option_argument *argument);

void string_list_add(struct string_list *list, const char *text, struct arena *arena);

/* A row as one command has it: less a letter or name that an earlier row took. */
struct option_entry {
	const struct option_group *group;
	const struct option_row *row;
	char letter;
	const char *name;
	bool given;
};

struct option_table {
	struct option_entry *items;
	size_t count;
};

/* `groups` ends with {}, and may be NULL. A row for --help comes last. */
struct option_table option_table_build(const struct option_group *groups, struct arena *arena);

/* What a command line holds besides options. */
struct option_rest {
	struct string_list operands;
	char **command; /* what follows `--`, ending with NULL; NULL if there is no `--` */
	bool help;
};

/*
 * Fills `settings` from argv[1] on. Options and operands may come in any order, unless
 * `operand_starts_command`: then the first operand is taken as if `--` stood before it.
 */
struct sonde_error *options_parse(struct option_table *table, int argc, char **argv,
				  bool operand_starts_command, void *settings,
				  struct option_rest *rest, struct arena *arena,
				  const struct warnings *warnings);
