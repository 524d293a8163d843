/* Parses a command line by a table of options. */
#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/suggest.h"
#include "pasted.h"

/* getopt_long() returns this plus an entry's index for a long name, which no letter can equal. */
#define LONG_OPTION 256
#define OPERAND 1

struct unit {
	const char *suffix;
	uint64_t scale;
};

static const struct unit size_units[] = {
	{ "b", 1 },
	{ "k", BIT(10) },
	{ "kb", BIT(10) },
	{ "kib", BIT(10) },
	{ "m", BIT(20) },
	{ "mb", BIT(20) },
	{ "mib", BIT(20) },
	{ "g", BIT(30) },
	{ "gb", BIT(30) },
	{ "gib", BIT(30) },
	{},
};

static const struct unit time_units[] = {
	{ "ns", 1 },	   { "us", NS_PER_US },	   { "µs", NS_PER_US },	     { "ms", NS_PER_MS },
	{ "s", NS_PER_S }, { "m", 60 * NS_PER_S }, { "h", 3600 * NS_PER_S }, {},
};

static const struct option_group help_group = {
	.rows = (const struct option_row[]){ { 'h', "help", .help = "print this help" }, {} },
};

void string_list_add(struct string_list *list, const char *text, struct arena *arena)
{
	/* The capacity is the count, rounded up to a power of two. */
	if (!(list->count & (list->count - 1))) {
		const char **items = arena_array(arena, const char *, list->count * 2 ?: 1);

		for (size_t i = 0; i < list->count; i++)
			items[i] = list->items[i];
		list->items = items;
	}
	list->items[list->count++] = text;
}

static void store_integer(const struct option_argument *argument, int64_t value)
{
	/* Both architectures are little-endian. */
	memcpy(argument->field, &value, argument->row->size);
}

static struct sonde_error *store_in_range(const struct option_argument *argument, long double value)
{
	const struct option_row *row = argument->row;

	if (value < row->min)
		return error_new(ERROR_USAGE, "%s is too small; the least is %" PRId64,
				 argument->text, row->min);
	if (value > row->max)
		return error_new(ERROR_USAGE, "%s is too large; the most is %" PRId64,
				 argument->text, row->max);
	store_integer(argument, (int64_t)value);
	return NULL;
}

/* Reads a number that is not negative, and its unit. A long double holds any 64-bit integer. */
static bool parse_scaled(const char *text, const struct unit *units, uint64_t bare,
			 long double *value)
{
	char *end;

	text += strspn(text, " \t");
	if (!isdigit((unsigned char)text[text[0] == '.']))
		return false;
	*value = strtold(text, &end);
	end += strspn(end, " \t");
	if (!*end) {
		*value *= bare;
		return true;
	}
	for (; units->suffix; units++) {
		if (!strcasecmp(end, units->suffix)) {
			*value *= units->scale;
			return true;
		}
	}
	return false;
}

struct sonde_error *option_parse_flag(const struct option_argument *argument)
{
	*(bool *)argument->field = true;
	return NULL;
}

struct sonde_error *option_parse_string(const struct option_argument *argument)
{
	*(const char **)argument->field = argument->text;
	return NULL;
}

struct sonde_error *option_parse_strings(const struct option_argument *argument)
{
	string_list_add(argument->field, argument->text, argument->arena);
	return NULL;
}

struct sonde_error *option_parse_integer(const struct option_argument *argument)
{
	const char *text = argument->text;
	long double value;
	char *end;

	errno = 0;
	value = strtoll(text, &end, strcasestr(text, "0x") ? 16 : 10);
	if (errno == ERANGE)
		value *= 2;
	if (end == text || end[strspn(end, " \t\r\n")])
		return error_new(ERROR_USAGE, "'%s' is not a whole number", text);
	return store_in_range(argument, value);
}

struct sonde_error *option_parse_size(const struct option_argument *argument)
{
	long double bytes;

	if (!parse_scaled(argument->text, size_units, 1, &bytes))
		return error_new(ERROR_USAGE, "'%s' is not a size, such as 4096, 64k, 8M or 1G",
				 argument->text);
	return store_in_range(argument, bytes);
}

struct sonde_error *option_parse_duration(const struct option_argument *argument)
{
	long double ns;

