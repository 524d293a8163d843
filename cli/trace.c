/* `sonde trace` and `sonde record`: run probes, and print or record their events. */
#include "base/clock.h"
#include "compiler/parse/probe_file.h"
#include "compiler/parse/target.h"
#include "flight_options.h"
#include "lists.h"
#include "profile.h"
#include "run/probe_list.h"
#include "run_options.h"
#include "tracing.h"

/* Fewer places than this attach too quickly for a count to be read. */
#define PROGRESS_MIN 32

struct trace_settings {
	struct run_settings run;
	struct string_list files, headers;
	const char *vmlinux;
	bool inlined, binary_compare;
	uint32_t max_probes;
	struct table_settings table;
	bool verbose, only_list;
	struct profiler_options sampling; /* of `record` alone */
	struct flight_settings flight;	  /* the same */
};

/* What `sonde record` records when it is given no probe. */
static const char *const default_probes[] = {
	"sys:*",
	"t:sched:sched_switch",
	"t:sched:sched_waking",
	"t:sched:sched_wakeup",
	"t:sched:sched_wakeup_new",
	"t:sched:sched_migrate_task",
	"t:sched:sched_process_fork",
	"t:sched:sched_process_exec",
	"t:sched:sched_process_exit",
	NULL,
};

/* As in bcc's trace. */
static const struct option_row letter_rows[] = {
	OPTION_LETTER('L', "tid"),
	OPTION_LETTER('c', "cgroup"),
	OPTION_LETTER('S', "include-self"),
	OPTION_LETTER('s', "sym_file_list"),
	OPTION_LETTER('Z', "string-size"),
	OPTION_LETTER('b', "buffer-pages"),
	{},
};

static const struct option_row probe_rows[] = {
	{ 'F', "file", "FILE", "read probes from a file; - is standard input",
	  OPTION_STRINGS(struct trace_settings, files) },
	{ 'B', "bin_cmp", NULL, "STRCMP's literal is a list of bytes",
	  OPTION_FLAG(struct trace_settings, binary_compare) },
	{ 0, "bin-cmp", NULL, NULL, OPTION_FLAG(struct trace_settings, binary_compare) },
	{ 'I', "include", "HEADER", "use a header's types and macros",
	  OPTION_STRINGS(struct trace_settings, headers) },
	{ 0, "inlined", NULL, "find inlined copies in separate debug files too",
	  OPTION_FLAG(struct trace_settings, inlined) },
	{ 0, "vmlinux", "FILE", "the kernel's debug data, for its lines and locals",
	  OPTION_STRING(struct trace_settings, vmlinux) },
	{ 0, "max-probes", "N", "how many functions a glob may attach one by one",
	  OPTION_INTEGER(struct trace_settings, max_probes, 1, SITES_MAX), .initial = "256" },
	{ 'v', "verbose", NULL, "print the generated programs",
	  OPTION_FLAG(struct trace_settings, verbose) },
	{ 0, "ebpf", NULL, "print them, and exit without attaching",
	  OPTION_FLAG(struct trace_settings, only_list) },
	{},
};

static const struct option_row folder_rows[] = {
	{ 'o', "output", "DIR", "the folder to record into",
	  OPTION_STRING(struct trace_settings, run.output.path) },
	{},
};

static const char *const profile_modes[] = {
	[PROFILE_CPU] = "cpu", [PROFILE_OFF_CPU] = "off-cpu", [PROFILE_WALL] = "wall", NULL
};

static const struct option_row profile_rows[] = {
	{ 0, "profile", "TIME", "record the samples of 'sonde profile', and only the probes named",
	  OPTION_CHOICE(struct trace_settings, sampling.mode, profile_modes) },
	{},
};

static void progress_show(void *context, size_t done, size_t all)
{
	(void)context;
	if (all >= PROGRESS_MIN && isatty(STDERR_FILENO))
		fprintf(stderr, done < all ? "\rsonde: attached %zu of %zu" : "\r\033[K", done,
			all);
}

