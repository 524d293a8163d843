/* strace's options, under its letters and its long names. */
#include "base/text.h"
#include "bpf/config.h"
#include "strace.h"

static const char *const precisions[] = { "s", "ms", "us", "ns", NULL };
static const char *const clocks[] = { "none", "time", "unix", NULL };
static const char *const hex_manners[] = { "none", "non-ascii", "all", "non-ascii-chars", NULL };

/* In the order of enum strace_column, and with dashes for underscores. */
static const char *const column_names[] = {
	"time-percent",
	"total-time time time-total",
	"min-time shortest time-min",
	"max-time longest time-max",
	"avg-time time-avg",
	"calls count",
	"errors error",
	"name syscall syscall-name",
	"nothing none",
};

static struct sonde_error *count_parse(const struct option_argument *argument)
{
	uint8_t *count = argument->field;

	*count += *count < UINT8_MAX;
	return NULL;
}

static struct sonde_error *expression_parse(const struct option_argument *argument)
{
	return strace_expression_parse(argument->field, argument->text, argument->arena);
}

/* --trace=SET is -e trace=SET. An option that may lack its set has the default in `choices`. */
static struct sonde_error *qualifier_parse(const struct option_argument *argument)
{
	const char *set = argument->text ?: *argument->row->choices;

	return strace_expression_parse(
		argument->field, arena_printf(argument->arena, "%s=%s", argument->row->name, set),
		argument->arena);
}

static struct sonde_error *refused_parse(const struct option_argument *argument)
{
	return strace_refusal(argument->row->name);
}

static struct sonde_error *nothing_parse(const struct option_argument *argument)
{
	(void)argument;
	return NULL;
}

static struct sonde_error *colour_parse(const struct option_argument *argument)
{
	if (argument->text && (!strcmp(argument->text, "never") || !strcmp(argument->text, "auto")))
		return NULL;
	return error_new(ERROR_USAGE, "'color' is not supported: the log has no colour");
}

static struct sonde_error *outcome_parse(const struct option_argument *argument)
{
	((struct strace_settings *)argument->field)->log.statuses =
		BIT(argument->row->letter == 'z' ? STRACE_SUCCESSFUL : STRACE_FAILED);
	return NULL;
}

static struct sonde_error *choice_find(const char *text, const char *const *choices, uint8_t *index)
{
	const struct option_row row = { .size = sizeof(*index), .choices = choices };

	return option_parse_choice(&(struct option_argument){ &row, text, .field = index });
}

static struct sonde_error *decimals_parse(const char *text, uint8_t *decimals)
{
	TRY(choice_find(text, precisions, decimals));
	*decimals *= 3;
	return NULL;
}

static struct sonde_error *time_parse(const struct option_argument *argument)
{
	struct strace_time *time = argument->field;

	time->is_shown = true;
	return decimals_parse(argument->text ?: "us", &time->decimals);
}

/* Each item is a format or a precision, and may say which: "format:unix,precision:ms". */
static struct sonde_error *clock_parse(const struct option_argument *argument)
{
	struct strace_options *log = &((struct strace_settings *)argument->field)->log;
	uint8_t clock = STRACE_CLOCK_DAY;

	for (const char **item = list_split(argument->arena, argument->text); *item; item++) {
		const char *colon = strchr(*item, ':'), *word = colon ? colon + 1 : *item;

		TRY(starts_with(*item, "precision:") || (!colon && strlen(word) <= 2)
			    ? decimals_parse(word, &log->clock_decimals)
			    : choice_find(word, clocks, &clock));
	}
	log->clock = clock;
	return NULL;
}

static struct sonde_error *hex_parse(const struct option_argument *argument)
{
	return choice_find(argument->text ?: "all", hex_manners, argument->field);
}

static struct sonde_error *column_find(const char *text, size_t count, struct arena *arena,
				       enum strace_column *column)
{
	char *typed = arena_strdup(arena, text);

	for (char *at = typed; (at = strchr(at, '_'));)
		*at = '-';
	for (*column = 0; *column < count; ++*column)
		for (const char **name = list_split(arena, column_names[*column]); *name; name++)
			if (!strcmp(*name, typed))
				return NULL;
	return error_new(ERROR_USAGE,
			 "'%s' is not one of time-percent, total-time, min-time, max-time, "
			 "avg-time, calls, errors, name",
			 text);
}

static struct sonde_error *order_parse(const struct option_argument *argument)
{
	return column_find(argument->text, STRACE_COLUMNS + 1, argument->arena, argument->field);
}

