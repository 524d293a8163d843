/* Spends known times in known functions. The first argument names what it does. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa, aligned(64)))

static volatile long sink;
static int there[2], back[2];

static long microseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void spin(long time)
{
	long end = microseconds(CLOCK_THREAD_CPUTIME_ID) + time;

	while (microseconds(CLOCK_THREAD_CPUTIME_ID) < end)
		for (int i = 0; i < 100000; i++)
			sink++;
}

/* The two of each pair have frames of one size, so that only their stacks' bytes differ. */
#define SPINNER(name)                                                                              \
	KEPT static void name(long time)                                                           \
	{                                                                                          \
		spin(time);                                                                        \
	}
#define SLEEPER(name)                                                                              \
	KEPT static long name(long time)                                                           \
	{                                                                                          \
		long start = microseconds(CLOCK_MONOTONIC);                                        \
		usleep(time);                                                                      \
		return microseconds(CLOCK_MONOTONIC) - start;                                      \
	}

SPINNER(heavy)
SPINNER(light)
SLEEPER(long_nap)
SLEEPER(short_nap)

KEPT static void await(int fd)
{
	char byte;

	sink += read(fd, &byte, 1);
}

KEPT static void ring_bell(int fd)
{
	sink += write(fd, "", 1);
}

KEPT static void *echo(void *unused)
{
	for (;;) {
		await(there[0]);
		ring_bell(back[1]);
	}
	return unused;
}

KEPT static void *idle(void *unused)
{
	pause();
	sink++;
	return unused;
}

KEPT static void stop_self(void)
{
	raise(SIGSTOP);
	sink++;
}

KEPT static void deep(int depth)
{
	if (depth)
		deep(depth - 1);
	else
		heavy(200000);
	sink++;
}

int main(int argc, char **argv)
{
	long first = argc > 2 ? atol(argv[2]) : 0, second = argc > 3 ? atol(argv[3]) : 0;
	long start = microseconds(CLOCK_MONOTONIC), long_time = 0, short_time = 0, trips = 0;
	pthread_t thread;

	if (pipe(there) || pipe(back))
		return 1;
	if (!strcmp(argv[1], "spin")) {
		for (int i = 0; i < 10; i++)
			heavy(first * 100), light(second * 100);
	} else if (!strcmp(argv[1], "shares")) {
		/*
		 * Each millisecond is drawn by lot, so no load on the machine can favour one side.
		 */
		while (microseconds(CLOCK_THREAD_CPUTIME_ID) < second * 1000)
			(random() % 100 < first ? heavy : light)(1000);
	} else if (!strcmp(argv[1], "mixed")) {
		heavy(400000);
		long_time = long_nap(600000);
		short_time = short_nap(200000);
	} else if (!strcmp(argv[1], "busy")) {
		pthread_create(&thread, NULL, echo, NULL);
		for (; microseconds(CLOCK_MONOTONIC) < start + first * 1000; trips++) {
			ring_bell(there[1]);
			await(back[0]);
			if (trips % 64 == 0)
				short_time += short_nap(100), long_time += long_nap(900);
		}
	} else if (!strcmp(argv[1], "wake")) {
		pthread_create(&thread, NULL, echo, NULL);
		long_time = long_nap(300000);
		ring_bell(there[1]);
		await(back[0]);
	} else if (!strcmp(argv[1], "idle")) {
		for (int i = 0; i < first; i++)
			pthread_create(&thread, NULL, idle, NULL);
		puts("ready");
		fflush(stdout);
		second ? stop_self() : await(0);
		long_nap(100000000);
	} else {
		deep(300);
	}
	printf("{\"long_nap\":%ld,\"short_nap\":%ld,\"trips\":%ld,\"all\":%ld}\n", long_time,
	       short_time, trips, microseconds(CLOCK_MONOTONIC) - start);
	return 0;
}
