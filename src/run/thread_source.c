/* One look at the target's threads, as the source of a run. */
#include "run/thread_source.h"

#include "sources/threads/threads.h"

#define THREAD_STRING_SIZE 32

static struct sonde_error *thread_source_prepare(struct run_source *source,
						 const struct run_spec *spec,
						 const struct run_target *target,
						 struct run_traits *traits)
{
	(void)source;
	(void)target;
	if (spec->scope.command && !spec->duration)
		return error_new(
			ERROR_USAGE,
			"say how long the command is to run before the look, as in --for 2s");
	traits->has_stacks = traits->names_user_code = traits->sees_kernel = true;
	traits->looks_once = true;
	return NULL;
}

static struct sonde_error *thread_source_attach(struct run_source *source,
						const struct run_spec *spec, struct tracer *tracer)
{
	(void)source;
	return threads_add(tracer,
			   &(struct threads_options){ !spec->duration, spec->context.string_size });
}

const struct run_source_ops thread_source_ops = { .prepare = thread_source_prepare,
						  .attach = thread_source_attach };

void thread_source_describe(struct run_source *threads, struct run_spec *spec)
{
	spec->sources[0] = threads;
	spec->context.string_size = spec->context.string_size ?: THREAD_STRING_SIZE;
	spec->layout.of_threads = true;
	/* Nothing comes through the rings. */
	spec->buffer_size = 1;
}