static struct sonde_error *columns_parse(const struct option_argument *argument)
{
	struct strace_options *log = &((struct strace_settings *)argument->field)->log;
	uint64_t seen = 0;

	log->column_count = 0;
	for (const char **item = list_split(argument->arena, argument->text); *item; item++) {
		enum strace_column column;

		TRY(column_find(*item, STRACE_COLUMNS, argument->arena, &column));
		if (seen & BIT(column))
			return error_new(ERROR_USAGE, "the column '%s' is given twice", *item);
		seen |= BIT(column);
		log->columns[log->column_count++] = column;
	}
	if (!(seen & BIT(STRACE_NAME)))
		log->columns[log->column_count++] = STRACE_NAME;
	return NULL;
}

/* clang-format off */
#define COUNTED(field) .parse = count_parse, OPTION_FIELD(struct strace_settings, field)
#define FLAG(field) OPTION_FLAG(struct strace_settings, field)
#define TIME(field) .parse = time_parse, OPTION_FIELD(struct strace_settings, field)
#define MAY_FOLLOW .is_optional = true, .is_joined = true
#define QUALIFIER(name, ...) { 0, name, "SET", NULL, OPTION_CALLBACK(qualifier_parse), __VA_ARGS__ }
#define OR_ELSE(set) MAY_FOLLOW, .choices = (const char *const[]){ set, NULL }
#define REFUSED(letter, name) { letter, name, "VALUE", NULL, OPTION_CALLBACK(refused_parse), MAY_FOLLOW }
/* clang-format on */

static const struct option_row whom_rows[] = {
	{ 'p', "attach", "PID", "trace this running thread; with -f, its process and descendants",
	  OPTION_STRINGS(struct strace_settings, run.pids) },
	{ 'f', "follow-forks", NULL, "trace threads and children too; -ff gives each its own file",
	  COUNTED(follow) },
	{ 'u', "user", "USER", "run the command as this user",
	  OPTION_STRING(struct strace_settings, run.user) },
	{ 'E', "env", "VAR[=VALUE]", "set or remove a variable of the command",
	  OPTION_STRINGS(struct strace_settings, environment) },
	{ 0, "syscall-limit", "N", "stop tracing after so many calls",
	  OPTION_INTEGER(struct strace_settings, log.call_limit, 1, INT64_MAX) },
	{},
};

static const struct option_row which_rows[] = {
	{ 'e', NULL, "CALLS",
	  "these calls; or trace=, signal=, status=, read=, write=, raw= or abbrev=, and a set",
	  OPTION_CALLBACK(expression_parse) },
	{ 'P', "trace-path", "PATH", "only calls that touch this file",
	  OPTION_STRINGS(struct strace_settings, paths) },
	{ 'z', "successful-only", NULL, "only calls that succeed", OPTION_CALLBACK(outcome_parse) },
	{ 'Z', "failed-only", NULL, "only calls that fail", OPTION_CALLBACK(outcome_parse) },
	{ 'q', NULL, NULL, "say nothing of attaching; -qq nor of exits", COUNTED(quiet) },
	QUALIFIER("trace", .initial = "all"),
	QUALIFIER("signal", .initial = "all"),
	QUALIFIER("status", .initial = "all"),
	QUALIFIER("read"),
	QUALIFIER("write"),
	QUALIFIER("raw"),
	QUALIFIER("abbrev"),
	QUALIFIER("verbose"),
	QUALIFIER("quiet", OR_ELSE("attach,personality")),
	QUALIFIER("silent", OR_ELSE("attach,personality")),
	QUALIFIER("silence", OR_ELSE("attach,personality")),
	{},
};