static struct sonde_error *operands_check(const struct string_list *texts)
{
	for (size_t i = 1; i < texts->count; i++) {
		if (is_probe_fragment(texts->items[i]))
			return error_new(
				ERROR_USAGE,
				"'%s' is only a piece of a probe; the shell splits a probe at its spaces unless the whole of it is in single quotes",
				texts->items[i]);
	}
	return NULL;
}

/* Makes the run a flight recorder, if --snapshot-on asks for that. `probes` are its own. */
static struct sonde_error *trigger_add(struct invocation *invocation,
				       const struct probe_list *probes, struct run_spec *spec)
{
	struct flight_settings *flight = &((struct trace_settings *)invocation->settings)->flight;
	struct probe_list *trigger = arena_copy(invocation->arena, probes, sizeof(*probes));
	const char **texts = arena_array(invocation->arena, const char *, 2);
	struct run_source **free_slot = spec->sources;
	struct target target;

	for (const struct option_row *row = flight_rows; !flight->trigger && row->name; row++)
		if (option_given(invocation, row->name))
			return error_new(ERROR_USAGE, "--%s goes with --snapshot-on", row->name);
	if (!flight->trigger)
		return NULL;
	TRY(target_parse(invocation->arena, flight->trigger, &target));
	texts[0] = flight->trigger;
	trigger->texts = texts;
	trigger->files = NULL;
	trigger->label = FLIGHT_TRIGGER;
	trigger->attach.expects_silence = true;
	while (*free_slot)
		free_slot++;
	*free_slot = &trigger->source;
	flight->options.at_exit = target.kind == TARGET_RETURN;
	flight->options.warnings = invocation->warnings;
	spec->layout.flight = &flight->options;
	return NULL;
}

/* `defaults` stand in if the user names no probe, and may be NULL. */
static struct sonde_error *probes_run(struct invocation *invocation, const char *const *defaults)
{
	const struct trace_settings *settings = invocation->settings;
	struct arena *arena = invocation->arena;
	bool has_probes = invocation->operands.count || settings->files.count;
	struct probe_list probes = {
		PROBE_LIST,
		.texts = has_probes ? list_finish(arena, invocation->operands, "") : defaults,
		.files = list_finish(arena, settings->files, ""),
		.binary_compare = settings->binary_compare,
		.finder = { .vmlinux = settings->vmlinux,
			    .headers = list_finish(arena, settings->headers, ""),
			    .inlined = settings->inlined },
		.attach = { .interval = settings->table.interval,
			    .top = settings->table.top,
			    .max_probes = settings->max_probes,
			    .expects_silence = !has_probes,
			    .progress = progress_show },
	};
	struct profile_source profile = { PROFILE_SOURCE, .options = settings->sampling };
	bool has_profile = option_given(invocation, "profile");
	struct run_spec spec;
	size_t count = 0;

	if (!has_profile && (option_given(invocation, "hz") || option_given(invocation, "wakers")))
		return error_new(ERROR_USAGE, "--hz and --wakers go with --profile");
	if (!probes.texts)
		return error_new(ERROR_USAGE, "name a probe, such as 'c:open \"%%s\", arg1'");
	TRY(operands_check(&invocation->operands));
	if (settings->verbose || settings->only_list)
		probes.listing = settings->only_list ? STDOUT_FILENO : STDERR_FILENO;
	TRY(run_describe(invocation, &settings->run, &spec));
	TRY(overhead_describe(invocation, &spec));
	if (has_probes || !has_profile)
		spec.sources[count++] = &probes.source;
	if (has_profile)
		spec.sources[count] = &profile.source;
	TRY(trigger_add(invocation, &probes, &spec));
	spec.stacks.vmlinux = settings->vmlinux;
	spec.is_dry = settings->only_list;
	return tracing_run(invocation, &spec);
}

static struct sonde_error *trace_run(struct invocation *invocation)
{
	return probes_run(invocation, NULL);
}

static struct sonde_error *record_run(struct invocation *invocation)
{
	struct trace_settings *settings = invocation->settings;

	if (!option_given(invocation, "format"))
		settings->run.output.format = FORMAT_CTF;
	return probes_run(invocation, default_probes);
}

#define RUN offsetof(struct trace_settings, run)

