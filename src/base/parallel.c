/* Does two jobs at once. */
#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "base/memory.h"

/* Each job has its own guard, so that neither is left running when memory runs out. */
static void *job_run(void *argument)
{
	const struct job *job = argument;

	return memory_guard(job->run, job->context);
}

/*
 * The kernel often starts a thread on its maker's CPU, and takes milliseconds to move it. So this
 * one starts on another, and is then free again, in case those are busy.
 */
static bool thread_start_aside(pthread_t *thread, struct job *job)
{
	cpu_set_t allowed, others;
	pthread_attr_t attributes;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return !pthread_create(thread, NULL, job_run, job);
	others = allowed;
	CPU_CLR(sched_getcpu(), &others);
	pthread_attr_init(&attributes);

	/* With no other CPU this fails, and a thread would gain nothing. */
	bool started = !pthread_attr_setaffinity_np(&attributes, sizeof(others), &others) &&
		       !pthread_create(thread, &attributes, job_run, job);

	if (started)
		pthread_setaffinity_np(*thread, sizeof(allowed), &allowed);
	pthread_attr_destroy(&attributes);
	return started;
}

struct sonde_error *parallel_run(struct job aside, struct job here)
{
	sigset_t all, old;
	pthread_t thread;
	void *result;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);

	bool has_thread = thread_start_aside(&thread, &aside);

	pthread_sigmask(SIG_SETMASK, &old, NULL);

	struct sonde_error *error = job_run(&here);

	if (has_thread)
		pthread_join(thread, &result);
	else
		result = job_run(&aside);
	return error_first(result, error);
}
