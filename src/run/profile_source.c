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
