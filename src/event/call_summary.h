/* The fields of an EVENT_CALL_SUMMARY row, for the stage that makes it and for the sinks. */
#pragma once

enum call_summary_field {
	SUMMARY_NAME,
	SUMMARY_CALLS,
	SUMMARY_ERRORS,
	SUMMARY_TOTAL, /* the times are in nanoseconds */
	SUMMARY_MIN,
	SUMMARY_AVERAGE,
	SUMMARY_MAX,
	SUMMARY_DEVIATION, /* of the sample */
	SUMMARY_ERRNOS,	   /* an array of a name and a count; absent unless asked for */
	/* How long a call that had not returned by the end had lasted; or absent. */
	SUMMARY_UNFINISHED,

	/* Hidden, and absent but in a thread's first row. */
	SUMMARY_THREAD_RANK,
	SUMMARY_THREAD_CALLS,
	SUMMARY_ALL_CALLS,
	SUMMARY_FIELDS, /* contexts may follow */
};
