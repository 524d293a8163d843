/* A script as the source and the output of a run. */
#include "run/script_source.h"

#include <unistd.h>

static struct script_run *script_run_of(struct run_source *source)
{
	return container_of(source, struct script_run, source);
}

static struct sonde_error *script_run_prepare(struct run_source *source,
					      const struct run_spec *spec,
					      const struct run_target *target,
					      struct run_traits *traits)
{
	struct script_run *run = script_run_of(source);

	run->finder = finder_new(&(struct finder_options){ .processes = target->processes,
							   .program = target->program,
							   .warnings = spec->warnings });
	TRY(script_compile(run->finder, run->text, &run->input, spec->warnings, &run->script));
	TRY(script_generate(run->script, NULL));
	traits->buffer_size = (size_t)run->script->config.perf_rb_pages * getpagesize();
	traits->is_self_driven = true;
	vector_for_each(probe, &run->script->probes) {
		traits->is_self_driven &= (*probe)->sites.items[0]->point.kind == POINT_CALLED ||
					  !strcmp((*probe)->target.kind_name, "interval");
		traits->names_user_code |= (*probe)->names_user_code;
		traits->sees_kernel |= (*probe)->sites.items[0]->point.kind != POINT_USER;
	}
	traits->needs_raw_calls |=
		probes_need_raw_calls(run->script->probes.items, run->script->probes.count);
	return run->inspect ? run->inspect(run, run->script) : NULL;
}

static struct sonde_error *script_run_attach(struct run_source *source, const struct run_spec *spec,
					     struct tracer *tracer)
{
	struct script_run *run = script_run_of(source);

	(void)spec;
	return script_attach(run->script, tracer, run->only_attaches, &run->attached);
}

static void script_run_free(struct run_source *source)
{
	struct script_run *run = script_run_of(source);

	script_free(TAKE(run->script));
	finder_free(TAKE(run->finder));
}

static struct sink *script_run_sink_new(void *context, struct destination destination)
{
	struct script_run *run = context;

	return script_sink_new(run->attached, destination, run->style);
}

void script_run_describe(struct script_run *run, struct run_spec *spec)
{
	static const struct run_source_ops ops = { script_run_prepare, script_run_attach,
						   script_run_free };

	run->source.ops = &ops;
	spec->sources[0] = &run->source;
	spec->layout.sink_new = script_run_sink_new;
	spec->layout.context = run;
}
