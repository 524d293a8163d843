/*
 * Runs a script's interval and signal probes from a thread. A perf timer will not do: the kernel
 * drops its tick without a word if it interrupts another BPF program, and with it an exit().
 */
#include "sources/probes/script_clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/parallel.h"

/* As for the kernel's own sampling timers. */
#define PERIOD_MIN (10 * NS_PER_US)

void script_clock_add(struct script_clock *clock, const struct target *target, struct source *probe)
{
	struct alarm alarm = { .probe = probe };
	sigset_t set;

	if (target->kind == TARGET_SIGNAL) {
		alarm.signal = (int)target->number;
		sigemptyset(&set);
		sigaddset(&set, alarm.signal);
		pthread_sigmask(SIG_BLOCK, &set, NULL);
	} else {
		alarm.period =
			MAX(target->is_frequency ? NS_PER_S / target->number : target->number,
			    PERIOD_MIN);
	}
	vector_push(&clock->alarms, alarm);
}

static void alarm_ring(struct script_clock *clock, const struct alarm *alarm)
{
	if (!*clock->exits)
		clock->failure = probe_call(alarm->probe) ?: clock->failure;
}

/* Of those that are due at the same time, the first in the script. NULL if there is no interval. */
static struct alarm *alarm_next(const struct script_clock *clock)
{
	struct alarm *first = NULL;

	vector_for_each(alarm, &clock->alarms) {
		if (alarm->period && (!first || alarm->next < first->next))
			first = alarm;
	}
	return first;
}

static void signals_take(struct script_clock *clock)
{
	struct signalfd_siginfo taken;

	while (read(clock->signals, &taken, sizeof(taken)) > 0) {
		vector_for_each(alarm, &clock->alarms) {
			if (alarm->signal == (int)taken.ssi_signo)
				alarm_ring(clock, alarm);
		}
	}
}

/*
 * A tick that comes late is still run, so an interval fires once for each period that has passed.
 */
static void *clock_run(void *context)
{
	struct script_clock *clock = context;
	struct pollfd waited[] = { { clock->stop, POLLIN, 0 }, { clock->signals, POLLIN, 0 } };

	while (!*clock->exits && !waited[0].revents) {
		struct alarm *alarm = alarm_next(clock);
		uint64_t now = clock_now(),
			 left = alarm && alarm->next > now ? alarm->next - now : 0;
		struct timespec wait = { (time_t)(left / NS_PER_S), (long)(left % NS_PER_S) };
		int ready = ppoll(waited, ARRAY_SIZE(waited), alarm ? &wait : NULL, NULL);

		if (ready > 0) {
			signals_take(clock);
		} else if (!ready && alarm) {
			alarm->next += alarm->period;
			alarm_ring(clock, alarm);
		}
	}
	return NULL;
}

struct sonde_error *script_clock_start(struct script_clock *clock, const volatile uint64_t *exits)
{
	uint64_t now = clock_now();
	sigset_t wanted;

	if (!clock->alarms.count)
		return NULL;
	sigemptyset(&wanted);
	vector_for_each(alarm, &clock->alarms) {
		alarm->next = now + alarm->period;
		if (alarm->signal)
			sigaddset(&wanted, alarm->signal);
	}
	clock->exits = exits;
	clock->stop = eventfd(0, EFD_CLOEXEC);
	clock->signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);

	int failure = clock->stop < 0 || clock->signals < 0 ? errno : 0;

	failure = failure ?: thread_start(&clock->thread, clock_run, clock);
	clock->is_running = !failure;
	if (!failure)
		return NULL;
	fd_close(&clock->stop);
	fd_close(&clock->signals);
	return error_errno(failure, "cannot start the timers");
}

void script_clock_stop(struct script_clock *clock)
{
	if (clock->is_running) {
		eventfd_write(clock->stop, 1);
		pthread_join(clock->thread, NULL);
		fd_close(&clock->stop);
		fd_close(&clock->signals);
	}
	clock->is_running = false;
	vector_free(&clock->alarms);
}
