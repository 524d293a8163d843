/* Makes a handle: its source, and the stages between that and its queue. */
#include "api/handle.h"
#include "recording/reader.h"
#include "recording/scope.h"
#include "run/call_source.h"
#include "run/probe_list.h"
#include "run/run.h"

#define ANY_SUMMARY (SONDE_SUMMARY | SONDE_WITH_SUMMARY | SONDE_ERRNO_SUMMARY)

struct opening {
	enum handle_kind kind;
	const struct sonde_options *options;
	const char *const *targets;
	struct sonde *sonde;
};

static size_t ids_count(const int *ids)
{
	size_t count = 0;

	while (ids && ids[count])
		count++;
	return count;
}

static struct chain chain_of(const struct sonde *sonde)
{
	const struct sonde_options *options = &sonde->options;

	return (struct chain){
		.calls = CHAIN_CALLS_JOINED,
		.call_selection = { .only_paths = options->paths },
		.selection = { .name = options->name,
			       .message = options->message,
			       .max_events = options->max_events },
		.summary = options->flags & ANY_SUMMARY,
		.with_calls = options->flags & SONDE_WITH_SUMMARY,
		.errno_summary = options->flags & SONDE_ERRNO_SUMMARY,
		.tally = options->flags & SONDE_AGGREGATE,
		.warnings = &sonde->warnings,
	};
}

static struct run_spec spec_of(struct sonde *sonde)
{
	const struct sonde_options *options = &sonde->options;

	return (struct run_spec){
		.scope = { .command = (char *const *)options->command,
			   .run_as = options->user,
			   .resets_signals = true,
			   .pids = options->pids,
			   .pid_count = ids_count(options->pids),
			   .tids = options->tids,
			   .tid_count = ids_count(options->tids),
			   .no_inherit = options->flags & SONDE_NO_INHERIT,
			   .probes_all = options->flags & SONDE_PROBE_ALL,
			   .has_uid = options->uid,
			   .uid = options->uid ? *options->uid : 0,
			   .cgroup = options->cgroup,
			   .cpus = options->cpus,
			   .include_self = options->flags & SONDE_INCLUDE_SELF },
		.unit = options->unit,
		.container = options->container,
		.duration = options->for_ns,
		.context = { .kernel_stack = options->flags & SONDE_KERNEL_STACK,
			     .user_stack = options->flags & SONDE_USER_STACK,
			     .paths = options->flags & SONDE_PATHS,
			     .string_size = options->string_size },
		.stacks = { .frame_pointers = options->flags & SONDE_FRAME_POINTERS,
			    .max_depth = options->max_stack,
			    .vmlinux = options->vmlinux,
			    .symbol_files = options->symbol_files },
		.buffer_size = options->buffer_size,
		.stages = chain_of(sonde),
		.sink = &sonde->queue,
		.warnings = &sonde->warnings,
	};
}

static struct sonde_error *live_open(struct sonde *sonde, struct run_source *source)
{
	struct run_spec spec = spec_of(sonde);

	spec.sources[0] = source;
	return run_open(&spec, &sonde->run);
}

static struct sonde_error *command_open(struct sonde *sonde, const char *target)
{
	struct run_spec *spec = arena_new(&sonde->arena, struct run_spec);

	*spec = spec_of(sonde);
	return command_describe(sonde, target, spec) ?: run_open(spec, &sonde->run);
}

static struct sonde_error *trace_open(struct sonde *sonde, const char *const *texts)
{
	const struct sonde_options *options = &sonde->options;
	struct probe_list *probes = arena_new(&sonde->arena, struct probe_list);

	if (!texts || !*texts)
		return error_new(ERROR_USAGE, "give at least one probe");
	*probes = (struct probe_list){
		PROBE_LIST,
		.texts = texts,
		.filter = options->filter,
		.binary_compare = options->flags & SONDE_BINARY_COMPARE,
		.finder = { .vmlinux = options->vmlinux,
			    .headers = options->headers,
			    .inlined = options->flags & SONDE_INLINED },
		.attach = { .interval = options->interval_ns,
			    .top = options->top,
			    .max_probes = options->max_probes },
	};
	return live_open(sonde, &probes->source);
}

static struct sonde_error *syscalls_open(struct sonde *sonde)
{
	const struct sonde_options *options = &sonde->options;
	struct call_source *calls = arena_new(&sonde->arena, struct call_source);

	*calls = (struct call_source){
		CALL_SOURCE,
		.list = options->calls,
		.filter = options->filter,
		.only_failures = options->flags & SONDE_FAILURE,
		.min_duration = options->duration_ns,
	};
	return live_open(sonde, &calls->source);
}

static struct sonde_error *read_open(struct sonde *sonde, const char *path)
{
	const struct sonde_options *options = &sonde->options;
	const char **paths = arena_new(&sonde->arena, const char *);
	struct replay_scope *scope = arena_new(&sonde->arena, struct replay_scope);
	struct chain chain = chain_of(sonde);

