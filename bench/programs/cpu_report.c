/* A library to preload, which has any program say at its end how much CPU time it has taken. */
#include <unistd.h>

#include "../../src/base/clock.h"

/* Some programs close their standard error before they end. */
static int report;

__attribute__((constructor)) static void report_open(void)
{
	report = dup(STDERR_FILENO);
}

/* printf() would call libc's functions more or less often by the digits, and those are counted. */
__attribute__((destructor)) static void report_write(void)
{
	char text[] = "cpu_s=000000.000000000\n";
	uint64_t time = clock_read(CLOCK_PROCESS_CPUTIME_ID);

	for (char *digit = text + sizeof(text) - 3; *digit != '='; digit--) {
		if (*digit == '.')
			continue;
		*digit = (char)('0' + time % 10);
		time /= 10;
	}
	if (write(report, text, sizeof(text) - 1) < 0)
		_exit(1);
}
