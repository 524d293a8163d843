/*
 * Stages for system calls, live or replayed. They know a call by its schemas alone, pass all
 * other events on as they are, and take `next` over.
 */
#pragma once

#include "event/sink.h"

/*
 * Turns entries and exits into EVENT_CALL. With `show_blocked`, a call that has not returned
 * after a moment comes as EVENT_CALL_BLOCKED, and later as EVENT_CALL_CONTINUED. The result is
 * absent if the call did not return, and a fault if its exit was lost.
 */
struct sink *call_join_stage_new(bool show_blocked, struct sink *next);

/* The same, but every call that can return comes as EVENT_CALL_BLOCKED as soon as it begins. */
struct sink *call_starts_stage_new(struct sink *next);

/*
 * How long a joined call took, given the index of its duration. If its start or its end was not
 * seen, the duration is absent, and its slot holds how long the call was seen to last.
 */
static inline uint64_t call_elapsed(const struct record *record, int duration)
{
	return duration < 0 ? 0 : record->slots[duration];
}

/*
 * For sinks that take calls unjoined: gives entries the inputs that were only readable at exit.
 * `wait_max` is in nanoseconds, or 0 unless events are to wait less than a quarter of a second.
 */
struct sink *call_patch_stage_new(struct sink *next, uint64_t wait_max);

struct call_selection {
	bool only_failures;
	uint64_t min_duration;
	const char *const *only_paths; /* ends with NULL, or is NULL */
};

/* Selects among joined calls. Returns `next` if all would pass. */
struct sink *call_select_stage_new(const struct call_selection *selection,
				   const struct warnings *warnings, struct sink *next);

/* Counts joined calls, and ends with EVENT_CALL_SUMMARY rows. Without `pass`, only those go on. */
struct sink *call_summary_stage_new(bool pass, bool errno_summary, struct sink *next);
