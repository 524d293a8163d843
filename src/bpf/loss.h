/* Why an event was lost. The kernel side and the tracer both count by these. */
#pragma once

/* event/loss.c has a name and a message for each. */
enum loss_cause {
	LOST_UNKNOWN, /* in a recording that does not say */
	LOST_BUFFER_FULL,
	LOST_TABLE_FULL,
	LOST_RETURN_MISSED,
	LOST_SKIPPED,
	LOST_NO_MEMORY,
	LOST_ARGUMENTS_GONE,
	LOST_SWITCH_MISSED,
	LOST_OVERWRITTEN,
	LOST_CAUSES
};