static const struct option_row line_rows[] = {
	{ 'o', "output", "FILE", "write to this file, or with '|COMMAND' to a command",
	  OPTION_STRING(struct strace_settings, output) },
	{ 'A', "output-append-mode", NULL, "append to the file", FLAG(log.appends) },
	{ 0, "output-separately", NULL, NULL, FLAG(separates) },
	{ 't', NULL, NULL, "show the time of day; -tt with microseconds, -ttt as Unix time",
	  COUNTED(clock) },
	{ 0, "absolute-timestamps", "FORMAT", NULL, OPTION_CALLBACK(clock_parse), MAY_FOLLOW },
	{ 0, "timestamps", "FORMAT", NULL, OPTION_CALLBACK(clock_parse), MAY_FOLLOW },
	{ 'r', NULL, NULL, "show the time since the line before", TIME(log.gaps) },
	{ 0, "relative-timestamps", "PRECISION", NULL, TIME(log.gaps), MAY_FOLLOW },
	{ 'T', NULL, NULL, "show how long each call took", TIME(log.durations) },
	{ 0, "syscall-times", "PRECISION", NULL, TIME(log.durations), MAY_FOLLOW },
	{ 's', "string-limit", "N", "most bytes of a buffer, and elements of an array",
	  OPTION_INTEGER(struct strace_settings, log.string_size, 0, INT32_MAX), .initial = "32" },
	{ 'x', NULL, NULL, "show strings that are not text in hex; -xx all strings", COUNTED(hex) },
	{ 0, "strings-in-hex", "WHICH", NULL, .parse = hex_parse,
	  OPTION_FIELD(struct strace_settings, hex), MAY_FOLLOW },
	{ 'y', NULL, NULL, "name descriptors; -yy the ends of sockets and devices too",
	  COUNTED(descriptors) },
	QUALIFIER("decode-fds", OR_ELSE("path")),
	{ 'v', "no-abbrev", NULL, "show environments, and every member of a struct",
	  FLAG(is_verbose) },
	{ 'k', NULL, NULL, "show the user stack of each call", FLAG(log.shows_stacks) },
	{ 0, "stack-trace", "KIND", NULL, FLAG(log.shows_stacks), MAY_FOLLOW },
	{ 0, "stack-traces", "KIND", NULL, FLAG(log.shows_stacks), MAY_FOLLOW },
	{ 0, "stack-trace-frame-limit", "N", NULL,
	  OPTION_INTEGER(struct strace_settings, run.max_stack, 1, UNWOUND_DEPTH_MAX),
	  .initial = "256" },
	{ 'i', "instruction-pointer", NULL, "show where each call was made",
	  FLAG(log.shows_pointers) },
	{ 'n', "syscall-number", NULL, "show the number of each call", FLAG(log.shows_numbers) },
	{ 'a', "columns", "N", "the column of results",
	  OPTION_INTEGER(struct strace_settings, log.result_column, 0, 4096), .initial = "40" },
	{ 0, "always-show-pid", NULL, NULL, FLAG(log.always_shows_pid) },
	{},
};

static const struct option_row summary_rows[] = {
	{ 'c', "summary-only", NULL, "print only a table of calls, errors and times",
	  FLAG(summary_only) },
	{ 'C', "summary", NULL, "print the lines, then the table", FLAG(with_summary) },
	{ 'w', "summary-wall-clock", NULL, "the times are wall-clock, as they are without it",
	  FLAG(wall_clock) },
	{ 'S', "summary-sort-by", "COLUMN", "time, calls, errors, name, min-time and so on",
	  .parse = order_parse, OPTION_FIELD(struct strace_settings, log.order),
	  .initial = "time" },
	{ 'U', "summary-columns", "LIST", "the columns of the table",
	  OPTION_CALLBACK(columns_parse),
	  .initial = "time-percent,total-time,avg-time,calls,errors,name" },
	{},
};

static const struct option_row other_rows[] = {
	{ 'F', NULL, NULL, NULL, COUNTED(follow) },
	{ 'V', "version", NULL, NULL, FLAG(wants_version) },
	/* It only makes strace faster. */
	{ 0, "seccomp-bpf", NULL, NULL, OPTION_CALLBACK(nothing_parse) },
	{ 0, "color", "WHEN", NULL, OPTION_CALLBACK(colour_parse), MAY_FOLLOW },
	REFUSED(0, "inject"),
	REFUSED(0, "fault"),
	REFUSED(0, "kvm"),
	REFUSED(0, "namespace"),
	REFUSED(0, "secontext"),
	REFUSED(0, "trace-fds"),
	REFUSED('Y', "decode-pids"),
	REFUSED('b', "detach-on"),
	REFUSED('D', "daemonize"),
	REFUSED('I', "interruptible"),
	REFUSED(0, "kill-on-exit"),
	REFUSED(0, "argv0"),
	REFUSED('X', "const-print-style"),
	REFUSED('N', "arg-names"),
	REFUSED('O', "summary-syscall-overhead"),
	REFUSED('d', "debug"),
	REFUSED(0, "tips"),
	{},
};

const struct option_group strace_groups[] = {
	{ "Whom to trace", whom_rows, 0 },
	{ "Whom to trace", target_rows, offsetof(struct strace_settings, run) },
	{ "Which lines", which_rows, 0 },
	{ "Lines", line_rows, 0 },
	{ "Summary", summary_rows, 0 },
	RUNNING_GROUP(offsetof(struct strace_settings, run)),
	{ GROUP_HIDDEN, other_rows, 0 },
	{},
};
