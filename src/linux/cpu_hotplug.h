/*
 * CPUs that come and go. A perf event of a CPU cannot be opened while that is offline, and stops
 * for good when it goes offline, as in a suspend, even if the CPU is back a moment later.
 */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

/* How often such events are checked. Each check interrupts the event's CPU. */
#define CPU_CHECK_INTERVAL (250 * NS_PER_MS)

/* This waits for a CPU that is starting, on which an event could be opened but would never run. */
bool cpu_is_online(int cpu);

/* The event's `read_format` must be PERF_FORMAT_TOTAL_TIME_ENABLED. False for -1. */
bool cpu_event_runs(int fd);
