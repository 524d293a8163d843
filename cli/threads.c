/* `sonde threads`: shows what every thread is doing now, and whom it waits for. */
#include "base/clock.h"
#include "compiler/check/probe.h"
#include "run/thread_source.h"
#include "run_options.h"
#include "tracing.h"

static const struct option_row moment_rows[] = {
	{ 0, "for", "TIME", "let this much time pass before the look; a command runs on",
	  .parse = option_parse_duration, OPTION_FIELD(struct run_settings, duration),
	  .unit = NS_PER_S },
	{ 0, "user", "USER", "run the command as this user",
	  OPTION_STRING(struct run_settings, user) },
	{},
};

static const struct option_row report_rows[] = {
	{ 0, "string-size", "N", "most bytes shown of a call's buffer",
	  OPTION_INTEGER(struct run_settings, context.string_size, 1, STRING_SIZE_MAX),
	  .initial = "32" },
	{},
};

static struct sonde_error *threads_run(struct invocation *invocation)
{
	struct run_source threads = { THREAD_SOURCE };
	struct run_spec spec;

	TRY(run_describe(invocation, invocation->settings, &spec));
	thread_source_describe(&threads, &spec);
	return tracing_run(invocation, &spec);
}

const struct command threads_command = {
	.name = "threads",
	.summary = "show what every thread is doing now, and whom it waits for",
	.usage = "[-- COMMAND...]",
	.description =
		"No thread is stopped or woken. Deadlocks come first, and threads that have the same stack are shown together.",
	.examples =
		(const struct example[]){
			{ "sonde threads -p 1234", "Why does a process hang?" },
			{ "sonde threads --unit postgresql", "What is a service waiting for?" },
			{ "sonde threads --for 30s -- make check",
			  "Where is a command stuck, if it still runs after half a minute?" },
			{},
		},
	.groups =
		(const struct option_group[]){
			TARGET_GROUP(0),
			{ "When to look", moment_rows, 0 },
			UNWINDING_GROUP(0),
			PLAIN_OUTPUT_GROUP(0),
			{ "Output", report_rows, 0 },
			{},
		},
	.settings_size = sizeof(struct run_settings),
	.child = CHILD_AFTER_DASHES,
	.run = threads_run,
};
