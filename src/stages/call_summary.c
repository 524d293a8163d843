/* The summary of system calls, and the stage that makes it from joined calls. */
#include "stages/call_summary.h"

#include <math.h>

#include "base/vector.h"
#include "event/call.h"
#include "event/call_summary.h"
#include "event/value.h"
#include "linux/constants.h"
#include "stages/calls.h"

#define ORIGIN_FIELDS 2

struct errno_count {
	char name[24];
	uint64_t count;
};

struct call_row {
	const char *name;
	struct call_times times;
	uint64_t errors;
	bool has_unfinished;
	uint64_t unfinished;
	struct map errnos; /* of struct errno_count */
};

struct summed_thread {
	uint32_t pid, tid;
	uint64_t time, calls;
	char comm[COMM_SIZE];
	const char *origin[ORIGIN_FIELDS]; /* NULL where the calls did not say */
	struct map rows;
};

static const struct shape shape_errno_name = { SHAPE_STRING,
					       .size = offsetof(struct errno_count, count) };
static const struct member errno_members[] = {
	{ "error", .shape = &shape_errno_name },
	{ "count", &shape_u64, .bit_offset = 8 * offsetof(struct errno_count, count) },
};
static const struct shape shape_errno_count = { SHAPE_STRUCT, .size = sizeof(struct errno_count),
						.members = errno_members, .member_count = 2 };
static const struct shape shape_errnos = { SHAPE_ARRAY, .element = &shape_errno_count };

static const struct field row_fields[SUMMARY_FIELDS + ORIGIN_FIELDS] = {
	[SUMMARY_NAME] = { "syscall", .shape = &shape_string },
	[SUMMARY_CALLS] = { "calls", .shape = &shape_u64 },
	[SUMMARY_ERRORS] = { "errors", .shape = &shape_u64 },
	[SUMMARY_TOTAL] = { "total_ns", .shape = &shape_u64 },
	[SUMMARY_MIN] = { "min_ns", .shape = &shape_u64 },
	[SUMMARY_AVERAGE] = { "avg_ns", .shape = &shape_u64 },
	[SUMMARY_MAX] = { "max_ns", .shape = &shape_u64 },
	[SUMMARY_DEVIATION] = { "stddev_ns", .shape = &shape_u64 },
	[SUMMARY_ERRNOS] = { "errnos", .shape = &shape_errnos },
	[SUMMARY_UNFINISHED] = { "unfinished_ns", .shape = &shape_u64 },
	[SUMMARY_THREAD_RANK] = { "thread_rank", &shape_u64, .role = ROLE_HIDDEN },
	[SUMMARY_THREAD_CALLS] = { "thread_calls", &shape_u64, .role = ROLE_HIDDEN },
	[SUMMARY_ALL_CALLS] = { "all_calls", &shape_u64, .role = ROLE_HIDDEN },
	{ "host", &shape_string, .role = ROLE_CONTEXT },
	{ "boot", &shape_string, .role = ROLE_CONTEXT },
};
static const struct schema row_schema = { EVENT_CALL_SUMMARY, "syscalls", .fields = row_fields,
					  .field_count = SUMMARY_FIELDS };
static const struct schema origin_row_schema = { EVENT_CALL_SUMMARY, "syscalls",
						 .fields = row_fields,
						 .field_count = ARRAY_SIZE(row_fields) };

/* Threads of merged recordings may have the same ids, and only this tells them apart. */
static void origin_keep(struct call_summary *summary, struct summed_thread *thread,
			const struct schema *schema, const struct record *record)
{
	for (size_t i = 0; i < ORIGIN_FIELDS; i++) {
		int index = schema_find(schema, row_fields[SUMMARY_FIELDS + i].name);

		if (index < 0 || schema->fields[index].role != ROLE_CONTEXT)
			continue;

		struct value value = record_field(schema, record, index);

		if (value.data) {
			thread->origin[i] = arena_strndup(&summary->arena, (const char *)value.data,
							  value.size);
			summary->has_origins = true;
		}
	}
}

static void errno_add(struct arena *arena, struct call_row *row, int error, uint64_t count)
{
	struct errno_count *known = map_get(&row->errnos, error);

	if (!known) {
		known = arena_new(arena, struct errno_count);
		if (errno_name(error))
			snprintf(known->name, sizeof(known->name), "%s", errno_name(error));
		else
			snprintf(known->name, sizeof(known->name), "%d", error);
		map_put(&row->errnos, error, known);
	}
	known->count += count;
	row->errors += count;
}

