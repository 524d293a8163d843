/* A workload times its own loop, so that a tracer's start-up and exit are left out. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "../../src/base/clock.h"

/* Stays busy between the steps, and gives the time of the steps alone. */
static inline uint64_t loop_with_gaps(int count, void (*step)(int number), uint64_t gap)
{
	uint64_t total = 0;

	for (int number = 0; number < count; number++) {
		uint64_t start = clock_now();

		step(number);

		uint64_t end = clock_now();

		total += end - start;
		while (clock_now() < end + gap)
			;
	}
	return total;
}

static inline uint64_t loop_at_once(int count, void (*step)(int number))
{
	uint64_t start = clock_now();

	for (int number = 0; number < count; number++)
		step(number);
	return clock_now() - start;
}

/* Calls `step` as many times as argv[1] says, with as long between the calls as GAP_NS says. */
static inline int loop_main(char **argv, void (*step)(int number))
{
	const char *gap = getenv("GAP_NS");
	int count = argv[1] ? atoi(argv[1]) : 1;
	uint64_t time = gap ? loop_with_gaps(count, step, atoi(gap)) : loop_at_once(count, step);

	fprintf(stderr, "ns_per_call=%.1f cpu_s=%.6f\n", (double)time / count,
		(double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_S);
	return 0;
}
