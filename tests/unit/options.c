/* The command-line machinery, driven with commands made for the purpose. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <sys/mman.h>

#include "../../cli/command.h"
#include "base/clock.h"
#include "base/file.h"

struct shared {
	int tid;
	const char *output;
};

struct settings {
	bool time;
	short level;
	uint64_t size, duration;
	unsigned format;
	struct string_list includes;
	struct shared shared;
};

static const char *const formats[] = { "text", "json", NULL };

static const struct option_row own_rows[] = {
	{ 't', "time", NULL, "show the time", OPTION_FLAG(struct settings, time) },
	{ 'l', "level", "N", "depth", OPTION_INTEGER(struct settings, level, -5, 300),
	  .initial = "7" },
	{ 0, "size", "SIZE", "bytes", OPTION_SIZE(struct settings, size, 1, BIT(32)) },
	{ 0, "duration", "MS", "how long", OPTION_DURATION(struct settings, duration, NS_PER_MS) },
	{ 0, "format", "FORMAT", "layout", OPTION_CHOICE(struct settings, format, formats) },
	{ 'I', NULL, "HEADER", "more types", OPTION_STRINGS(struct settings, includes) },
	{},
};

static const struct option_row shared_rows[] = {
	{ 't', "tid", "TID", "one thread", OPTION_INTEGER(struct shared, tid, 1, INT64_MAX) },
	{ 'o', "output", "FILE", "where to", OPTION_STRING(struct shared, output) },
	{},
};

static const struct option_group groups[] = {
	{ "Options", own_rows, 0 },
	{ "Shared", shared_rows, offsetof(struct settings, shared) },
	{},
};

static struct sonde_error *echo_run(struct invocation *invocation)
{
	const struct settings *got = invocation->settings;

	printf("time=%d level=%d%s size=%lu ns=%lu format=%u tid=%d output=%s", got->time,
	       got->level, option_given(invocation, "level") ? "!" : "", got->size, got->duration,
	       got->format, got->shared.tid, got->shared.output ?: "");
	vector_for_each(include, &got->includes)
		printf(" I:%s", *include);
	vector_for_each(operand, &invocation->operands)
		printf(" <%s>", *operand);
	for (char **word = invocation->child; word && *word; word++)
		printf(" [%s]", *word);
	invocation->status = 42;
	return NULL;
}

static struct sonde_error *fail_run(struct invocation *invocation)
{
	return error_at((struct span){ invocation->operands.items[0], 1, 2 }, "wrong");
}

#define ECHO .summary = "echo", .groups = groups, .settings_size = sizeof(struct settings)

static const struct command echo = {
	"echo",
	ECHO,
	.max_operands = 2,
	.child = CHILD_AFTER_DASHES,
	.run = echo_run,
	.examples = (const struct example[]){ { "sonde echo -t", "With times" }, {} },
};
static const struct command wrap = { "wrap", ECHO, .child = CHILD_AT_OPERAND, .run = echo_run };
static const struct command failing = {
	"fail", "fail", "TEXT", .min_operands = 1, .max_operands = 1, .run = fail_run,
};
static const struct command nest = {
	"nest",
	"nest",
	.subcommands = (const struct command *const[]){ &failing, NULL },
};
static const struct command root = {
	"sonde",
	"root",
	.subcommands = (const struct command *const[]){ &echo, &wrap, &nest, NULL },
};

/* Runs the words of `line`, and checks the status and that the output has `expected` in it. */
static void check(const char *line, int status, const char *expected)
{
	AUTO_FREE char *words = memory_strdup(line);
	AUTO_BUFFER struct buffer output = {};
	AUTO_CLOSE int capture = memfd_create("output", 0);
	AUTO_CLOSE int out = dup(STDOUT_FILENO);
	AUTO_CLOSE int err = dup(STDERR_FILENO);
	char *argv[32] = { "sonde" };
	int argc = 1, got;

	for (char *word = strtok(words, " "); word; word = strtok(NULL, " "))
		argv[argc++] = word;
	fflush(stdout);
	dup2(capture, STDOUT_FILENO);
	dup2(capture, STDERR_FILENO);
	got = command_main(&root, argc, argv);
	dup2(out, STDOUT_FILENO);
	dup2(err, STDERR_FILENO);

	lseek(capture, 0, SEEK_SET);
	assert_null(fd_read_all(capture, "output", BIT(20), &output));
	if (got != status || !strstr(buffer_string(&output), expected))
		fail_msg("'%s' gave %d and:\n%s", line, got, buffer_string(&output));
}