	if (!path)
		return error_new(ERROR_USAGE, "give the folder of a recording");
	if (options->end_ns && options->end_ns < options->begin_ns)
		return error_new(ERROR_USAGE, "the end lies before the beginning");
	if (!options->table && (options->interval_ns || options->top))
		return error_new(ERROR_USAGE, "'interval' and 'top' need a table");
	if (options->table && options->flags & (ANY_SUMMARY | SONDE_AGGREGATE))
		return error_new(ERROR_USAGE, "a table does not go with another summary");
	*paths = arena_strdup(&sonde->arena, path);
	TRY(reader_open(&(struct reader_options){ .paths = paths, .path_count = 1 },
			&sonde->reader));

	size_t count;
	const struct schema *const *schemas = reader_schemas(sonde->reader, &count);
	uint64_t start = reader_stream(sonde->reader)->start_time;

	*scope = (struct replay_scope){
		.begin = options->begin_ns ? start + options->begin_ns : 0,
		.end = options->end_ns ? start + options->end_ns : UINT64_MAX,
		.pids = { options->pids, ids_count(options->pids) },
		.tids = { options->tids, ids_count(options->tids) },
		.names = options->calls,
		.only_calls = options->flags & SONDE_FAILURE || options->paths,
		.min_duration = options->duration_ns,
	};
	if (options->calls)
		TRY(scope_names_check(options->calls, schemas, count));
	chain.filter = options->filter;
	chain.aggregation =
		(struct aggregation){ options->table, options->interval_ns, options->top };
	chain.call_selection.only_failures = options->flags & SONDE_FAILURE;
	chain.call_selection.min_duration = options->duration_ns;
	TRY(chain_build(&chain, &sonde->stages));
	if (scope->begin || options->end_ns || options->pids || options->tids || scope->names ||
	    scope->only_calls || scope->min_duration)
		sonde->stages = scope_stage_new(scope, arena_new(&sonde->arena, struct totals),
						sonde->stages);
	return NULL;
}

static struct sonde_error *opening_run(void *context)
{
	struct opening *opening = context;
	struct sonde *sonde = opening->sonde = handle_new();

	sonde->kind = opening->kind;
	TRY(options_copy(opening->options, opening->kind, &sonde->arena, &sonde->options));
	if (sonde->options.command && (sonde->options.pids || sonde->options.tids))
		return error_new(ERROR_USAGE,
				 "give a command or what is already running, not both");
	sonde->warnings = (struct warnings){ sonde->options.note, sonde->options.context };
	switch (opening->kind) {
	case HANDLE_TRACE:
		return trace_open(sonde, opening->targets);
	case HANDLE_SYSCALLS:
		return syscalls_open(sonde);
	case HANDLE_READ:
		return read_open(sonde, *opening->targets);
	default:
		return command_open(sonde, *opening->targets);
	}
}

struct sonde_error *handle_open(enum handle_kind kind, const char *const *targets,
				const struct sonde_options *options, struct sonde **sonde)
{
	struct opening opening = { kind, options, targets, NULL };
	struct sonde_error *error = api_guard(opening_run, &opening);

	if (error)
		sonde_close(TAKE(opening.sonde));
	*sonde = opening.sonde;
	return error;
}

#define ONE(target) ((const char *[]){ target, NULL })

struct sonde_error *sonde_trace(const char *const *probes, const struct sonde_options *options,
				struct sonde **sonde)
{
	return handle_open(HANDLE_TRACE, probes, options, sonde);
}

struct sonde_error *sonde_syscalls(const struct sonde_options *options, struct sonde **sonde)
{
	return handle_open(HANDLE_SYSCALLS, ONE(NULL), options, sonde);
}

struct sonde_error *sonde_read(const char *path, const struct sonde_options *options,
			       struct sonde **sonde)
{
	return handle_open(HANDLE_READ, ONE(path), options, sonde);
}

struct sonde_error *sonde_profile(const struct sonde_options *options, struct sonde **sonde)
{
	return handle_open(HANDLE_PROFILE, ONE(NULL), options, sonde);
}

struct sonde_error *sonde_threads(const struct sonde_options *options, struct sonde **sonde)
{
	return handle_open(HANDLE_THREADS, ONE(NULL), options, sonde);
}

struct sonde_error *sonde_why(const struct sonde_options *options, struct sonde **sonde)
{
	return handle_open(HANDLE_WHY, ONE(NULL), options, sonde);
}

struct sonde_error *sonde_tree(const char *target, const struct sonde_options *options,
			       struct sonde **sonde)
{
	return handle_open(HANDLE_TREE, ONE(target), options, sonde);
}

struct sonde_error *sonde_script(const char *text, const struct sonde_options *options,
				 struct sonde **sonde)
{
	return handle_open(HANDLE_SCRIPT, ONE(text), options, sonde);
}

struct sonde_error *sonde_tool(const char *name, const struct sonde_options *options,
			       struct sonde **sonde)
{
	return handle_open(HANDLE_TOOL, ONE(name), options, sonde);
}
