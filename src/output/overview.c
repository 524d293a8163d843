/* The sink that says what a stream holds: its span, processes, counts by event, losses and gaps. */
#include "output/overview.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/vector.h"
#include "output/escape.h"
#include "output/json_totals.h"
#include "output/writer.h"

/* A build has thousands of processes. JSON lists them all. */
#define PROCESSES_SHOWN 20

struct event_count {
	const char *name, *kind;
	uint64_t events;
};

struct process_count {
	uint32_t pid, origin, threads;
	uint64_t events;
	char comm[COMM_SIZE];
	bool is_leader_seen;
};

struct overview {
	struct writer writer;
	struct overview_options options;
	uint64_t events, begin, end;
	struct map by_schema, by_name, by_pid, threads;
	VECTOR(struct event_count *) counts;
	VECTOR(struct process_count *) processes;
};

static const char *kind_name(const struct schema *schema)
{
	switch (schema->kind) {
	case EVENT_PROBE:
		return "probe";
	case EVENT_RETURN:
		return "return";
	case EVENT_TRACEPOINT:
		return "tracepoint";
	default:
		return kind_is_lifecycle(schema->kind) ? "process" : "syscall";
	}
}

/* Several schemas may have one name, as the variants of a call do. */
static struct event_count *event_count_of(struct overview *overview, const struct schema *schema)
{
	struct event_count *count = map_get(&overview->by_schema, (uintptr_t)schema);
	struct arena *arena = &overview->writer.printer.arena;

	if (count)
		return count;
	const char *key =
		arena_printf(arena, "%s %s", kind_name(schema), schema_event_name(schema));

	count = map_get_string(&overview->by_name, key);
	if (!count) {
		count = arena_new(arena, struct event_count);
		*count = (struct event_count){ .name = strchr(key, ' ') + 1,
					       .kind = kind_name(schema) };
		map_put_string(&overview->by_name, key, count);
		vector_push(&overview->counts, count);
	}
	map_put(&overview->by_schema, (uintptr_t)schema, count);
	return count;
}

static void process_add(struct overview *overview, const struct record *record)
{
	struct process_count *process = map_get(&overview->by_pid, record_key(record, record->pid));

	if (!process) {
		process = arena_new(&overview->writer.printer.arena, struct process_count);
		process->pid = record->pid;
		process->origin = record->flags >> RECORD_ORIGIN_SHIFT;
		map_put(&overview->by_pid, record_key(record, record->pid), process);
		vector_push(&overview->processes, process);
	}
	if (map_get(&overview->threads, record_key(record, record->tid)) != process) {
		map_put(&overview->threads, record_key(record, record->tid), process);
		process->threads++;
	}
	/* A process goes by its main thread's last name, which is the one that exec gave it. */
	process->is_leader_seen |= record->tid == record->pid;
	if (record->tid == record->pid || !process->is_leader_seen)
		memcpy(process->comm, record->comm, COMM_SIZE);
	process->events++;
}

static struct sonde_error *overview_start(struct sink *sink, const struct stream *stream)
{
	struct overview *overview = (struct overview *)sink;

	overview->begin = overview->end = stream->start_time;
	return writer_start(sink, stream);
}

static struct sonde_error *overview_tick(struct sink *sink, uint64_t time)
{
	struct overview *overview = (struct overview *)sink;

	overview->end = MAX(overview->end, time);
	return NULL;
}

static struct sonde_error *overview_event(struct sink *sink, const struct schema *schema,
					  const struct record *record)
{
	struct overview *overview = (struct overview *)sink;

	if (schema->kind == EVENT_CALL_BLOCKED)
		return NULL;
	overview->events++;
	event_count_of(overview, schema)->events++;
	process_add(overview, record);
	return overview_tick(sink, record->time);
}

static int count_compare(const void *left, const void *right)
{
	const struct event_count *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->events != b->events)
		return a->events < b->events ? 1 : -1;
	return strcmp(a->name, b->name) ?: strcmp(a->kind, b->kind);
}

static int process_compare(const void *left, const void *right)
{
	const struct process_count *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->events != b->events)
		return a->events < b->events ? 1 : -1;
	if (a->origin != b->origin)
		return a->origin < b->origin ? -1 : 1;
	return (a->pid > b->pid) - (a->pid < b->pid);
}

/* NULL unless several recordings are merged, whose processes only their hosts tell apart. */
static const char *host_of(const struct overview *overview, const struct process_count *process)
{
	size_t count = overview->options.host_count;

	return count > 1 && process->origin < count ? overview->options.hosts[process->origin]
						    : NULL;
}

