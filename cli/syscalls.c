/* `sonde syscalls`: shows system calls with their arguments decoded. */
#include "sources/syscalls/syscalls.h"
#include "bpf/config.h"
#include "call_options.h"
#include "lists.h"
#include "sources/probes/probes.h"
#include "stages/chain.h"
#include "tracing.h"

struct syscalls_settings {
	struct tracing_settings tracing;
	struct call_flags calls;
	bool everyone, no_inherit;
	struct string_list pids, tids;
	const char *uid, *cpus, *cgroup;
	bool paths, full_time;
	uint32_t string_size, max_stack;
	uint64_t max_events;
	enum call_graph call_graph;
};

static const struct option_row scope_rows[] = {
	{ 'a', "all-cpus", NULL, "everyone but sonde, as when nobody is named",
	  OPTION_FLAG(struct syscalls_settings, everyone) },
	{ 'p', "pid", "PID", "these processes, between commas, and the children that they start",
	  OPTION_STRINGS(struct syscalls_settings, pids) },
	{ 't', "tid", "TID", "these threads", OPTION_STRINGS(struct syscalls_settings, tids) },
	{ 'u', "uid", "USER", "only this user, by name or number",
	  OPTION_STRING(struct syscalls_settings, uid) },
	{ 'C', "cpu", "CPUS", "only on these CPUs, such as 0,2-3",
	  OPTION_STRING(struct syscalls_settings, cpus) },
	{ 'G', "cgroup", "CGROUP", "only this cgroup and those below it",
	  OPTION_STRING(struct syscalls_settings, cgroup) },
	{ 0, "no-inherit", NULL, "leave out children",
	  OPTION_FLAG(struct syscalls_settings, no_inherit) },
	{},
};

static const struct option_row line_rows[] = {
	{ 'y', "decode-fds", NULL, "name descriptors, and where relative paths start",
	  OPTION_FLAG(struct syscalls_settings, paths) },
	{ 0, "string-size", "N", "bytes of a buffer to show",
	  OPTION_INTEGER(struct syscalls_settings, string_size, 1, SYSCALL_STRING_SIZE_MAX),
	  .initial = "32" },
	{ 'T', "time", NULL, "full timestamps, rather than the time since the start",
	  OPTION_FLAG(struct syscalls_settings, full_time) },
	{ 0, "max-events", "N", "stop after this many",
	  OPTION_INTEGER(struct syscalls_settings, max_events, 1, INT64_MAX) },
	{ 0, "call-graph", "MODE", "add user stacks, walked by dwarf or the cheaper fp",
	  OPTION_CHOICE(struct syscalls_settings, call_graph, call_graphs) },
	{ 0, "max-stack", "N", "most frames in a stack; adds stacks too",
	  OPTION_INTEGER(struct syscalls_settings, max_stack, 1, STACK_DEPTH_MAX) },
	{},
};

static bool wants_stacks(const struct invocation *invocation)
{
	return option_given(invocation, "call-graph") || option_given(invocation, "max-stack");
}

static struct sonde_error *tracer_options_fill(const struct invocation *invocation,
					       struct tracer_options *options)
{
	const struct syscalls_settings *settings = invocation->settings;
	struct id_list pids, tids;

	TRY(ids_parse(invocation->arena, "-p", settings->pids, ID_TASK, &pids));
	TRY(ids_parse(invocation->arena, "-t", settings->tids, ID_TASK, &tids));
	*options = (struct tracer_options){
		.scope = { .pids = pids.items,
			   .pid_count = pids.count,
			   .tids = tids.items,
			   .tid_count = tids.count,
			   .no_inherit = settings->no_inherit || (tids.count && !pids.count),
			   .has_uid = settings->uid != NULL,
			   .cgroup = settings->cgroup,
			   .cpus = settings->cpus },
		.stacks = { .wanted = wants_stacks(invocation),
			    .frame_pointers = settings->call_graph == CALL_GRAPH_FP,
			    .max_depth = settings->max_stack },
	};
	return settings->uid ? user_id_parse(settings->uid, &options->scope.uid) : NULL;
}

static struct sonde_error *settings_check(const struct invocation *invocation)
{
	const struct syscalls_settings *settings = invocation->settings;
	enum output_format format = settings->tracing.output.format;
	bool has_ids = settings->pids.count || settings->tids.count;

