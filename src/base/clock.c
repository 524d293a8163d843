/* The clock of the kernel-side programs, which a time namespace does not move. */
#include "base/clock.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"

#define OFFSETS_SIZE_MAX 4096
#define LEAD_UNKNOWN INT64_MIN

/* How far this process's CLOCK_MONOTONIC is ahead of the events' clock. */
static _Atomic int64_t lead = LEAD_UNKNOWN;

static int64_t lead_read(void)
{
	AUTO_BUFFER struct buffer text = {};

	error_free(file_read(AT_FDCWD, "/proc/self/timens_offsets", OFFSETS_SIZE_MAX, &text));

	char *line = strstr(buffer_string(&text), "monotonic");

	if (!line)
		return 0;

	int64_t seconds = strtoll(line + strlen("monotonic"), &line, 10);

	return seconds * (int64_t)NS_PER_S + strtoll(line, NULL, 10);
}

void clock_align(void)
{
	lead = lead_read();
}

uint64_t clock_of_events(void)
{
	if (unlikely(lead == LEAD_UNKNOWN))
		clock_align();
	return clock_now() - lead;
}
