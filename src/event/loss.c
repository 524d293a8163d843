/* Adds up losses and gaps, and explains each cause of a loss. */
#include "event/loss.h"

#include <inttypes.h>
#include <string.h>

static const struct {
	const char *name, *reason, *advice;
} causes[LOST_CAUSES] = {
	[LOST_UNKNOWN] = { "unknown", "the recording does not say why" },
	[LOST_BUFFER_FULL] = { "buffer_full", "a buffer was full" },
	[LOST_TABLE_FULL] = { "table_full", "a table had no room for more keys",
			      "aggregate by fewer keys, or over a shorter time" },
	[LOST_RETURN_MISSED] = { "return_missed", "calls began whose returns were never seen",
				 "a probe on the function's entry counts every call" },
	[LOST_SKIPPED] = { "skipped",
			   "the kernel skips a probe that is hit while another runs on that CPU",
			   "probe fewer functions that interrupts or the probes themselves call" },
	[LOST_NO_MEMORY] = { "no_memory", "a probe found no free memory to work in",
			     "capture less with each hit, or free some of the machine's memory" },
	[LOST_ARGUMENTS_GONE] = { "arguments_gone",
				  "a system call's arguments were to be read at its return, and "
				  "it did not return to the same program" },
	[LOST_SWITCH_MISSED] = { "switch_missed",
				 "the kernel did not report the end of a thread's wait for a CPU" },
	[LOST_OVERWRITTEN] = { "overwritten",
			       "the disk fell behind, and newer events took their place",
			       "enable fewer events, or raise --subbuf-size" },
};

const char *loss_cause_name(enum loss_cause cause)
{
	return causes[cause].name;
}

enum loss_cause loss_cause_find(const char *name)
{
	for (enum loss_cause cause = 0; cause < LOST_CAUSES; cause++)
		if (!strcmp(causes[cause].name, name))
			return cause;
	return LOST_UNKNOWN;
}

void totals_add_loss(struct totals *totals, enum loss_cause cause, uint64_t count)
{
	totals->lost += count;
	totals->lost_by[cause] += count;
}

void totals_add_gap(struct totals *totals, const struct gap *gap)
{
	if (totals->gap_count < GAPS_KEPT)
		totals->gaps[totals->gap_count] = *gap;
	totals->gap_count++;
}

void totals_warn_losses(const struct totals *totals, const struct warnings *warnings,
			const char *buffer_advice)
{
	for (enum loss_cause cause = 0; cause < LOST_CAUSES; cause++) {
		const char *advice =
			cause == LOST_BUFFER_FULL ? buffer_advice : causes[cause].advice;
		uint64_t count = totals->lost_by[cause];

		if (count)
			warn_user(warnings, "%" PRIu64 " event%s lost: %s%s%s", count,
				  count == 1 ? " was" : "s were", causes[cause].reason,
				  advice ? "; " : "", advice ?: "");
	}
}