void call_summary_add(struct call_summary *summary, const struct call_sample *sample)
{
	struct summed_thread *thread = map_get(&summary->threads, sample->thread);

	if (!thread) {
		thread = arena_new(&summary->arena, struct summed_thread);
		thread->pid = sample->pid;
		thread->tid = sample->tid;
		if (sample->schema)
			origin_keep(summary, thread, sample->schema, sample->record);
		map_put(&summary->threads, sample->thread, thread);
	}
	if (sample->time >= thread->time) {
		thread->time = sample->time;
		memcpy(thread->comm, sample->comm, COMM_SIZE);
	}

	struct call_row *row = map_get_string(&thread->rows, sample->name);

	if (!row) {
		row = arena_new(&summary->arena, struct call_row);
		row->name = arena_strdup(&summary->arena, sample->name);
		row->times.min = UINT64_MAX;
		map_put_string(&thread->rows, row->name, row);
	}
	if (sample->is_unfinished) {
		row->has_unfinished = true;
		row->unfinished = sample->unfinished;
		return;
	}
	thread->calls += sample->times.calls;
	row->times.calls += sample->times.calls;
	row->times.total += sample->times.total;
	row->times.min = MIN(row->times.min, sample->times.min);
	row->times.max = MAX(row->times.max, sample->times.max);
	row->times.squares += sample->times.squares;
	if (sample->error)
		errno_add(&summary->arena, row, sample->error, sample->times.calls);
}

