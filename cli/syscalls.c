/* `sonde syscalls`: shows system calls with their arguments decoded. */
#include "call_options.h"
#include "lists.h"
#include "output/process_tree.h"
#include "run/call_source.h"
#include "run_options.h"
#include "strace_hints.h"
#include "tracing.h"

/* Of each word of a command line in the tree of processes. */
#define COMMAND_WORD_SIZE 512

struct syscalls_settings {
	struct run_settings run;
	struct call_flags calls;
	bool everyone, time_of_day, no_signals, no_exits, process_tree;
};

/* As in perf trace. -f is left out, since whoever types it means strace's, and then a command. */
static const struct option_row letter_rows[] = {
	OPTION_LETTER('t', "tid"),	OPTION_LETTER('u', "uid"),
	OPTION_LETTER('C', "cpu"),	OPTION_LETTER('G', "cgroup"),
	OPTION_LETTER(0, "msg-filter"), OPTION_LETTER(0, "name"),
	OPTION_LETTER(0, "aggregate"),	{},
};

static const struct option_row everyone_rows[] = {
	{ 'a', "all-cpus", NULL, "everyone but sonde, as when nobody is named",
	  OPTION_FLAG(struct syscalls_settings, everyone) },
	{},
};

static const struct option_row line_rows[] = {
	{ 0, "time-of-day", NULL, "show the time of day in microseconds",
	  OPTION_FLAG(struct syscalls_settings, time_of_day) },
	{ 0, "no-signals", NULL, "leave out signals",
	  OPTION_FLAG(struct syscalls_settings, no_signals) },
	{ 0, "no-exits", NULL, "leave out the ends of threads",
	  OPTION_FLAG(struct syscalls_settings, no_exits) },
	{ 0, "process-tree", NULL, "print only who ran what and for how long, at the end",
	  OPTION_FLAG(struct syscalls_settings, process_tree) },
	{},
};

static struct sink *tree_new(void *context, struct destination destination)
{
	(void)context;
	return process_tree_sink_new(destination);
}

/* The tree needs every fork, exec and exit, and nothing else. */
static struct sonde_error *tree_describe(const struct invocation *invocation,
					 struct call_source *calls, struct run_spec *spec)
{
	static const char *const others[] = {
		"event",      "expr",	 "filter",	 "failure",	  "duration",
		"path",	      "summary", "with-summary", "errno-summary", "no-exits",
		"max-events", "name",	 "msg-filter",	 "aggregate",	  "cpu",
	};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (option_given(invocation, others[i]))
			return error_new(ERROR_USAGE, "--process-tree does not go with --%s",
					 others[i]);
	if (spec->output.format != FORMAT_TEXT)
		return error_new(ERROR_USAGE, "--process-tree is shown only as text");
	calls->list = PROCESS_TREE_CALLS;
	spec->context.extras = PROCESS_TREE_EXTRAS;
	spec->context.string_size = spec->context.string_size ?: COMMAND_WORD_SIZE;
	spec->layout.sink_new = tree_new;
	return NULL;
}

static struct sonde_error *settings_check(const struct syscalls_settings *settings,
					  const struct run_spec *spec)
{
	uint64_t max_events = spec->stages.selection.max_events;

	if (settings->everyone && (spec->scope.pid_count || spec->scope.tid_count))
		return error_new(ERROR_USAGE, "-p and -t do not go with -a");
	if (run_spec_records(spec) && settings->calls.paths.count)
		return error_new(ERROR_USAGE,
				 "-P cannot select for a recording; give it to 'sonde report'");
	if (!call_flags_show_calls(&settings->calls) &&
	    (max_events || spec->context.user_stack || spec->context.kernel_stack))
		return error_new(ERROR_USAGE, "%s is about single calls; use -S to see those too",
				 max_events ? "--max-events" : "a stack");
	return NULL;
}

static struct sonde_error *syscalls_run(struct invocation *invocation)
{
	const struct syscalls_settings *settings = invocation->settings;
	const struct call_flags *flags = &settings->calls;
	struct call_source calls = {
		CALL_SOURCE,
		.list = list_join(invocation->arena, flags->lists),
		.filter = flags->filter,
		.only_failures = flags->only_failures,
		.min_duration = flags->min_duration,
		.no_signals = settings->no_signals,
		.no_exits = settings->no_exits,
	};
	struct call_selection selection;
	struct run_spec spec;

	TRY(strace_habits_check(invocation, &settings->run, flags));
	TRY(call_flags_select(flags, invocation->arena, &selection));
	TRY(call_flags_list(flags, invocation->arena, &calls.set));
	TRY(run_describe(invocation, &settings->run, &spec));
	spec.sources[0] = &calls.source;
	/* perf trace has no -U: saying how to walk a stack asks for one. */
	spec.context.user_stack |=
		!spec.context.kernel_stack &&
		(option_given(invocation, "call-graph") || option_given(invocation, "max-stack"));
	spec.stages.calls = CHAIN_CALLS_BLOCKED_TOO;
	spec.stages.call_selection.only_paths = selection.only_paths;
	spec.stages.summary = call_flags_summarise(flags);
	spec.stages.with_calls = flags->with_summary;
	spec.stages.errno_summary = flags->errno_summary;
	spec.layout.text.style = TEXT_CALLS;
	spec.layout.text.verbose = spec.context.verbose;
	spec.layout.to_stderr = true;
	if (settings->time_of_day)
		spec.layout.text.time = TIME_OF_DAY;
	if (settings->process_tree)
		TRY(tree_describe(invocation, &calls, &spec));
	TRY(settings_check(settings, &spec));
	return tracing_run(invocation, &spec);
}

#define RUN offsetof(struct syscalls_settings, run)

const struct command syscalls_command = {
	.name = "syscalls",
	.summary = "show system calls with their arguments decoded",
	.usage = "[[--] COMMAND...]",
	.description =
		"The classes for -e are %file, %desc, %net, %process, %memory, %signal and %ipc. Lines go to standard error.",
	.examples =
		(const struct example[]){
			{ "sonde syscalls --failure -e %file -- git status",
			  "Which files does a command look for in vain?" },
			{ "sonde syscalls -y --duration 1 -p 1234",
			  "Which calls of a process take a millisecond or more, and on which files?" },
			{ "sonde syscalls -e openat --filter 'flags & O_CREAT'",
			  "Who creates files?" },
			{ "sonde syscalls -s -- make",
			  "Where does a build spend its time in the kernel?" },
			{ "sonde syscalls --process-tree -- make",
			  "What does a build run, and for how long?" },
			{},
		},
	.groups =
		(const struct option_group[]){
			TARGET_GROUP(RUN),
			{ "Whom to trace", everyone_rows, 0 },
			{ "Which calls", call_rows, offsetof(struct syscalls_settings, calls) },
			VALUE_GROUP(RUN),
			STACK_GROUP(RUN),
			SELECTION_GROUP("Lines", RUN),
			COLUMN_GROUP("Lines", RUN),
			{ "Lines", line_rows, 0 },
			OUTPUT_GROUP(RUN),
			RUNNING_GROUP(RUN),
			{ GROUP_HIDDEN, letter_rows, 0 },
			{ GROUP_HIDDEN, strace_hint_rows, 0 },
			{},
		},
	.settings_size = sizeof(struct syscalls_settings),
	.child = CHILD_AT_OPERAND,
	.run = syscalls_run,
};
