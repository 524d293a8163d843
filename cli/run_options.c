/* The options that every tracing command has, and the description of a run that they stand for. */
#include "run_options.h"

#include "base/clock.h"
#include "bpf/config.h"
#include "compiler/check/probe.h"
#include "lists.h"
#include "status.h"
#include "tracer/origin.h"

static const char *const call_graphs[] = {
	[CALL_GRAPH_DWARF] = "dwarf", [CALL_GRAPH_FP] = "fp", NULL
};

static const char *const contexts[] = { "host", "boot", "container", NULL };

const struct option_row target_rows[] = {
	{ 'p', "pid", "PID", "these processes, between commas, and their descendants",
	  OPTION_STRINGS(struct run_settings, pids) },
	{ 0, "no-inherit", NULL, "leave out descendants",
	  OPTION_FLAG(struct run_settings, no_inherit) },
	{ 0, "probe-all", NULL,
	  "with -p, probe libraries in every process, to miss nothing of a child",
	  OPTION_FLAG(struct run_settings, probes_all) },
	{ 0, "unit", "NAME", "this systemd unit", OPTION_STRING(struct run_settings, unit) },
	{ 0, "container", "NAME", "this container, by name or id",
	  OPTION_STRING(struct run_settings, container) },
	{ 0, "cgroup", "CGROUP", "only this cgroup and those below it",
	  OPTION_STRING(struct run_settings, cgroup) },
	{ 0, "cgroup-path", "PATH", NULL, OPTION_STRING(struct run_settings, cgroup) },
	{},
};

const struct option_row narrowing_rows[] = {
	{ 0, "tid", "TID", "only these threads", OPTION_STRINGS(struct run_settings, tids) },
	{ 0, "uid", "USER", "only this user, by name or number",
	  OPTION_STRING(struct run_settings, uid) },
	{ 0, "cpu", "CPUS", "only on these CPUs, such as 0,2-3",
	  OPTION_STRING(struct run_settings, cpus) },
	{ 0, "include-self", NULL, "do not leave out sonde's own events",
	  OPTION_FLAG(struct run_settings, include_self) },
	{},
};

const struct option_row stack_rows[] = {
	{ 'K', "kernel-stack", NULL, "add the kernel stack to each event",
	  OPTION_FLAG(struct run_settings, context.kernel_stack) },
	{ 'U', "user-stack", NULL, "add the user stack",
	  OPTION_FLAG(struct run_settings, context.user_stack) },
	{},
};

const struct option_row unwinding_rows[] = {
	{ 0, "call-graph", "MODE", "how user stacks are walked: dwarf, or the cheaper fp",
	  OPTION_CHOICE(struct run_settings, call_graph, call_graphs), .initial = "dwarf" },
	{ 0, "max-stack", "N", "most frames in a stack",
	  OPTION_INTEGER(struct run_settings, max_stack, 1, UNWOUND_DEPTH_MAX) },
	{ 0, "sym_file_list", "FILES",
	  "more files with symbols, between commas, matched by build id",
	  OPTION_STRINGS(struct run_settings, symbol_files) },
	{ 0, "sym-file-list", "FILES", NULL, OPTION_STRINGS(struct run_settings, symbol_files) },
	{},
};

static struct sonde_error *context_parse(const struct option_argument *argument)
{
	return origin_parts_parse(argument->text,
				  &((struct run_settings *)argument->field)->context.origin);
}

const struct option_row value_rows[] = {
	{ 'y', "decode-fds", NULL, "name a system call's descriptors, and where its paths start",
	  OPTION_FLAG(struct run_settings, context.paths) },
	{ 0, "no-abbrev", NULL, "show environments, whole directories and every member of a struct",
	  OPTION_FLAG(struct run_settings, context.verbose) },
	{ 0, "string-size", "N",
	  "read up to N bytes of a string (default: 256) or of a system call's buffer (default: 32)",
	  OPTION_INTEGER(struct run_settings, context.string_size, 1, STRING_SIZE_MAX) },
	{ 0, "context", "LIST", "mark each event with any of host, boot and container",
	  OPTION_CALLBACK(context_parse), .choices = contexts },
	{},
};

static struct sonde_error *duration_parse(const struct option_argument *argument)
{
	TRY(option_parse_duration(argument));
	return *(uint64_t *)argument->field ? NULL
					    : error_new(ERROR_USAGE, "the time must be above 0");
}

const struct option_row deadline_rows[] = {
	{ 0, "for", "TIME", "stop tracing after this long; a command runs on",
	  .parse = duration_parse, OPTION_FIELD(struct run_settings, duration), .unit = NS_PER_S },
	{},
};

