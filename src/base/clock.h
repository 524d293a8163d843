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

/* How far a time namespace puts this process's CLOCK_MONOTONIC ahead of the events' clock. */
int64_t clock_lead(void);

/* For comparing with the times of events. It reads a file, so it is not for each of them. */
static inline uint64_t clock_of_events(void)
{
	int64_t lead = clock_lead();

	return clock_now() - lead;
}
