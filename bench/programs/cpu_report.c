/* A library to preload, which has any program say at its end how much CPU time it has taken. */
#include <stdio.h>
#include <unistd.h>

#include "../../src/base/clock.h"

/* Some programs close their standard error before they end. */
static int report;

__attribute__((constructor)) static void report_open(void)
{
	report = dup(STDERR_FILENO);
}

__attribute__((destructor)) static void report_write(void)
{
	dprintf(report, "cpu_s=%.6f\n", (double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_S);
}