const struct option_row running_rows[] = {
	{ 0, "user", "USER", "run the command as this user",
	  OPTION_STRING(struct run_settings, user) },
	{ 0, "buffer-size", "SIZE", "bytes of buffer for each CPU, with k, M or G",
	  OPTION_SIZE(struct run_settings, buffer_size, 1, BIT(30)) },
	{ 0, "buffer-pages", "N", "the same in pages",
	  OPTION_INTEGER(struct run_settings, buffer_pages, 1, BIT(18)) },
	{},
};

/* 0 sets no limit, and asks for no word about the cost either. */
static struct sonde_error *overhead_parse(const char *text, struct overhead_options *overhead)
{
	char *end;
	double percent = strtod(text, &end);
	bool is_number = end != text;

	end += strspn(end, " ");
	end += *end == '%';
	if (!is_number || end[strspn(end, " \r\n")] || !(percent >= 0 && percent < 100))
		return error_new(ERROR_USAGE,
				 "'%s' is not a percentage below 100, such as 5 or 0.5", text);
	overhead->percent = percent;
	overhead->is_watched = percent > 0;
	return NULL;
}

static struct sonde_error *overhead_option_parse(const struct option_argument *argument)
{
	return overhead_parse(argument->text, &((struct run_settings *)argument->field)->overhead);
}

const struct option_row overhead_rows[] = {
	{ 0, "max-overhead", "PERCENT",
	  "take off probes before they cost the target more than this share of its time",
	  OPTION_CALLBACK(overhead_option_parse) },
	{},
};

const struct option_row placement_rows[] = {
	{ 0, "exact-address", NULL, "do not move user probes to instructions where they cost less",
	  OPTION_FLAG(struct run_settings, overhead.keeps_addresses) },
	{},
};

struct sonde_error *overhead_describe(const struct invocation *invocation, struct run_spec *spec)
{
	const char *usual = getenv("SONDE_MAX_OVERHEAD");

	if (option_given(invocation, "max-overhead"))
		return NULL;
	spec->overhead.is_watched = true;
	return usual && *usual
		       ? error_prefix(overhead_parse(usual, &spec->overhead), "SONDE_MAX_OVERHEAD")
		       : NULL;
}

static struct sonde_error *scope_describe(struct invocation *invocation,
					  const struct run_settings *settings, struct tracee *scope)
{
	struct id_list pids, tids;

	if (invocation->child && (settings->pids.count || settings->tids.count))
		return error_new(ERROR_USAGE, "-p and --tid do not go with a command");
	TRY(ids_parse(invocation->arena, "-p", settings->pids, ID_TASK, &pids));
	TRY(ids_parse(invocation->arena, "--tid", settings->tids, ID_TASK, &tids));
	*scope = (struct tracee){
		.command = invocation->child,
		.run_as = settings->user,
		.pids = pids.items,
		.pid_count = pids.count,
		.tids = tids.items,
		.tid_count = tids.count,
		.no_inherit = settings->no_inherit,
		.has_uid = settings->uid != NULL,
		.cgroup = settings->cgroup,
		.cpus = settings->cpus,
		.include_self = settings->include_self,
		.probes_all = settings->probes_all,
	};
	return settings->uid ? user_id_parse(settings->uid, &scope->uid) : NULL;
}

static struct sonde_error *command_check(struct invocation *invocation)
{
	AUTO_FREE char *program = NULL;
	struct sonde_error *error = command_find(invocation->child[0], &program);

	if (error)
		invocation->status =
			error->code == ERROR_NOT_FOUND ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	return error;
}

struct sonde_error *run_describe(struct invocation *invocation, const struct run_settings *settings,
				 struct run_spec *spec)
{
	*spec = (struct run_spec){
		.unit = settings->unit,
		.container = settings->container,
		.duration = settings->duration,
		.context = settings->context,
		.stacks = { .frame_pointers = settings->call_graph == CALL_GRAPH_FP,
			    .max_depth = settings->max_stack,
			    .symbol_files =
				    list_finish(invocation->arena, settings->symbol_files, ",") },
		.buffer_size = settings->buffer_size ?: settings->buffer_pages * getpagesize(),
		.overhead = settings->overhead,
		.stages = { .selection = settings->columns.selection,
			    .tally = settings->columns.tally },
		.output = settings->output,
		.layout = { columns_text_options(&settings->columns),
			    .recording_status_new = recording_status_new },
		.warnings = invocation->warnings,
	};
	if (spec->output.format == FORMAT_TEXT && !option_given(invocation, "format"))
		TRY(output_format_of(spec->output.path, &spec->output.format));
	TRY(output_check(&spec->output, &spec->layout));
	TRY(scope_describe(invocation, settings, &spec->scope));
	return invocation->child ? command_check(invocation) : NULL;
}
