/* Does two jobs at once. */
#include "runtime/both.h"

#include <pthread.h>
#include <signal.h>

#include "base/memory.h"

/* Each job has its own guard, so that neither is left running when memory runs out. */
static void *job_run(void *argument)
{
	const struct job *job = argument;

	return memory_guard(job->run, job->context);
}

struct sonde_error *both_run(struct job aside, struct job here)
{
	sigset_t all, old;
	pthread_t thread;
	void *result;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);

	bool has_thread = !pthread_create(&thread, NULL, job_run, &aside);

	pthread_sigmask(SIG_SETMASK, &old, NULL);

	struct sonde_error *error = job_run(&here);

	if (has_thread)
		pthread_join(thread, &result);
	else
		result = job_run(&aside);
	return error_first(result, error);
}
