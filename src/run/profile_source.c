/* The samples of a profile, as the source of a run. */
#include "run/profile_source.h"

static struct sonde_error *profile_source_prepare(struct run_source *source,
						  const struct run_spec *spec,
						  const struct run_target *target,
						  struct run_traits *traits)
{
	struct profile_source *profile = container_of(source, struct profile_source, source);

	(void)target;
	if (profile->options.wakers && profile->options.mode == PROFILE_CPU)
		return error_new(ERROR_USAGE, "--wakers tells who ends a sleep, so it goes with a "
					      "profile of off-CPU or wall time");
	profile->options.duration = spec->duration;
	traits->has_stacks = traits->names_user_code = traits->sees_kernel = true;
	traits->needs_raw_calls = true;
	traits->has_messages = true;
	return NULL;
}

static struct sonde_error *profile_source_attach(struct run_source *source,
						 const struct run_spec *spec, struct tracer *tracer)
{
	(void)spec;
	return profiler_add(tracer, &container_of(source, struct profile_source, source)->options);
}

const struct run_source_ops profile_source_ops = { .prepare = profile_source_prepare,
						   .attach = profile_source_attach };

struct sonde_error *profile_mode_choose(bool off_cpu, bool wall, enum profile_mode *mode)
{
	if (off_cpu && wall)
		return error_new(ERROR_USAGE, "give only one of --off-cpu and --wall");
	*mode = wall ? PROFILE_WALL : off_cpu ? PROFILE_OFF_CPU : PROFILE_CPU;
	return NULL;
}

void profile_source_describe(struct profile_source *profile, struct run_spec *spec)
{
	spec->sources[0] = &profile->source;
	spec->layout.is_profile = true;
}