static void values_reach_their_fields(void **state)
{
	(void)state;
	check("echo", 42, "time=0 level=7 size=0 ns=0 format=0 tid=0 output=");
	check("echo -tl-5 --size=1.5k --duration 0.3 --format JSON --tid 0x10 -o -", 42,
	      "time=1 level=-5! size=1536 ns=300000 format=1 tid=16 output=-");
	check("echo --size 4GiB --duration 2m -l 010", 42, "10! size=4294967296 ns=120000000000");
	check("echo -Ia -Ib -Ic -Id -Ie", 42, " I:a I:b I:c I:d I:e");
}

static void operands_and_the_child_are_split_off(void **state)
{
	(void)state;
	check("echo a -o x b -- ls -l -- c", 42, "output=x <a> <b> [ls] [-l] [--] [c]");
	check("echo -o -- a", 42, "output=-- <a>");
	check("wrap -o x ls -o y", 42, "output=x [ls] [-o] [y]");
	check("wrap -- ls", 42, "output= [ls]");
	check("nest fail -- -abc", 1, "sonde: wrong\n  -abc\n   ^~\n");
}

static void misuse_exits_2_and_says_what_was_meant(void **state)
{
	static const char *const cases[][2] = {
		{ "", "Commands:" },
		{ "ecko", "unknown command 'ecko'; did you mean 'echo'?" },
		{ "nest fial", "did you mean 'fail'?\nTry 'sonde nest --help'." },
		{ "-t echo", "expected a command before the option '-t'" },
		{ "echo --fromat=json", "unknown option '--fromat'; did you mean '--format'?" },
		{ "echo -format json", "in '-format'; did you mean '--format'?" },
		{ "echo -q", "unknown option '-q'" },
		{ "echo --ti", "could be --time or --tid" },
		{ "echo --time=1", "'--time' takes no value" },
		{ "echo -to", "'-o' needs a value: FILE" },
		{ "echo -l 301", "-l: 301 is too large; the most is 300" },
		{ "echo -l 1x", "'1x' is not a whole number" },
		{ "echo --tid 99999999999999999999", "too large" },
		{ "echo --size 0", "too small" },
		{ "echo --size 3q", "not a size" },
		{ "echo --duration -1", "not a time" },
		{ "echo --duration nan", "not a time" },
		{ "echo --duration 1e30", "too long" },
		{ "echo --format jsno", "not one of text, json; did you mean 'json'?" },
		{ "echo a b c", "unexpected argument 'c'" },
		{ "echo --", "expected a command to run" },
		{ "nest fail", "expected TEXT" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check(cases[i][0], 2, cases[i][1]);
}

static void help_comes_from_the_tables(void **state)
{
	(void)state;
	check("--version", 0, "sonde " SONDE_VERSION "\n");
	check("echo -h", 0, "Examples:\n  # With times\n  sonde echo -t\n\nUsage: sonde echo");
	check("help echo", 0, "  -l, --level N               depth (default: 7)\n");
	check("echo --help", 0, "Shared:\n      --tid TID ");
	check("nest fail --help", 0, "Usage: sonde nest fail [OPTION...] TEXT\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_reach_their_fields),
		cmocka_unit_test(operands_and_the_child_are_split_off),
		cmocka_unit_test(misuse_exits_2_and_says_what_was_meant),
		cmocka_unit_test(help_comes_from_the_tables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
