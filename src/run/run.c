/* The one place where a description becomes a tracer with sources, stages and an output. */
#include "run/run.h"

#include "base/cgroup.h"
#include "base/memory.h"
#include "loader/loader.h"
#include "recording/recording.h"
#include "run/deadline.h"
#include "run/services.h"
#include "tracer/origin.h"
#include "tracer/overhead.h"

struct run {
	struct run_spec spec;
	struct arena arena;
	char *program;
	struct run_target target;
	struct run_traits traits;
	size_t prepared; /* how many sources need freeing */

	struct tracer *tracer;
	struct output output;
	struct dump_scope dump;
	struct sink *sink; /* the first stage */
	struct deadline deadline;
};

uint32_t run_spec_extras(const struct run_spec *spec)
{
	return (spec->context.kernel_stack ? EXTRA_KERNEL_STACK : 0) |
	       (spec->context.user_stack ? EXTRA_USER_STACK : 0) |
	       origin_extras(spec->context.origin) | spec->context.extras;
}

static struct sonde_error *service_find(struct run *run)
{
	struct run_spec *spec = &run->spec;
	struct tracee *scope = &spec->scope;

	if (!!spec->unit + !!spec->container + !!scope->cgroup > 1)
		return error_new(ERROR_USAGE, "give only one of a unit, a container and a cgroup");
	scope->ends_with_cgroup = spec->container != NULL;
	if (spec->unit)
		return unit_cgroup_find(&run->arena, spec->unit, &scope->cgroup);
	return spec->container ? container_cgroup_find(&run->arena, spec->container, &scope->cgroup)
			       : NULL;
}

static struct sonde_error *target_find(struct run *run)
{
	struct tracee *scope = &run->spec.scope;
	AUTO_VECTOR id_vector pids = {};

	if (!!scope->command + !!scope->pid_count + !!scope->tid_count > 1)
		return error_new(ERROR_USAGE, "give only one of a command, processes and threads");
	TRY(service_find(run));
	if (scope->command) {
		TRY(command_find(scope->command[0], &run->program));
		run->target.program = run->program;
		return NULL;
	}
	for (size_t i = 0; i < scope->pid_count; i++)
		vector_push(&pids, scope->pids[i]);
	if (pids.count && !scope->no_inherit)
		process_descendants_add(&pids, scope->include_self ? 0 : getpid());
	for (size_t i = 0; i < scope->tid_count; i++)
		vector_push(&pids, scope->tids[i]);
	if (!pids.count && scope->cgroup)
		cgroup_processes_list(scope->cgroup, &pids);
	if (pids.count)
		run->target.processes =
			(struct id_list){ vector_keep(&pids, &run->arena), pids.count };
	return NULL;
}

/* A kernel thread makes no system calls, and runs no user code. */
static struct sonde_error *kernel_threads_check(const struct run *run)
{
	const struct tracee *scope = &run->spec.scope;

	if (run->traits.sees_kernel || !(scope->pid_count + scope->tid_count))
		return NULL;
	vector_for_each(pid, &run->target.processes)
		if (!process_is_kernel_thread(*pid))
			return NULL;
	return error_kernel_thread(*run->target.processes.items);
}

static struct sonde_error *format_check(const struct run *run)
{
	const struct run_spec *spec = &run->spec;
	const struct run_traits *traits = &run->traits;
	enum output_format format = spec->output.format;
	bool has_stacks = spec->context.kernel_stack || spec->context.user_stack;

	if (spec->sink)
		return NULL;
	if (format_is_of_stacks(format) && traits->has_histograms)
		return error_new(ERROR_USAGE,
				 "--format %s needs one number for each stack, "
				 "which a histogram or several aggregates do not give; "
				 "use count() or sum()",
				 output_format_names[format]);
	if (format_is_of_stacks(format) && !has_stacks && !traits->has_stacks &&
	    !traits->has_tables)
		return error_new(ERROR_USAGE, "--format %s needs stacks: add -K or -U",
				 output_format_names[format]);
	return output_check(&spec->output, &spec->layout);
}

static struct sonde_error *sources_prepare(struct run *run)
{
	struct run_spec *spec = &run->spec;

	while (run->prepared < RUN_SOURCES_MAX && spec->sources[run->prepared]) {
		struct run_source *source = spec->sources[run->prepared++];

		if (source->ops->prepare)
			TRY(source->ops->prepare(source, spec, &run->target, &run->traits));
	}
	spec->stacks.wanted |= spec->context.user_stack || run->traits.names_user_code;
	spec->stacks.is_still = run->traits.looks_once && run->prepared == 1;
	spec->buffer_size = spec->buffer_size ?: run->traits.buffer_size;
	if (!spec->buffer_size && run->traits.sends_nothing && run->prepared == 1)
		spec->buffer_size = 1;
	spec->layout.text.has_messages |= run->traits.has_messages;
	spec->layout.has_tables |=
		run->traits.has_tables || spec->stages.summary || spec->stages.tally;
	return kernel_threads_check(run) ?: format_check(run);
}

static struct sonde_error *sources_attach(struct run *run)
{
	const struct run_spec *spec = &run->spec;
	struct tracer_options options = {
		spec->scope,
		spec->stacks,
		spec->buffer_size,
		spec->warnings,
		spec->overhead,
		spec->context.set,
		spec->read_interval,
		.may_mask_probes = !run->traits.needs_raw_calls,
		/* Rings that grow have one reader, and a recording may need several. */
		.fills_slowly = run->traits.sends_slowly && run->prepared == 1 &&
				spec->output.format != FORMAT_CTF,
	};

