/* The options that choose and lay out the lines of `trace`. */
#include "columns.h"

#include "base/clock.h"

const struct option_row selection_rows[] = {
	{ 'n', "name", "TEXT", "only threads whose name contains this",
	  OPTION_STRING(struct column_settings, selection.name) },
	{ 'f', "msg-filter", "TEXT", "only events whose message contains this",
	  OPTION_STRING(struct column_settings, selection.message) },
	{ 'M', "max-events", "N", "stop after so many events",
	  OPTION_INTEGER(struct column_settings, selection.max_events, 1, INT64_MAX) },
	{},
};

const struct option_row column_rows[] = {
	{ 'A', "aggregate", NULL, "count equal messages and stacks, and print them at the end",
	  OPTION_FLAG(struct column_settings, tally) },
	{ 't', "timestamp", NULL, "show the seconds since the start",
	  OPTION_FLAG(struct column_settings, timestamp) },
	{ 'u', "unix-timestamp", NULL, "with --timestamp, show Unix time",
	  OPTION_FLAG(struct column_settings, unix_timestamp) },
	{ 'T', "time", NULL, "show the time of day; lines of system calls show the monotonic clock",
	  OPTION_FLAG(struct column_settings, time) },
	{ 'C', "print_cpu", NULL, "show the CPU", OPTION_FLAG(struct column_settings, cpu) },
	{ 0, "print-cpu", NULL, NULL, OPTION_FLAG(struct column_settings, cpu) },
	{ 'a', "address", NULL, "show the address of each stack frame",
	  OPTION_FLAG(struct column_settings, addresses) },
	{},
};

const struct option_row table_rows[] = {
	{ 0, "interval", "TIME", "print and empty aggregates this often",
	  OPTION_DURATION(struct table_settings, interval, NS_PER_S) },
	{ 0, "top", "N", "print only the first N rows of each aggregate's table",
	  OPTION_INTEGER(struct table_settings, top, 1, INT64_MAX) },
	{},
};

struct text_options columns_text_options(const struct column_settings *settings)
{
	struct text_options text = { TEXT_COLUMNS, .cpu = settings->cpu,
				     .addresses = settings->addresses };

	if (settings->timestamp)
		text.time = settings->unix_timestamp ? TIME_UNIX : TIME_RELATIVE;
	else if (settings->time)
		text.time = TIME_CLOCK;
	return text;
}