	if (has_ids && (invocation->child || settings->everyone))
		return error_new(ERROR_USAGE, "-p and -t do not go with %s",
				 invocation->child ? "a command" : "-a");
	if (format == FORMAT_FOLDED && !wants_stacks(invocation))
		return error_new(ERROR_USAGE,
				 "--format folded needs stacks: add --call-graph dwarf");
	if (format == FORMAT_CTF && settings->calls.paths.count)
		return error_new(
			ERROR_USAGE,
			"-P cannot select for a recording; record with -y, and give -P to 'sonde report'");
	if (!call_flags_show_calls(&settings->calls) &&
	    (settings->max_events || wants_stacks(invocation)))
		return error_new(ERROR_USAGE, "%s is about single calls; use -S to see those too",
				 settings->max_events ? "--max-events" : "a stack");
	return NULL;
}

/* The kernel counts, unless the calls are selected further here. */
static bool kernel_summarises(const struct syscalls_settings *settings)
{
	return call_flags_summarise(&settings->calls) && !settings->calls.paths.count &&
	       !settings->max_events;
}

static struct syscall_options source_options(const struct invocation *invocation,
					     const struct syscall_set *set)
{
	const struct syscalls_settings *settings = invocation->settings;
	const struct call_flags *flags = &settings->calls;
	enum syscall_summary summary = call_flags_show_calls(flags) ? SUMMARY_TOO : SUMMARY_ONLY;

	return (struct syscall_options){
		.calls = flags->lists.count ? set : NULL,
		.only_failures = flags->only_failures,
		.min_duration = flags->min_duration,
		.summary = kernel_summarises(settings) ? summary : SUMMARY_NONE,
		.errno_summary = flags->errno_summary,
		.paths = settings->paths || flags->paths.count,
		.string_size = settings->string_size,
		.extras = (wants_stacks(invocation) ? EXTRA_USER_STACK : 0) |
			  origin_extras(settings->tracing.origin),
		.signals = true,
		.exits = true,
		.joined = settings->tracing.output.format != FORMAT_CTF,
	};
}

static struct sonde_error *stages_add(const struct syscalls_settings *settings,
				      const char *const *only_paths, struct sink **sink)
{
	const struct call_flags *flags = &settings->calls;
	bool records = settings->tracing.output.format == FORMAT_CTF;
	struct chain chain = {
		.calls = records ? CHAIN_CALLS_APART : CHAIN_CALLS_BLOCKED_TOO,
		.call_selection = { .only_paths = only_paths,
				    .hide_paths = only_paths && !settings->paths },
		.selection = { .max_events = settings->max_events },
		.summary = call_flags_summarise(flags) && !kernel_summarises(settings),
		.with_calls = flags->with_summary,
		.errno_summary = flags->errno_summary,
	};

	return chain_build(&chain, sink);
}

static struct sonde_error *syscalls_run(struct invocation *invocation)
{
	const struct syscalls_settings *settings = invocation->settings;
	struct output_options output = {
		.text = { TEXT_CALLS, .time = settings->full_time ? TIME_CLOCK : TIME_RELATIVE },
		.to_stderr = true,
		.has_tables = call_flags_summarise(&settings->calls),
	};
	CLEANUP(probes_free_pointer) struct probes *filter = NULL;
	AUTO_TRACING struct tracing tracing = {};
	struct call_selection selection;
	struct tracer_options options;
	struct syscall_set set;

	TRY(settings_check(invocation));
	TRY(output_check(&settings->tracing.output, &output));
	TRY(call_flags_select(&settings->calls, invocation->arena, &selection));
	TRY(call_flags_list(&settings->calls, invocation->arena, &set));
	TRY(tracer_options_fill(invocation, &options));
	TRY(tracing_begin(&tracing, invocation, &settings->tracing));

	struct syscall_options calls = source_options(invocation, &set);

	if (settings->calls.filter) {
		filter = probes_new(&(struct finder_options){ .warnings = invocation->warnings });
		TRY(probes_compile(filter, "sys:*",
				   &(struct probe_options){ .filter = settings->calls.filter },
				   NULL));
	}
	TRY(tracing_prepare(&tracing, &options));
	TRY(filter ? probes_attach(filter, tracing.tracer,
				   &(struct attach_options){ .calls = &calls })
		   : syscalls_add(tracing.tracer, &calls, NULL));
	TRY(tracing_open_output(&tracing, &output));
	TRY(stages_add(settings, selection.only_paths, &tracing.sink));
	return tracing_run(&tracing);
}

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
			{ "Whom to trace", scope_rows, 0 },
			{ "Which calls", call_rows, offsetof(struct syscalls_settings, calls) },
			{ "Lines", line_rows, 0 },
			TRACING_GROUPS(struct syscalls_settings, tracing),
			{},
		},
	.settings_size = sizeof(struct syscalls_settings),
	.child = CHILD_AT_OPERAND,
	.run = syscalls_run,
};
