/* `sonde syscalls`: shows system calls with their arguments decoded. */
#include "call_options.h"
#include "lists.h"
#include "run/call_source.h"
#include "run_options.h"
#include "tracing.h"

struct syscalls_settings {
	struct run_settings run;
	struct call_flags calls;
	bool everyone;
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
	};
	struct call_selection selection;
	struct run_spec spec;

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
	spec.layout.to_stderr = true;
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
			OUTPUT_GROUP(RUN),
			RUNNING_GROUP(RUN),
			{ GROUP_HIDDEN, letter_rows, 0 },
			{},
		},
	.settings_size = sizeof(struct syscalls_settings),
	.child = CHILD_AT_OPERAND,
	.run = syscalls_run,
};
