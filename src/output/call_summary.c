/* The text of the summary of system calls: a table for each thread. */
#include "output/call_summary.h"

#include <math.h>

#include "base/clock.h"
#include "event/call_summary.h"
#include "event/value.h"
#include "output/escape.h"
#include "output/put.h"

#define NAME_WIDTH 15

static const char heads[] =
	"   syscall            calls  errors  total       min       avg       max       stddev\n"
	"                                     (msec)    (msec)    (msec)    (msec)        (%)\n"
	"   --------------- --------  ------ -------- --------- --------- ---------     ------\n";

static double milliseconds(const struct record *record, enum call_summary_field field)
{
	return (double)record->slots[field] / NS_PER_MS;
}

static void host_show(struct buffer *out, const struct schema *schema, const struct record *record)
{
	int index = schema_find(schema, "host");
	struct value host = index < 0 ? (struct value){} : record_field(schema, record, index);

	if (host.data) {
		put_literal(out, " on ");
		escape_bare(out, host.data, host.size);
	}
}

static void thread_show(struct buffer *out, const struct schema *schema,
			const struct record *record)
{
	uint64_t calls = record->slots[SUMMARY_THREAD_CALLS];

	if (!record->slots[SUMMARY_THREAD_RANK])
		buffer_add_string(out, "\n Summary of events:\n");
	buffer_add_string(out, "\n ");
	escape_bare(out, record->comm, strnlen(record->comm, COMM_SIZE));
	buffer_printf(out, " (%u)", record->tid);
	host_show(out, schema, record);
	buffer_printf(out, ", %ju call%s, %.1f%%\n\n%s", (uintmax_t)calls, calls == 1 ? "" : "s",
		      100 * (double)calls / (double)(record->slots[SUMMARY_ALL_CALLS] ?: 1), heads);
}

static void errnos_show(struct buffer *out, struct value errnos)
{
	struct parts all = { .whole = errnos };
	struct value one, name, count;
	const char *member;

	while (parts_next(&all, &one, &member)) {
		struct parts pair = { .whole = one };

		if (parts_next(&pair, &name, &member) && parts_next(&pair, &count, &member)) {
			buffer_add_string(out, "\t\t\t\t");
			escape_bare(out, (const char *)name.data, name.size);
			buffer_printf(out, ": %ju\n", (uintmax_t)count.bits);
		}
	}
}

static void name_show(struct buffer *out, struct value name)
{
	buffer_add_string(out, "   ");

	size_t start = out->size;

	escape_bare(out, (const char *)name.data, name.size);
	put_column_end(out, start, NAME_WIDTH);
}

static void times_show(struct buffer *out, const struct record *record)
{
	double average = milliseconds(record, SUMMARY_AVERAGE);
	/* perf's last column is the standard error of the average, as a share of that. */
	double error = milliseconds(record, SUMMARY_DEVIATION) /
		       sqrt((double)record->slots[SUMMARY_CALLS]);

	buffer_printf(out, "%8ju %6ju %9.3f %9.3f %9.3f %9.3f %9.2f%%\n",
		      (uintmax_t)record->slots[SUMMARY_CALLS],
		      (uintmax_t)record->slots[SUMMARY_ERRORS], milliseconds(record, SUMMARY_TOTAL),
		      milliseconds(record, SUMMARY_MIN), average, milliseconds(record, SUMMARY_MAX),
		      average > 0 ? 100 * error / average : 0);
}

static void total_add(struct call_total *total, struct buffer *out, const struct record *record)
{
	total->threads += record_state(record, SUMMARY_THREAD_RANK) == VALUE_WHOLE;
	total->calls += record->slots[SUMMARY_CALLS];
	total->errors += record->slots[SUMMARY_ERRORS];
	total->time += record->slots[SUMMARY_TOTAL];
	if (!(record->flags & RECORD_LAST_ROW))
		return;
	buffer_printf(out, "\n Total: %ju call%s, %ju error%s and %.3f msec in %ju thread%s\n",
		      (uintmax_t)total->calls, total->calls == 1 ? "" : "s",
		      (uintmax_t)total->errors, total->errors == 1 ? "" : "s",
		      (double)total->time / NS_PER_MS, (uintmax_t)total->threads,
		      total->threads == 1 ? "" : "s");
	*total = (struct call_total){};
}

void call_summary_row(struct call_total *total, struct buffer *out, const struct schema *schema,
		      const struct record *record)
{
	if (schema->field_count < SUMMARY_FIELDS)
		return;

	struct value name = record_field(schema, record, SUMMARY_NAME);

	if (record_state(record, SUMMARY_THREAD_RANK) == VALUE_WHOLE)
		thread_show(out, schema, record);
	if (record->slots[SUMMARY_CALLS]) {
		name_show(out, name);
		times_show(out, record);
		errnos_show(out, record_field(schema, record, SUMMARY_ERRNOS));
	}
	if (record_state(record, SUMMARY_UNFINISHED) == VALUE_WHOLE) {
		name_show(out, name);
		buffer_printf(out, "%15s %9.3f\n", "unfinished",
			      milliseconds(record, SUMMARY_UNFINISHED));
	}
	total_add(total, out, record);
}
