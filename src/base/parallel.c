/* Does several jobs at once. */
#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "base/memory.h"

/* The jobs of one parallel_run_all(). */
struct team {
	pthread_mutex_t lock;
	/* Memory ran out during a turn, so what they share is fit only to be freed. */
	bool is_broken;
};

struct team_part {
	struct team *team;
	const struct job *jobs;
	size_t count;
};

/* Like the memory guard, these belong to the thread's call stack. */
static __thread struct team *own_team;
static __thread bool is_in_turn;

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

int thread_start(pthread_t *thread, void *(*body)(void *context), void *context)
{
	sigset_t all, old;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);

	int number = pthread_create(thread, NULL, body, context);

	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return number;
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

bool turn_begin(void)
{
	if (!own_team || is_in_turn)
		return false;
	pthread_mutex_lock(&own_team->lock);
	is_in_turn = true;
	if (own_team->is_broken)
		memory_exhausted();
	return true;
}

void turn_end(const bool *has_turn)
{
	if (!*has_turn)
		return;
	is_in_turn = false;
	pthread_mutex_unlock(&own_team->lock);
}

/* By halves, so that no one thread has to start them all. */
static struct sonde_error *team_run(void *context)
{
	const struct team_part *part = context;
	struct team_part low = { part->team, part->jobs, part->count / 2 };
	struct team_part high = { part->team, low.jobs + low.count, part->count - low.count };

	if (part->count > 1)
		return parallel_run((struct job){ team_run, &high },
				    (struct job){ team_run, &low });
	own_team = part->team;

	struct sonde_error *error = memory_guard(part->jobs->run, part->jobs->context);

	if (is_in_turn) {
		part->team->is_broken = true;
		turn_end(&is_in_turn);
	}
	own_team = NULL;
	return error;
}

struct sonde_error *parallel_run_all(const struct job *jobs, size_t count)
{
	struct team team = { .lock = PTHREAD_MUTEX_INITIALIZER };

	return team_run(&(struct team_part){ &team, jobs, count });
}