	if (!parse_scaled(argument->text, time_units, argument->row->unit, &ns))
		return error_new(ERROR_USAGE, "'%s' is not a time, such as 20us, 5ms, 1.5s or 2m",
				 argument->text);
	if (ns >= INT64_MAX)
		return error_new(ERROR_USAGE, "%s is too long a time", argument->text);
	*(uint64_t *)argument->field = (uint64_t)(ns + 0.5L);
	return NULL;
}

struct sonde_error *option_parse_choice(const struct option_argument *argument)
{
	const char *const *choices = argument->row->choices;
	struct suggestion suggestion = { .typed = argument->text };
	AUTO_BUFFER struct buffer all = {};

	for (int i = 0; choices[i]; i++) {
		if (!strcasecmp(choices[i], argument->text)) {
			store_integer(argument, i);
			return NULL;
		}
		suggestion_offer(&suggestion, choices[i]);
		buffer_printf(&all, "%s%s", i ? ", " : "", choices[i]);
	}
	return error_new(ERROR_USAGE, "'%s' is not one of %s%s", argument->text,
			 buffer_string(&all), suggestion_text(&suggestion));
}

static bool is_letter_row(const struct option_row *row)
{
	return !row->parse && !row->help;
}

/* An OPTION_LETTER row gives its letter to the option that it names, and takes it from others. */
static char letter_of(const struct option_group *groups, const struct option_row *row)
{
	char letter = row->letter;

	for (const struct option_group *group = groups; group && group->rows; group++) {
		for (const struct option_row *own = group->rows; own->letter || own->name; own++) {
			if (is_letter_row(own) && row->name && !strcmp(own->name, row->name))
				return own->letter;
			if (is_letter_row(own) && own->letter == letter)
				letter = 0;
		}
	}
	return letter;
}

static void add_group(struct option_table *table, const struct option_group *groups,
		      const struct option_group *group)
{
	for (const struct option_row *row = group->rows; row->letter || row->name; row++) {
		struct option_entry entry = { group, row, letter_of(groups, row), row->name,
					      false };

		if (is_letter_row(row))
			continue;
		for (size_t i = 0; i < table->count; i++) {
			const struct option_entry *earlier = &table->items[i];

			if (earlier->letter == entry.letter)
				entry.letter = 0;
			if (earlier->name && entry.name && !strcmp(earlier->name, entry.name))
				entry.name = NULL;
		}
		table->items[table->count++] = entry;
	}
}

struct option_table option_table_build(const struct option_group *groups, struct arena *arena)
{
	struct option_table table = {};
	size_t rows = 1;

	for (const struct option_group *group = groups; group && group->rows; group++)
		for (const struct option_row *row = group->rows; row->letter || row->name; row++)
			rows++;
	table.items = arena_array(arena, struct option_entry, rows);
	for (const struct option_group *group = groups; group && group->rows; group++)
		add_group(&table, groups, group);
	add_group(&table, groups, &help_group);
	return table;
}

/* The table in getopt_long()'s terms. */
struct getopt_spec {
	char *letters;
	struct option *names;
};

static struct getopt_spec getopt_spec_build(const struct option_table *table, struct arena *arena)
{
	struct getopt_spec spec = {
		arena_alloc(arena, 3 * table->count + 3),
		arena_array(arena, struct option, table->count + 1),
	};
	/* '-' returns operands in their order, and ':' leaves the messages to the caller. */
	char *letter = stpcpy(spec.letters, "-:");
	struct option *name = spec.names;

	vector_for_each(entry, table) {
		int takes = entry->row->is_optional ? optional_argument : !!entry->row->value;

		if (entry->letter)
			*letter++ = entry->letter;
		if (entry->letter)
			letter = mempcpy(letter, "::", takes);
		if (entry->name)
			*name++ = (struct option){ entry->name, takes, NULL,
						   LONG_OPTION + (int)(entry - table->items) };
	}
	return spec;
}

static struct option_entry *entry_by_code(const struct option_table *table, int code)
{
	if (code >= LONG_OPTION)
		return &table->items[code - LONG_OPTION];
	vector_for_each(entry, table)
		if (code && entry->letter == code)
			return entry;
	return NULL;
}

