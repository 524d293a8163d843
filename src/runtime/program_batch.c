/* The kernel verifies on the caller's CPU, and a large program takes it milliseconds. */
#include "runtime/program_batch.h"

#include <pthread.h>
#include <signal.h>

#include "base/memory.h"

struct batch {
	struct tracer *tracer;
	const struct program_spec *specs;
	size_t count;
	int *fds;
};

static struct sonde_error *batch_load(void *context)
{
	const struct batch *batch = context;

	for (size_t i = 0; i < batch->count; i++)
		TRY(program_load(batch->tracer, &batch->specs[i], &batch->fds[i]));
	return NULL;
}

static void *batch_run(void *batch)
{
	return memory_guard(batch_load, batch);
}

struct sonde_error *programs_load(struct tracer *tracer, const struct program_spec *specs,
				  size_t count, int *fds)
{
	struct batch first = { tracer, specs, 1, fds };
	struct batch rest = { tracer, specs + 1, count - 1, fds + 1 };
	sigset_t all, old;
	pthread_t thread;
	void *result;

	for (size_t i = 0; i < count; i++)
		fds[i] = -1;

	/* The caller's signals are not for this thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);

	int failure = pthread_create(&thread, NULL, batch_run, &first);

	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (failure)
		return error_errno(failure, "cannot start a thread to load programs");

	struct sonde_error *error = batch_run(&rest);

	pthread_join(thread, &result);
	return error_first(result, error);
}
