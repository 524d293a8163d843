/* `sonde trace` and `sonde record`: run probes, and print or record their events. */
#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "bpf/config.h"
#include "columns.h"
#include "compiler/parse/probe_file.h"
#include "lists.h"
#include "sources/probes/probes.h"
#include "sources/syscalls/syscalls.h"
#include "stages/chain.h"
#include "tracing.h"

/* Fewer places than this attach too quickly for a count to be read. */
#define PROGRESS_MIN 32

struct trace_settings {
	struct tracing_settings tracing;
	struct column_settings columns;
	int pid, tid;
	const char *uid, *cgroup;
	bool include_self;
	struct string_list files, headers, symbol_files;
	const char *vmlinux;
	bool inlined, binary_compare;
	uint32_t string_size, max_probes, max_stack;
	uint64_t buffer_pages, interval;
	bool kernel_stack, user_stack;
	enum call_graph call_graph;
	bool verbose, only_list;
};

static const struct option_row scope_rows[] = {
	{ 'p', "pid", "PID", "only this process",
	  OPTION_INTEGER(struct trace_settings, pid, 1, INT32_MAX) },
	{ 'L', "tid", "TID", "only this thread",
	  OPTION_INTEGER(struct trace_settings, tid, 1, INT32_MAX) },
	{ 0, "uid", "USER", "only this user, by number or name",
	  OPTION_STRING(struct trace_settings, uid) },
	{ 'c', "cgroup-path", "PATH", "only this cgroup and those below it",
	  OPTION_STRING(struct trace_settings, cgroup) },
	{ 'S', "include-self", NULL, "do not leave out sonde's own events",
	  OPTION_FLAG(struct trace_settings, include_self) },
	{},
};

static const struct option_row probe_rows[] = {
	{ 'F', "file", "FILE", "read probes from a file; - is standard input",
	  OPTION_STRINGS(struct trace_settings, files) },
	{ 'Z', "string-size", "N", "longest string read; 256 unless given",
	  OPTION_INTEGER(struct trace_settings, string_size, 1, STRING_SIZE_MAX) },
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
	{ 'b', "buffer-pages", "N", "pages of buffer for each CPU",
	  OPTION_INTEGER(struct trace_settings, buffer_pages, 1, BIT(18)) },
	{ 'v', "verbose", NULL, "print the generated programs",
	  OPTION_FLAG(struct trace_settings, verbose) },
	{ 0, "ebpf", NULL, "print them, and exit without attaching",
	  OPTION_FLAG(struct trace_settings, only_list) },
	{},
};

static const struct option_row stack_rows[] = {
	{ 'K', "kernel-stack", NULL, "add the kernel stack to each event",
	  OPTION_FLAG(struct trace_settings, kernel_stack) },
	{ 'U', "user-stack", NULL, "add the user stack",
	  OPTION_FLAG(struct trace_settings, user_stack) },
	{ 0, "call-graph", "MODE", "how user stacks are walked: dwarf, or the cheaper fp",
	  OPTION_CHOICE(struct trace_settings, call_graph, call_graphs), .initial = "dwarf" },
	{ 0, "max-stack", "N", "most frames in a stack",
	  OPTION_INTEGER(struct trace_settings, max_stack, 1, STACK_DEPTH_MAX) },
	{ 's', "sym_file_list", "FILES",
	  "more files with symbols, between commas, matched by build id",
	  OPTION_STRINGS(struct trace_settings, symbol_files) },
	{ 0, "sym-file-list", "FILES", NULL, OPTION_STRINGS(struct trace_settings, symbol_files) },
	{},
};

static const struct option_row aggregate_rows[] = {
	{ 0, "interval", "TIME", "print and empty aggregates this often",
	  OPTION_DURATION(struct trace_settings, interval, NS_PER_S) },
	{},
};

static const struct option_row folder_rows[] = {
	{ 'o', "output", "DIR", "the folder to record into",
	  OPTION_STRING(struct output_settings, path) },
	{},
};

/* The items, split further at any of `separators`, and then NULL. */
static const char *const *list_finish(struct arena *arena, struct string_list list,
				      const char *separators)
{
	struct string_list all = {};

	for (size_t i = 0; i < list.count; i++) {
		char *rest = arena_strdup(arena, list.items[i]);

		for (const char *item; (item = strsep(&rest, separators));)
			string_list_add(&all, item, arena);
	}
	string_list_add(&all, NULL, arena);
	return all.items;
}

static struct sonde_error *file_compile(struct invocation *invocation, const char *path,
					struct probes *probes, const struct probe_options *options)
{
	bool is_input = !strcmp(path, "-");
	AUTO_CLOSE int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	AUTO_VECTOR probe_text_vector texts = {};
	AUTO_BUFFER struct buffer bytes = {};