static void json_write(struct overview *overview, const struct totals *totals)
{
	int64_t epoch_offset = overview->writer.stream.epoch_offset;
	struct buffer *out = &overview->writer.out;

	put_literal(out, "{\"overview\":{\"hosts\":[");
	for (size_t i = 0; i < overview->options.host_count; i++) {
		buffer_add_string(out, i ? "," : "");
		escape_json_name(out, overview->options.hosts[i]);
	}
	buffer_add_char(out, ']');
	json_time_member(out, "begin", overview->begin + epoch_offset);
	json_time_member(out, "end", overview->end + epoch_offset);
	buffer_printf(out, ",\"duration_ns\":%" PRIu64 ",\"processes\":[",
		      overview->end - overview->begin);
	vector_for_each(item, &overview->processes) {
		const struct process_count *process = *item;

		buffer_printf(out, "%s{\"pid\":%u,\"comm\":",
			      item == overview->processes.items ? "" : ",", process->pid);
		escape_json(out, process->comm, strnlen(process->comm, COMM_SIZE));
		if (host_of(overview, process)) {
			put_literal(out, ",\"host\":");
			escape_json_name(out, host_of(overview, process));
		}
		buffer_printf(out, ",\"threads\":%u,\"events\":%" PRIu64 "}", process->threads,
			      process->events);
	}
	put_literal(out, "],\"counts\":[");
	vector_for_each(count, &overview->counts) {
		buffer_add_string(out, count == overview->counts.items ? "{" : ",{");
		put_literal(out, "\"event\":");
		escape_json_name(out, (*count)->name);
		buffer_printf(out, ",\"kind\":\"%s\",\"events\":%" PRIu64 "}", (*count)->kind,
			      (*count)->events);
	}
	buffer_printf(out, "]}}\n{\"summary\":{\"events\":%" PRIu64 ",", overview->events);
	json_totals(out, totals, epoch_offset);
	put_literal(out, "}}\n");
}

static void text_span(struct overview *overview)
{
	time_t second =
		(time_t)((overview->begin + overview->writer.stream.epoch_offset) / NS_PER_S);
	struct buffer *out = &overview->writer.out;
	char text[64];
	struct tm local;

	put_literal(out, "Host       ");
	for (size_t i = 0; i < overview->options.host_count; i++) {
		buffer_add_string(out, i ? ", " : "");
		escape_name(out, overview->options.hosts[i]);
	}
	strftime(text, sizeof(text), "%F %T %z", localtime_r(&second, &local));
	buffer_printf(out, "\nStart      %s\nLength     ", text);
	put_duration(out, overview->end - overview->begin);
	buffer_add_char(out, '\n');
}

static void text_totals(struct buffer *out, const struct totals *totals)
{
	buffer_printf(out, "Lost       %" PRIu64, totals->lost);
	for (enum loss_cause cause = 0; cause < LOST_CAUSES; cause++)
		if (totals->lost_by[cause])
			buffer_printf(out, ", %s %" PRIu64, loss_cause_name(cause),
				      totals->lost_by[cause]);
	buffer_printf(out, "\nGaps       %zu\n", totals->gap_count);
	for (size_t i = 0; i < MIN(totals->gap_count, GAPS_KEPT); i++) {
		put_literal(out, "  ");
		escape_name(out, totals->gaps[i].cause);
		put_literal(out, ": ");
		escape_name(out, totals->gaps[i].message);
		buffer_add_char(out, '\n');
	}
}

static void text_write(struct overview *overview, const struct totals *totals)
{
	size_t shown = MIN(overview->processes.count, PROCESSES_SHOWN);
	struct buffer *out = &overview->writer.out;

	text_span(overview);
	buffer_printf(out, "Events     %" PRIu64 "\nProcesses  %zu\n", overview->events,
		      overview->processes.count);
	text_totals(out, totals);
	if (!overview->events)
		return;
	put_literal(out, "\n    EVENTS      PID  THREADS  COMM\n");
	for (size_t i = 0; i < shown; i++) {
		const struct process_count *process = overview->processes.items[i];

		buffer_printf(out, "%10" PRIu64 " %8u %8u  ", process->events, process->pid,
			      process->threads);
		escape_bare(out, process->comm, strnlen(process->comm, COMM_SIZE));
		if (host_of(overview, process)) {
			put_literal(out, " on ");
			escape_name(out, host_of(overview, process));
		}
		buffer_add_char(out, '\n');
	}
	if (shown < overview->processes.count)
		buffer_printf(out, "    and %zu more, which --format json lists\n",
			      overview->processes.count - shown);
	put_literal(out, "\n    EVENTS  KIND        EVENT\n");
	vector_for_each(count, &overview->counts) {
		buffer_printf(out, "%10" PRIu64 "  %-10s  ", (*count)->events, (*count)->kind);
		escape_name(out, (*count)->name);
		buffer_add_char(out, '\n');
	}
}

static struct sonde_error *overview_finish(struct sink *sink, const struct totals *totals)
{
	struct overview *overview = (struct overview *)sink;

	vector_sort(&overview->counts, count_compare);
	vector_sort(&overview->processes, process_compare);
	(overview->options.is_json ? json_write : text_write)(overview, totals);
	return writer_flush(&overview->writer);
}

static void overview_free(struct sink *sink)
{
	struct overview *overview = (struct overview *)sink;

	map_free(&overview->by_schema);
	map_free(&overview->by_name);
	map_free(&overview->by_pid);
	map_free(&overview->threads);
	vector_free(&overview->counts);
	vector_free(&overview->processes);
	writer_free(sink);
}

struct sink *overview_sink_new(struct destination destination,
			       const struct overview_options *options)
{
	static const struct sink_ops ops = {
		.start = overview_start,
		.event = overview_event,
		.tick = overview_tick,
		.finish = overview_finish,
		.free = overview_free,
	};
	struct overview *overview = writer_new(sizeof(*overview), &ops, destination);

	overview->options = *options;
	return &overview->writer.sink;
}