static const struct option_group trace_groups[] = {
	TARGET_GROUP(RUN),
	{ "Probes", probe_rows, 0 },
	VALUE_GROUP(RUN),
	STACK_GROUP(RUN),
	SELECTION_GROUP("Lines", RUN),
	COLUMN_GROUP("Lines", RUN),
	{ "Lines", table_rows, offsetof(struct trace_settings, table) },
	OUTPUT_GROUP(RUN),
	RUNNING_GROUP(RUN),
	OVERHEAD_GROUP(RUN),
	{ GROUP_HIDDEN, letter_rows, 0 },
	{},
};

/* Columns and aggregates mean nothing in a recording, but --format can make `record` print. */
static const struct option_group record_groups[] = {
	TARGET_GROUP(RUN),
	{ "Probes", probe_rows, 0 },
	VALUE_GROUP(RUN),
	STACK_GROUP(RUN),
	{ "Profile", profile_rows, 0 },
	{ "Profile", sampling_rows, offsetof(struct trace_settings, sampling) },
	{ "Snapshots", flight_rows, offsetof(struct trace_settings, flight) },
	SELECTION_GROUP("Which events", RUN),
	COLUMN_GROUP(GROUP_HIDDEN, RUN),
	{ GROUP_HIDDEN, table_rows, offsetof(struct trace_settings, table) },
	{ "Output", folder_rows, 0 },
	OUTPUT_GROUP(RUN),
	RUNNING_GROUP(RUN),
	OVERHEAD_GROUP(RUN),
	{ GROUP_HIDDEN, letter_rows, 0 },
	{},
};

#define PROBE_GRAMMAR                                                                              \
	"A probe is TARGET [(PREDICATE)] [ACTION]. A target is FUNCTION in the kernel, "           \
	"LIBRARY:FUNCTION, either after r: for its return, t:CATEGORY:EVENT, u:LIBRARY:NAME or "   \
	"sys:CALL; 'sonde list' shows what can be probed. Expressions are C's. "

const struct command trace_command = {
	.name = "trace",
	.summary = "print values from any function, tracepoint or system call",
	.usage = "PROBE... [-- COMMAND...]",
	.description = PROBE_GRAMMAR
	"An action is a format and its values, a list of values, or aggregates: "
	"count, sum, avg, min, max, stats, hist, lhist or p99 and the like, with keys after 'by'.",
	.examples =
		(const struct example[]){
			{ "sonde trace 'c:open \"%s %d\", arg1, arg2' -- cat /etc/hostname",
			  "Which files does a command open through libc?" },
			{ "sonde trace 'r::vfs_read ($latency > 1ms) path(file), count, retval'",
			  "Which reads are slow?" },
			{ "sonde trace -U 'c:malloc (arg1 > 1MiB) arg1' -p 1234",
			  "Who makes the large allocations?" },
			{ "sonde trace 'r:sys:read hist($latency) by $comm'",
			  "How long do each program's reads take?" },
			{},
		},
	.groups = trace_groups,
	.settings_size = sizeof(struct trace_settings),
	.max_operands = OPERANDS_ANY,
	.child = CHILD_AFTER_DASHES,
	.run = trace_run,
};

const struct command record_command = {
	.name = "record",
	.summary = "record events into a folder, to report on later",
	.usage = "[PROBE...] -o DIR [-- COMMAND...]",
	.description = PROBE_GRAMMAR
	"An action is a format and its values, or a list of values. A probe with none "
	"records its parameters, its result, or all of a tracepoint's fields. With no "
	"probe, system calls, scheduling and process events are recorded.",
	.examples =
		(const struct example[]){
			{ "sonde record -o run1 -- make",
			  "Record a build's system calls and scheduling." },
			{ "sonde report run1 --failure -e %file",
			  "Then ask which of its file calls failed." },
			{ "sonde record -o slow -p 1234 --keep 5s --snapshot-on 'r:./app:handle ($latency > 100ms)'",
			  "Keep the last seconds, and save them when a request is slow." },
			{},
		},
	.groups = record_groups,
	.settings_size = sizeof(struct trace_settings),
	.max_operands = OPERANDS_ANY,
	.child = CHILD_AFTER_DASHES,
	.run = record_run,
};