	if (fd < 0)
		return error_errno(errno, "cannot open %s", path);
	TRY(fd_read_all(fd, path, PROBE_FILE_SIZE_MAX, &bytes));
	TRY(error_prefix(
		probe_file_split(invocation->arena, buffer_string(&bytes), bytes.size, &texts),
		"%s", path));
	if (!texts.count)
		return error_new(ERROR_PROBE, "%s holds no probe", path);
	vector_for_each(text, &texts) {
		struct sonde_error *error = probes_compile(probes, text->text, options, NULL);

		if (error)
			return error_prefix(error, "%s:%u", path,
					    probe_text_line(text, error->span));
	}
	return NULL;
}

static struct sonde_error *probes_read(struct invocation *invocation, struct probes *probes,
				       bool records)
{
	const struct trace_settings *settings = invocation->settings;
	const struct string_list *texts = &invocation->operands;
	struct probe_options options = {
		.string_size = settings->string_size,
		.binary_compare = settings->binary_compare,
		.extras = (settings->kernel_stack ? EXTRA_KERNEL_STACK : 0) |
			  (settings->user_stack ? EXTRA_USER_STACK : 0) |
			  origin_extras(settings->tracing.origin),
		.selects_hits = selection_is_set(&settings->columns.selection),
		.all_fields = records,
	};

	if (!texts->count && !settings->files.count)
		return error_new(ERROR_USAGE, "name a probe, such as 'c:open \"%%s\", arg1'");
	for (size_t i = 1; i < texts->count; i++) {
		if (is_probe_fragment(texts->items[i]))
			return error_new(
				ERROR_USAGE,
				"'%s' is only a piece of a probe; the shell splits a probe at its spaces unless the whole of it is in single quotes",
				texts->items[i]);
	}
	for (size_t i = 0; i < settings->files.count; i++)
		TRY(file_compile(invocation, settings->files.items[i], probes, &options));
	for (size_t i = 0; i < texts->count; i++) {
		struct sonde_error *error = probes_compile(probes, texts->items[i], &options, NULL);

		if (error && i && !strpbrk(texts->items[i], " :") &&
		    !strchr(texts->items[i - 1], ' '))
			return error_suffix(
				error,
				"if it belongs to the probe before it, put the whole probe in single quotes");
		TRY(error);
	}
	return NULL;
}

static struct sonde_error *tracer_prepare(struct tracing *tracing,
					  const struct probes_traits *traits)
{
	struct trace_settings *settings = tracing->invocation->settings;
	struct tracer_options options = {
		.scope = { .pids = &settings->pid,
			   .pid_count = settings->pid != 0,
			   .tids = &settings->tid,
			   .tid_count = settings->tid != 0,
			   .no_inherit = settings->pid || settings->tid,
			   .has_uid = settings->uid != NULL,
			   .cgroup = settings->cgroup,
			   .include_self = settings->include_self },
		.stacks = { traits->names_user_code, settings->call_graph == CALL_GRAPH_FP,
			    settings->max_stack,
			    list_finish(tracing->invocation->arena, settings->symbol_files, ",") },
		.buffer_size = settings->buffer_pages * getpagesize(),
	};

	if (settings->uid)
		TRY(user_id_parse(settings->uid, &options.scope.uid));
	return tracing_prepare(tracing, &options);
}

static void progress_show(void *context, size_t done, size_t all)
{
	(void)context;
	if (all >= PROGRESS_MIN && isatty(STDERR_FILENO))
		fprintf(stderr, done < all ? "\rsonde: attached %zu of %zu" : "\r\033[K", done,
			all);
}

static struct sonde_error *listing_print(struct probes *probes, int fd)
{
	AUTO_BUFFER struct buffer listing = {};

	TRY(probes_listing(probes, &listing));
	return fd_write_all(fd, "the terminal", listing.bytes, listing.size);
}

static struct sonde_error *settings_check(const struct invocation *invocation,
					  const struct probes_traits *traits)
{
	const struct trace_settings *settings = invocation->settings;
	bool has_stacks = settings->kernel_stack || settings->user_stack;

	if (settings->interval && !traits->has_aggregates)
		return error_new(ERROR_USAGE,
				 "--interval is for probes with an aggregate, such as count()");
	if (settings->tracing.output.format == FORMAT_FOLDED && !has_stacks &&
	    !traits->has_aggregates)
		return error_new(ERROR_USAGE, "--format folded needs stacks: add -K or -U");
	if (settings->tracing.output.format == FORMAT_FOLDED && traits->has_histograms)
		return error_new(
			ERROR_USAGE,
			"--format folded needs one number for each stack, which hist() does not give; use count() or sum()");
	return NULL;
}

