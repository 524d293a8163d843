/* A workload times its own loop, so that a tracer's start-up and exit are left out. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "../../src/base/clock.h"

/* Calls `step` as many times as argv[1] says. */
static inline int loop_main(char **argv, void (*step)(int number))
{
	int count = argv[1] ? atoi(argv[1]) : 1;
	uint64_t start = clock_now();

	for (int number = 0; number < count; number++)
		step(number);
	fprintf(stderr, "ns_per_call=%.1f cpu_s=%.6f\n", (double)(clock_now() - start) / count,
		(double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_S);
	return 0;
}
