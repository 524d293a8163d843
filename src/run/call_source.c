/* Decoded system calls, with the signals and exits around them, as the source of a run. */
#include "run/call_source.h"

#include "sources/probes/probes.h"

struct syscall_options run_spec_calls(const struct run_spec *spec)
{
	return (struct syscall_options){
		/* A recording always has the names, since nothing else could select by -P later. */
		.paths = spec->context.paths || spec->stages.call_selection.only_paths ||
			 run_spec_records(spec),
		.hides_paths = !spec->context.paths,
		.verbose = spec->context.verbose,
		.plain_sockets = spec->context.plain_sockets,
		.registers = spec->context.registers,
		.marks_killed = spec->context.marks_killed,
		.string_size = spec->context.string_size,
		.extras = run_spec_extras(spec),
		.joined = !run_spec_records(spec),
	};
}

/* The kernel can count only what it can select. */
static bool kernel_summarises(const struct chain *stages)
{
	return stages->summary && !stages->call_selection.only_paths &&
	       !selection_is_set(&stages->selection);
}

static struct sonde_error *call_source_prepare(struct run_source *source,
					       const struct run_spec *spec,
					       const struct run_target *target,
					       struct run_traits *traits)
{
	struct call_source *calls = container_of(source, struct call_source, source);

	(void)target;
	traits->has_calls = true;
	traits->summarises |= kernel_summarises(&spec->stages);
	if (calls->list)
		TRY(syscall_select(calls->list, &calls->set));
	if (!calls->filter)
		return NULL;
	calls->compiled_filter = probes_new(&(struct finder_options){ .warnings = spec->warnings });
	return probes_compile(calls->compiled_filter, "sys:*",
			      &(struct probe_options){ .filter = calls->filter }, NULL);
}

static struct sonde_error *call_source_attach(struct run_source *source,
					      const struct run_spec *spec, struct tracer *tracer)
{
	struct call_source *calls = container_of(source, struct call_source, source);
	struct syscall_options options = run_spec_calls(spec);
	const struct chain *stages = &spec->stages;

	options.calls = calls->list || calls->has_set ? &calls->set : NULL;
	options.paths |= calls->needs_paths;
	options.only_failures = calls->only_failures;
	options.min_duration = calls->min_duration;
	if (kernel_summarises(stages))
		options.summary = stages->with_calls ? SUMMARY_TOO : SUMMARY_ONLY;
	options.errno_summary = stages->errno_summary;
	options.signals = (!stages->summary || stages->with_calls) && !calls->no_signals;
	options.exits = (!stages->summary || stages->with_calls) && !calls->no_exits;
	if (!calls->filter)
		return syscalls_add(tracer, &options, NULL);
	return probes_attach(calls->compiled_filter, tracer,
			     &(struct attach_options){ .calls = &options });
}

static void call_source_free(struct run_source *source)
{
	probes_free(TAKE(container_of(source, struct call_source, source)->compiled_filter));
}

const struct run_source_ops call_source_ops = { call_source_prepare, call_source_attach,
						call_source_free };