static struct sonde_error *trace_run(struct invocation *invocation)
{
	const struct trace_settings *settings = invocation->settings;
	bool records = settings->tracing.output.format == FORMAT_CTF;
	CLEANUP(probes_free_pointer) struct probes *probes = NULL;
	AUTO_TRACING struct tracing tracing = {};

	if (!!settings->pid + !!settings->tid + !!invocation->child > 1)
		return error_new(ERROR_USAGE, "give only one of -p, -L and a command");
	TRY(tracing_begin(&tracing, invocation, &settings->tracing));
	probes = probes_new(&(struct finder_options){
		settings->pid ?: settings->tid, tracing.program, settings->vmlinux,
		list_finish(invocation->arena, settings->headers, ""), settings->inlined,
		invocation->warnings });
	TRY(probes_read(invocation, probes,
			records || settings->tracing.output.format == FORMAT_PERFETTO));
	if (settings->verbose || settings->only_list)
		TRY(listing_print(probes, settings->only_list ? STDOUT_FILENO : STDERR_FILENO));
	if (settings->only_list)
		return NULL;

	struct probes_traits traits = probes_traits(probes);
	struct output_options output = { columns_text_options(&settings->columns),
					 .has_tables =
						 traits.has_aggregates || settings->columns.tally };
	struct attach_options attach = { settings->interval, settings->max_probes,
					 .calls = &(struct syscall_options){ .joined = !records },
					 .progress = progress_show };

	output.text.has_messages = traits.has_actions;
	TRY(settings_check(invocation, &traits));
	TRY(output_check(&settings->tracing.output, &output));
	TRY(tracer_prepare(&tracing, &traits));
	TRY(probes_attach(probes, tracing.tracer, &attach));
	TRY(tracing_open_output(&tracing, &output));

	struct chain chain = { .selection = settings->columns.selection,
			       .tally = settings->columns.tally,
			       .warnings = invocation->warnings };

	if (traits.has_calls)
		chain.calls = records ? CHAIN_CALLS_APART : CHAIN_CALLS_JOINED;
	TRY(chain_build(&chain, &tracing.sink));
	return tracing_run(&tracing);
}

static struct sonde_error *record_run(struct invocation *invocation)
{
	struct output_settings *output =
		&((struct trace_settings *)invocation->settings)->tracing.output;

	if (!option_given(invocation, "format"))
		output->format = FORMAT_CTF;
	return trace_run(invocation);
}

#define COLUMNS offsetof(struct trace_settings, columns)

static const struct option_group trace_groups[] = {
	{ "Whom to trace", scope_rows, 0 },
	{ "Probes", probe_rows, 0 },
	{ "Stacks", stack_rows, 0 },
	{ "Lines", selection_rows, COLUMNS },
	{ "Lines", column_rows, COLUMNS },
	{ "Lines", aggregate_rows, 0 },
	TRACING_GROUPS(struct trace_settings, tracing),
	{},
};

/* The hidden ones mean nothing in a recording, but --format can make `record` print. */
static const struct option_group record_groups[] = {
	{ "Whom to trace", scope_rows, 0 },
	{ "Probes", probe_rows, 0 },
	{ "Stacks", stack_rows, 0 },
	{ "Which events", selection_rows, COLUMNS },
	{ GROUP_HIDDEN, column_rows, COLUMNS },
	{ GROUP_HIDDEN, aggregate_rows, 0 },
	{ "Output", folder_rows, offsetof(struct trace_settings, tracing.output) },
	TRACING_GROUPS(struct trace_settings, tracing),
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
	"An action is a format and its values, a list of values, or an aggregate: "
	"count, sum, avg, min, max or hist, with keys after 'by'.",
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
	.usage = "PROBE... -o DIR [-- COMMAND...]",
	.description = PROBE_GRAMMAR
	"An action is a format and its values, or a list of values. A probe with none "
	"records its parameters, its result, or all of a tracepoint's fields.",
	.examples =
		(const struct example[]){
			{ "sonde record -o run1 'sys:*' t:sched:sched_switch -- make",
			  "Record a build's system calls and scheduling." },
			{ "sonde report run1 --failure -e %file",
			  "Then ask which of its file calls failed." },
			{},
		},
	.groups = record_groups,
	.settings_size = sizeof(struct trace_settings),
	.max_operands = OPERANDS_ANY,
	.child = CHILD_AFTER_DASHES,
	.run = record_run,
};
