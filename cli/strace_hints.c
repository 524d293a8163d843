/* How `sonde syscalls` spells what strace's flags ask for. */
#include "strace_hints.h"

#include <string.h>

#define ALTERNATIVE "; or use 'sonde strace', which takes strace's flags"
#define STRING_SIZE "-s is the summary here, and strace's -s N is --string-size N"

static const struct {
	const char *letters, *hint;
} hints[] = {
	{ "fF", "threads and children are followed anyway, and --no-inherit leaves children out" },
	{ "c", "the summary is -s here" },
	{ "w", "the summary, -s, is of wall-clock time anyway" },
	{ "Z", "failed calls are --failure here" },
	{ "z", "successful calls are --filter 'retval >= 0' here" },
	{ "k", "stacks are -U here" },
	{ "i", "where a call was made is -U --max-stack 1 --address here" },
	{ "q", "--no-signals and --no-exits hide those lines here" },
	{ "r", "each line has its time anyway, and --time-of-day shows the clock" },
	{ "E", "run the command through env VAR=VALUE" },
	{ "A", "append with the shell's 2>>FILE" },
	{ "v", "environments and whole structs are --no-abbrev here" },
	{ "nx", "that has no counterpart here" },
	{ "123456789", STRING_SIZE },
};

static struct sonde_error *hint_parse(const struct option_argument *argument)
{
	size_t i = 0;

	while (!strchr(hints[i].letters, argument->row->letter))
		i++;
	return error_new(ERROR_USAGE, "%s" ALTERNATIVE, hints[i].hint);
}

/* clang-format off */
#define HINT(letter) { letter, OPTION_CALLBACK(hint_parse) }

const struct option_row strace_hint_rows[] = {
	HINT('f'), HINT('F'), HINT('c'), HINT('w'), HINT('Z'), HINT('z'), HINT('k'), HINT('i'),
	HINT('q'), HINT('r'), HINT('E'), HINT('A'), HINT('v'), HINT('n'), HINT('x'), HINT('1'),
	HINT('2'), HINT('3'), HINT('4'), HINT('5'), HINT('6'), HINT('7'), HINT('8'), HINT('9'), {},
};
/* clang-format on */

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

static bool starts_with_digit(const char *text)
{
	return strspn(text + strspn(text, " \t,"), "0123456789") > 0;
}

struct sonde_error *strace_habits_check(const struct invocation *invocation,
					const struct run_settings *run,
					const struct call_flags *calls)
{
	vector_for_each(tid, &run->tids)
		if (!starts_with_digit(*tid))
			return error_new(
				ERROR_USAGE,
				"-t takes the ids of threads here, not '%s', and strace's -t "
				"and -tt are --time-of-day" ALTERNATIVE,
				*tid);
	if (run->cpus && !starts_with_digit(run->cpus))
		return error_new(ERROR_USAGE,
				 "-C takes CPUs here, not '%s', and strace's -C is -S" ALTERNATIVE,
				 run->cpus);
	if (calls->summary_only && invocation->child && is_number(*invocation->child))
		return error_new(ERROR_USAGE, STRING_SIZE ALTERNATIVE);
	vector_for_each(list, &calls->lists) {
		if (strchr(*list, '=') && !strstr(*list, "trace="))
			return error_new(
				ERROR_USAGE,
				"-e takes only calls here; see --failure, --no-signals and "
				"--string-size" ALTERNATIVE);
		if (strchr(*list, '/'))
			return error_new(ERROR_USAGE,
					 "-e takes globs here, such as 'open*'" ALTERNATIVE);
	}
	return NULL;
}