static const char *spelling(const struct option_entry *entry, int code, struct arena *arena)
{
	return code >= LONG_OPTION ? arena_printf(arena, "--%s", entry->name)
				   : arena_printf(arena, "-%c", code);
}

static struct sonde_error *unknown_option(const struct option_table *table, const char *word,
					  struct arena *arena)
{
	bool is_long = word[1] == '-';
	const char *name = word + 1 + is_long;
	int length = (int)strcspn(name, "=");
	struct suggestion suggestion = { .typed = arena_printf(arena, "--%.*s", length, name) };
	AUTO_BUFFER struct buffer longer = {};

	vector_for_each(entry, table) {
		if (!entry->name)
			continue;
		if (length > 1)
			suggestion_offer(&suggestion, arena_printf(arena, "--%s", entry->name));
		if (length && !strncmp(entry->name, name, length))
			buffer_printf(&longer, "%s--%s", longer.size ? " or " : "", entry->name);
	}
	if (is_long && longer.size)
		return error_new(ERROR_USAGE, "option '%s' is ambiguous: it could be %s",
				 suggestion.typed, buffer_string(&longer));
	if (is_long)
		return error_new(ERROR_USAGE, "unknown option '%s'%s", suggestion.typed,
				 suggestion_text(&suggestion));
	if (length > 1 && isgraph((unsigned char)optopt))
		return error_new(ERROR_USAGE, "unknown option '-%c' in '%s'%s", optopt, word,
				 suggestion_text(&suggestion));
	return error_new(ERROR_USAGE, "unknown option '%s'", word);
}

/* Explains a '?' or ':' that getopt_long() returned for `word`. */
static struct sonde_error *misuse(const struct option_table *table, const char *word,
				  struct arena *arena)
{
	const struct option_entry *entry = entry_by_code(table, optopt);

	if (!entry)
		return unknown_option(table, word, arena);
	if (entry->row->value)
		return error_new(ERROR_USAGE, "option '%s' needs a value: %s",
				 spelling(entry, optopt, arena), entry->row->value);
	return error_new(ERROR_USAGE, "option '%s' takes no value", spelling(entry, optopt, arena));
}

static struct sonde_error *entry_parse(const struct option_entry *entry, const char *text,
				       void *settings, struct arena *arena)
{
	const struct option_row *row = entry->row;
	void *field = (char *)settings + entry->group->offset + row->offset;

	return row->parse(&(struct option_argument){ row, text, field, arena });
}

struct sonde_error *options_parse(struct option_table *table, int argc, char **argv,
				  bool operand_starts_command, void *settings,
				  struct option_rest *rest, struct arena *arena,
				  const struct warnings *warnings)
{
	struct getopt_spec spec = getopt_spec_build(table, arena);

	/* Backwards, so that a command's own default wins over that of a row it shares. */
	for (size_t i = table->count; i--;)
		if (table->items[i].row->initial)
			TRY(entry_parse(&table->items[i], table->items[i].row->initial, settings,
					arena));

	/* An index of 0 makes getopt_long() start afresh, at argv[1]. */
	optind = 0;
	for (int at = 1; at < argc; at = optind) {
		int code = getopt_long(argc, argv, spec.letters, spec.names, NULL);
		struct option_entry *entry = entry_by_code(table, code);
		struct sonde_error *error;

		if (code == OPERAND)
			TRY(pasted_operand_check(optarg));
		if (code == -1 || (code == OPERAND && operand_starts_command)) {
			rest->command = argv + at + (code == -1);
			break;
		}
		if (code == OPERAND) {
			string_list_add(&rest->operands, optarg, arena);
			continue;
		}
		if (!entry)
			return misuse(table, argv[at], arena);
		if (entry->group == &help_group) {
			rest->help = true;
			break;
		}
		entry->given = true;
		/* getopt_long() itself takes an optional argument only from the same word. */
		if (entry->row->is_optional && !entry->row->is_joined && !optarg && optind < argc &&
		    argv[optind][0] != '-')
			optarg = argv[optind++];

		const char *text = entry->row->value ? optarg : NULL;

		pasted_value_warn(entry->row, text, warnings);
		error = entry_parse(entry, text, settings, arena);
		if (error)
			return error_prefix(error, "%s", spelling(entry, code, arena));
	}
	return NULL;
}