	TRY(tracer_new(&options, &run->tracer));
	for (size_t i = 0; i < run->prepared; i++) {
		if (spec->sources[i]->ops->attach)
			TRY(spec->sources[i]->ops->attach(spec->sources[i], spec, run->tracer));
	}
	return overhead_watch(run->tracer);
}

static struct sonde_error *output_prepare(struct run *run)
{
	const struct run_spec *spec = &run->spec;
	const struct tracee *scope = &spec->scope;

	run->sink = spec->sink;
	if (spec->sink)
		return NULL;
	run->dump = (struct dump_scope){
		.pids = run->target.processes.items,
		.pid_count = scope->pid_count ? run->target.processes.count : 0,
		.tids = scope->tids,
		.tid_count = scope->tid_count,
		.nobody = scope->command != NULL,
		.has_uid = scope->has_uid,
		.uid = scope->uid,
		.cgroup = scope->cgroup,
	};
	TRY(output_open(&run->output, &spec->output, &spec->layout, &run->dump, &run->sink));
	if (!run->traits.is_self_driven)
		tracer_ignore_readers(run->tracer, run_output_fd(run));
	return NULL;
}

static struct sonde_error *stages_add(struct run *run)
{
	const struct run_spec *spec = &run->spec;
	struct chain chain = spec->stages;

	if (!run->traits.has_calls)
		chain.calls = CHAIN_NO_CALLS;
	else if (run_spec_records(spec))
		chain.calls = CHAIN_CALLS_APART;
	else if (chain.calls == CHAIN_NO_CALLS)
		chain.calls = CHAIN_CALLS_JOINED;
	chain.summary &= !run->traits.summarises;
	chain.warnings = spec->warnings;

	run->sink = origin_stage_new(spec->context.origin, spec->warnings, run->sink);
	if (spec->stage.make)
		run->sink = spec->stage.make(spec->stage.context, run->sink);
	return chain_build(&chain, &run->sink);
}

/* Says how large the target is, where the user cannot know. */
static void target_announce(const struct run *run)
{
	const struct run_spec *spec = &run->spec;
	size_t named = spec->scope.pid_count, count = run->target.processes.count;

	if (named && count > 1)
		warn_user(spec->warnings, "tracing %zu processes: %zu named and %zu descendant%s",
			  count, named, count - named, count - named == 1 ? "" : "s");
	else if (!named && count && (spec->unit || spec->container))
		warn_user(spec->warnings, "tracing %zu process%s in %s", count,
			  count == 1 ? "" : "es", spec->scope.cgroup);
}

/* An id that is given twice would be counted and probed twice. */
static void ids_deduplicate(struct arena *arena, const int **ids, size_t *count)
{
	AUTO_VECTOR id_vector distinct = {};

	for (size_t i = 0; i < *count; i++)
		if (!ids_have(&distinct, (*ids)[i]))
			vector_push(&distinct, (*ids)[i]);
	*ids = distinct.count ? vector_keep(&distinct, arena) : NULL;
	*count = distinct.count;
}

struct sonde_error *run_open(const struct run_spec *spec, struct run **opened)
{
	AUTO_RUN struct run *run = memory_new(struct run);
	struct tracee *scope = &run->spec.scope;

	*opened = NULL;
	run->spec = *spec;
	run->output.destination.fd = -1;
	ids_deduplicate(&run->arena, &scope->pids, &scope->pid_count);
	ids_deduplicate(&run->arena, &scope->tids, &scope->tid_count);
	TRY(target_find(run));
	TRY(sources_prepare(run));
	if (!spec->is_dry) {
		TRY(sources_attach(run));
		TRY(output_prepare(run));
		TRY(stages_add(run));
		target_announce(run);
	}
	*opened = TAKE(run);
	return NULL;
}

struct sonde_error *run_start(struct run *run)
{
	TRY(tracer_start(run->tracer, run->sink));
	return run->spec.duration ? deadline_start(&run->deadline, run->tracer, run->spec.duration)
				  : NULL;
}

struct sonde_error *run_poll(struct run *run, int timeout_ms)
{
	return tracer_poll(run->tracer, timeout_ms);
}

bool run_over(const struct run *run)
{
	return run->deadline.has_passed || tracer_over(run->tracer);
}

void run_abandon(struct run *run)
{
	run->sink->done = true;
}

struct sonde_error *run_stop(struct run *run, struct totals *totals)
{
	deadline_cancel(&run->deadline);
	return tracer_stop(run->tracer, totals);
}

/* A stage frees what it feeds, so the caller's sink is cut off first. */
static void stages_free(struct run *run)
{
	struct sink **link = &run->sink;

	while (*link && *link != run->spec.sink)
		link = &(*link)->next;
	*link = NULL;
	sink_free(run->sink);
}

void run_free(struct run *run)
{
	if (!run)
		return;
	deadline_cancel(&run->deadline);
	stages_free(run);
	output_close(&run->output);
	tracer_free(run->tracer);
	for (size_t i = 0; i < run->prepared; i++) {
		if (run->spec.sources[i]->ops->free)
			run->spec.sources[i]->ops->free(run->spec.sources[i]);
	}
	free(run->program);
	arena_free(&run->arena);
	free(run);
}

struct tracer *run_tracer(const struct run *run)
{
	return run->tracer;
}

int run_output_fd(const struct run *run)
{
	return run->output.destination.fd;
}
