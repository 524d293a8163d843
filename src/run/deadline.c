/* Switches tracing off after a time, even if the reader is stalled or busy elsewhere just then. */
#include "run/deadline.h"

#include <errno.h>

#include "base/clock.h"
#include "base/parallel.h"

static void *deadline_wait(void *argument)
{
	struct deadline *deadline = argument;

	if (TEMP_FAILURE_RETRY(
		    sem_clockwait(&deadline->cancelled, CLOCK_MONOTONIC, &deadline->time))) {
		tracer_switch_off(deadline->tracer);
		deadline->has_passed = true;
	}
	return NULL;
}

struct sonde_error *deadline_start(struct deadline *deadline, struct tracer *tracer,
				   uint64_t duration)
{
	uint64_t time = clock_read(CLOCK_MONOTONIC) + duration;

	deadline->tracer = tracer;
	deadline->time = (struct timespec){ (time_t)(time / NS_PER_S), (long)(time % NS_PER_S) };
	sem_init(&deadline->cancelled, 0, 0);

	int number = thread_start(&deadline->thread, deadline_wait, deadline);

	if (!number)
		return NULL;
	deadline->tracer = NULL;
	return error_errno(number, "cannot start a timer");
}

void deadline_cancel(struct deadline *deadline)
{
	if (!deadline->tracer)
		return;
	sem_post(&deadline->cancelled);
	pthread_join(deadline->thread, NULL);
	deadline->tracer = NULL;
}