static int order(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int thread_compare(const void *left, const void *right)
{
	const struct summed_thread *a = *(void *const *)left, *b = *(void *const *)right;

	return order(a->calls, b->calls) ?: order(a->tid, b->tid);
}

static int row_compare(const void *left, const void *right)
{
	const struct call_row *a = *(void *const *)left, *b = *(void *const *)right;

	return order(b->times.total + b->unfinished, a->times.total + a->unfinished)
		       ?: strcmp(a->name, b->name);
}

static int errno_compare(const void *left, const void *right)
{
	const struct errno_count *a = left, *b = right;

	return order(b->count, a->count) ?: strcmp(a->name, b->name);
}

/* The map's values, to be freed. */
static void **values_sorted(const struct map *map, int (*compare)(const void *, const void *))
{
	void **values = memory_resize(NULL, map->count + 1, sizeof(*values));
	size_t count = 0;

	map_for_each(entry, map)
		values[count++] = entry->value;
	qsort(values, count, sizeof(*values), compare);
	return values;
}

static uint64_t deviation(const struct call_times *times)
{
	if (times->calls < 2)
		return 0;

	long double spread =
		times->squares - (long double)times->total * times->total / times->calls;

	return spread > 0 ? llroundl(sqrtl(spread / (times->calls - 1))) : 0;
}

static void row_fill(struct builder *builder, const struct call_row *row, bool errnos)
{
	AUTO_VECTOR VECTOR(struct errno_count) counts = {};

	builder_set_data(builder, SUMMARY_NAME, row->name, strlen(row->name));
	builder_set_int(builder, SUMMARY_CALLS, row->times.calls);
	builder_set_int(builder, SUMMARY_ERRORS, row->errors);
	builder_set_int(builder, SUMMARY_TOTAL, row->times.total);
	builder_set_int(builder, SUMMARY_MIN, row->times.calls ? row->times.min : 0);
	builder_set_int(builder, SUMMARY_AVERAGE, row->times.total / (row->times.calls ?: 1));
	builder_set_int(builder, SUMMARY_MAX, row->times.max);
	builder_set_int(builder, SUMMARY_DEVIATION, deviation(&row->times));
	if (row->has_unfinished)
		builder_set_int(builder, SUMMARY_UNFINISHED, row->unfinished);
	if (!errnos)
		return;
	map_for_each(entry, &row->errnos)
		vector_push(&counts, *(struct errno_count *)entry->value);
	vector_sort(&counts, errno_compare);
	builder_set_data(builder, SUMMARY_ERRNOS, counts.items,
			 counts.count * sizeof(*counts.items));
}

static void origin_fill(struct builder *builder, const struct summed_thread *thread)
{
	for (size_t i = 0; i < ORIGIN_FIELDS; i++)
		if (thread->origin[i])
			builder_set_data(builder, SUMMARY_FIELDS + i, thread->origin[i],
					 strlen(thread->origin[i]));
}

struct sonde_error *call_summary_deliver(struct call_summary *summary, bool errnos, uint64_t time,
					 struct sink *sink)
{
	AUTO_FREE void **threads = values_sorted(&summary->threads, thread_compare);
	AUTO_FREE struct builder builder = {};
	const struct schema *schema = summary->has_origins ? &origin_row_schema : &row_schema;
	uint64_t all_calls = 0;

	map_for_each(entry, &summary->threads)
		all_calls += ((struct summed_thread *)entry->value)->calls;
	for (size_t rank = 0; rank < summary->threads.count; rank++) {
		const struct summed_thread *thread = threads[rank];
		AUTO_FREE void **rows = values_sorted(&thread->rows, row_compare);
		struct record header = { .time = time, .pid = thread->pid, .tid = thread->tid };

		memcpy(header.comm, thread->comm, COMM_SIZE);
		for (size_t i = 0; i < thread->rows.count; i++) {
			if (rank + 1 == summary->threads.count && i + 1 == thread->rows.count)
				header.flags = RECORD_LAST_ROW;
			builder_start(&builder, schema, &header);
			row_fill(&builder, rows[i], errnos);
			origin_fill(&builder, thread);
			if (!i) {
				builder_set_int(&builder, SUMMARY_THREAD_RANK, rank);
				builder_set_int(&builder, SUMMARY_THREAD_CALLS, thread->calls);
				builder_set_int(&builder, SUMMARY_ALL_CALLS, all_calls);
			}
			TRY(sink_event(sink, schema, builder.record));
		}
	}
	return NULL;
}

void call_summary_free(struct call_summary *summary)
{
	map_for_each(entry, &summary->threads) {
		struct summed_thread *thread = entry->value;

		map_for_each(row, &thread->rows)
			map_free(&((struct call_row *)row->value)->errnos);
		map_free(&thread->rows);
	}
	map_free(&summary->threads);
	arena_free(&summary->arena);
}

struct summary_stage {
	struct sink sink;
	bool pass, errnos;
	uint64_t time;
	struct call_summary summary;
};

/* As in the kernel, a call counts when it returns, for as long as it was seen to last. */
static void call_count(struct summary_stage *stage, const struct schema *schema,
		       const struct record *record)
{
	int result = schema_find_role(schema, ROLE_RESULT);
	int duration = schema_find_role(schema, ROLE_DURATION);

	if (result < 0 || duration < 0 || record_state(record, result) == VALUE_FAULT ||
	    call_is_final(schema))
		return;

	uint64_t time = call_elapsed(record, duration);
	struct call_sample sample = {
		.thread = record_key(record, record->tid),
		.pid = record->pid,
		.tid = record->tid,
		.time = record->time,
		.comm = record->comm,
		.name = schema->name,
		.error = result_errno(record_field(schema, record, result)),
		.times = { 1, time, time, time, (long double)time * time },
		.is_unfinished = record_state(record, result) == VALUE_ABSENT,
		.unfinished = time,
		.schema = schema,
		.record = record,
	};

	call_summary_add(&stage->summary, &sample);
}

static struct sonde_error *summary_event(struct sink *sink, const struct schema *schema,
					 const struct record *record)
{
	struct summary_stage *stage = container_of(sink, struct summary_stage, sink);

	stage->time = MAX(stage->time, record->time);
	if (schema->kind == EVENT_CALL || schema->kind == EVENT_CALL_CONTINUED)
		call_count(stage, schema, record);
	return stage->pass ? sink_event(sink->next, schema, record) : NULL;
}

static struct sonde_error *summary_finish(struct sink *sink, const struct totals *totals)
{
	struct summary_stage *stage = container_of(sink, struct summary_stage, sink);
	struct sonde_error *error =
		call_summary_deliver(&stage->summary, stage->errnos, stage->time, sink->next);

	return error_first(error, sink_finish(sink->next, totals));
}

static void summary_free(struct sink *sink)
{
	struct summary_stage *stage = container_of(sink, struct summary_stage, sink);

	sink_free(sink->next);
	call_summary_free(&stage->summary);
	free(stage);
}

struct sink *call_summary_stage_new(bool pass, bool errno_summary, struct sink *next)
{
	static const struct sink_ops ops = {
		.event = summary_event,
		.finish = summary_finish,
		.free = summary_free,
	};
	struct summary_stage *stage = memory_new(struct summary_stage);

	stage->sink = (struct sink){ &ops, .next = next };
	stage->pass = pass;
	stage->errnos = errno_summary;
	return &stage->sink;
}
