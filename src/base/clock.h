/* Time in nanoseconds. Events are stamped with CLOCK_MONOTONIC. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* For whatever is compared with the time of an event. A time namespace moves only clock_now(). */
uint64_t clock_of_events(void);

/* Each tracer calls this first, since a library's process may have changed its namespace. */
void clock_align(void);
