/* The Perfetto sink: Trace Event JSON, with a track for each thread and for each CPU. */
#include "base/text.h"
#include "base/vector.h"
#include "output/escape.h"
#include "output/json_totals.h"
#include "output/json_value.h"
#include "output/writer.h"

/* The CPUs' tracks are the threads of a made-up process, whose ids are above PID_MAX_LIMIT. */
#define CPUS_PID (1U << 22)
#define CPUS_MAX 8192
#define FIRST_SPARE_ID (2 * CPUS_PID)

/* How many entries of one thread wait for their returns before some become instants. */
#define ENTRIES_MAX 256

/* An entry is a slice if its return comes, and an instant if not, so it has to wait. */
struct entry {
	const struct view *view;
	uint64_t time;
	struct buffer arguments;
};

struct thread {
	uint32_t pid, tid; /* of its track */
	char comm[COMM_SIZE + 1];
	VECTOR(struct entry) entries; /* those past `depth` only keep their buffers */
	size_t depth;
};

/* What a CPU has run since its last switch. */
struct cpu {
	uint32_t index, pid, track;
	bool named;
	uint32_t tid; /* 0 while idle or unknown */
	uint64_t since;
	char comm[COMM_SIZE + 1];
};

struct perfetto_sink {
	struct writer writer;
	bool has_events;
	struct map threads;	    /* by their tracks */
	struct map cpus, track_ids; /* by record_key() */
	struct map ids_taken;
	uint32_t spare_ids;
};

static struct sonde_error *perfetto_start(struct sink *sink, const struct stream *stream)
{
	put_literal(&((struct writer *)sink)->out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
	return writer_start(sink, stream);
}

static void event_open(struct perfetto_sink *perfetto, char phase, const char *name, uint32_t pid,
		       uint32_t tid)
{
	struct buffer *out = &perfetto->writer.out;

	if (perfetto->has_events)
		buffer_add_char(out, ',');
	perfetto->has_events = true;
	put_literal(out, "\n{\"ph\":\"");
	buffer_add_char(out, phase);
	put_literal(out, "\",\"name\":");
	escape_json_name(out, name);
	put_literal(out, ",\"pid\":");
	put_unsigned(out, pid);
	put_literal(out, ",\"tid\":");
	put_unsigned(out, tid);
}

static void track_name(struct perfetto_sink *perfetto, const char *what, uint32_t pid, uint32_t tid,
		       const char *name)
{
	event_open(perfetto, 'M', what, pid, tid);
	put_literal(&perfetto->writer.out, ",\"args\":{\"name\":");
	escape_json_name(&perfetto->writer.out, name);
	put_literal(&perfetto->writer.out, "}}");
}

struct slice {
	const char *name;
	uint32_t pid, tid;
	uint64_t start, duration;
	bool is_instant;
};

/* Returns where its arguments start, for slice_close(). Times are in microseconds. */
static size_t slice_open(struct perfetto_sink *perfetto, struct slice slice)
{
	struct buffer *out = &perfetto->writer.out;

	event_open(perfetto, slice.is_instant ? 'i' : 'X', slice.name, slice.pid, slice.tid);
	put_literal(out, ",\"ts\":");
	put_fixed(out, (int64_t)slice.start, 0, 3);
	if (slice.is_instant) {
		put_literal(out, ",\"s\":\"t\"");
	} else {
		put_literal(out, ",\"dur\":");
		put_fixed(out, (int64_t)slice.duration, 0, 3);
	}
	put_literal(out, ",\"args\":");
	return out->size;
}

static void slice_close(struct perfetto_sink *perfetto, size_t arguments)
{
	json_enclose(&perfetto->writer.out, arguments);
	buffer_add_char(&perfetto->writer.out, '}');
}

/* Merged recordings may have the same ids. The first to use one keeps it for its track. */
static uint32_t track_id(struct perfetto_sink *perfetto, const struct record *record, uint32_t id)
{
	uint32_t *track = map_get(&perfetto->track_ids, record_key(record, id));

	if (!track) {
		track = arena_new(&perfetto->writer.printer.arena, uint32_t);
		*track = map_get(&perfetto->ids_taken, id) ? FIRST_SPARE_ID + perfetto->spare_ids++
							   : id;
		map_put(&perfetto->ids_taken, id, track);
		map_put(&perfetto->track_ids, record_key(record, id), track);
	}
	return *track;
}

static struct thread *thread_find(struct perfetto_sink *perfetto, const struct record *record)
{
	uint32_t pid = track_id(perfetto, record, record->pid);
	uint32_t tid = track_id(perfetto, record, record->tid);
	uint64_t key = (uint64_t)pid << 32 | tid;
	struct thread *thread = map_get(&perfetto->threads, key);

	if (thread && !strncmp(thread->comm, record->comm, COMM_SIZE))
		return thread;
	if (!thread) {
		thread = arena_new(&perfetto->writer.printer.arena, struct thread);
		thread->pid = pid;
		thread->tid = tid;
		map_put(&perfetto->threads, key, thread);
	}
	memcpy(thread->comm, record->comm, COMM_SIZE);
	track_name(perfetto, "thread_name", thread->pid, thread->tid, thread->comm);
	if (thread->pid == thread->tid)
		track_name(perfetto, "process_name", thread->pid, thread->tid, thread->comm);
	return thread;
}

/* Writes the entries from `first` to below `end` as instants, and takes them out. */
static void entries_give_up(struct perfetto_sink *perfetto, struct thread *thread, size_t first,
			    size_t end)
{
	struct entry *entries = thread->entries.items;

	for (size_t i = first; i < end; i++) {
		size_t arguments = slice_open(perfetto, (struct slice){ entries[i].view->name,
									thread->pid, thread->tid,
									entries[i].time, 0, true });

		buffer_add(&perfetto->writer.out, entries[i].arguments.bytes,
			   entries[i].arguments.size);
		slice_close(perfetto, arguments);
	}
	for (size_t i = end; i < thread->depth; i++) {
		struct entry spare = entries[first + i - end];

		entries[first + i - end] = entries[i];
		entries[i] = spare;
	}
	thread->depth -= end - first;
}

/*
 * Makes room in the middle. Functions with no return probe pile up there, above the callers that
 * may yet return and below the calls that are about to.
 */
static void entry_push(struct perfetto_sink *perfetto, struct thread *thread,
		       const struct view *view)
{
	struct printer *printer = &perfetto->writer.printer;

	if (thread->depth == ENTRIES_MAX)
		entries_give_up(perfetto, thread, ENTRIES_MAX / 2, ENTRIES_MAX - ENTRIES_MAX / 8);
	if (thread->depth == thread->entries.count)
		vector_push(&thread->entries, (struct entry){});

	struct entry *entry = &thread->entries.items[thread->depth++];

	entry->view = view;
	entry->time = printer->record->time;
	entry->arguments.size = 0;
	json_event_members(printer, &entry->arguments, view, false);
}

/* Under different predicates, the latest entry need not be that of the call that returns. */
static bool see_same_calls(const struct schema *entry, const struct schema *exit)
{
	return !strcmp(entry->name, exit->name) &&
	       !strcmp(entry->predicate ?: "", exit->predicate ?: "");
}

/* Writes the slice that this return ends, if its entry was seen. */
static bool entry_pop(struct perfetto_sink *perfetto, struct thread *thread,
		      const struct view *view)
{
	struct printer *printer = &perfetto->writer.printer;
	struct buffer *out = &perfetto->writer.out;
	size_t depth = thread->depth;

	while (depth &&
	       !see_same_calls(thread->entries.items[depth - 1].view->schema, view->schema))
		depth--;
	if (!depth)
		return false;
	entries_give_up(perfetto, thread, depth, thread->depth);

	const struct entry *entry = &thread->entries.items[--thread->depth];
	size_t arguments = slice_open(
		perfetto, (struct slice){ view->schema->name, thread->pid, thread->tid, entry->time,
					  printer->record->time - entry->time, false });

	buffer_add(out, entry->arguments.bytes, entry->arguments.size);
	put_literal(out, ",\"return\":");

	size_t start = out->size;

	json_event_members(printer, out, view, false);
	json_enclose(out, start);
	slice_close(perfetto, arguments);
	return true;
}

static struct cpu *cpu_find(struct perfetto_sink *perfetto, const struct record *record)
{
	uint64_t key = record_key(record, record->cpu);
	struct cpu *cpu = map_get(&perfetto->cpus, key);

	if (!cpu) {
		cpu = arena_new(&perfetto->writer.printer.arena, struct cpu);
		cpu->index = record->cpu;
		cpu->pid = track_id(perfetto, record, CPUS_PID);
		cpu->track = track_id(perfetto, record, CPUS_PID + 1 + record->cpu);
		map_put(&perfetto->cpus, key, cpu);
	}
	return cpu;
}

static void cpu_leave(struct perfetto_sink *perfetto, struct cpu *cpu, uint64_t time)
{
	if (!cpu->tid)
		return;
	if (!cpu->named) {
		char name[sizeof("CPU 4294967295")];

		snprintf(name, sizeof(name), "CPU %u", cpu->index);
		track_name(perfetto, "process_name", cpu->pid, cpu->pid, "CPUs");
		track_name(perfetto, "thread_name", cpu->pid, cpu->track, name);
		cpu->named = true;
	}

	size_t arguments =
		slice_open(perfetto, (struct slice){ cpu->comm, cpu->pid, cpu->track, cpu->since,
						     time - cpu->since, false });

	put_literal(&perfetto->writer.out, ",\"tid\":");
	put_unsigned(&perfetto->writer.out, cpu->tid);
	slice_close(perfetto, arguments);
	cpu->tid = 0;
}

/* A field by the kernel's name or by LTTng's, with or without the "args->" of a probe. */
static struct value switch_field(const struct printer *printer, const struct view *view,
				 const char *kernel_name, const char *lttng_name)
{
	for (uint32_t i = 0; i < view->schema->field_count; i++) {
		const char *name = view->schema->fields[i].name;

		name += starts_with(name, "args->") ? strlen("args->") : 0;
		if (!strcmp(name, kernel_name) || !strcmp(name, lttng_name))
			return printer_field(printer, view, (int)i);
	}
	return printer_field(printer, view, NO_FIELD);
}

static void cpu_switch(struct perfetto_sink *perfetto, const struct view *view)
{
	const struct printer *printer = &perfetto->writer.printer;
	const struct record *record = printer->record;
	struct value previous = switch_field(printer, view, "prev_pid", "prev_tid");
	struct value next = switch_field(printer, view, "next_pid", "next_tid");
	struct value comm = switch_field(printer, view, "next_comm", "next_comm");

	if (next.state != VALUE_WHOLE || record->cpu >= CPUS_MAX)
		return;

	struct cpu *cpu = cpu_find(perfetto, record);

	/* Switches were left out or lost, so when that thread stopped is not known. */
	if (previous.state == VALUE_WHOLE && previous.bits != cpu->tid)
		cpu->tid = 0;
	cpu_leave(perfetto, cpu, record->time);
	cpu->tid = next.bits;
	cpu->since = record->time;
	memset(cpu->comm, 0, sizeof(cpu->comm));
	if (comm.size)
		memcpy(cpu->comm, comm.data, MIN(comm.size, COMM_SIZE));
	else
		strcpy(cpu->comm, "[unknown]");
}

static struct sonde_error *perfetto_event(struct sink *sink, const struct schema *schema,
					  const struct record *record)
{
	struct perfetto_sink *perfetto = (struct perfetto_sink *)sink;
	struct printer *printer = &perfetto->writer.printer;
	const struct view *view = printer_begin(printer, schema, record);

	if (kind_is_row(schema->kind))
		return error_new(
			ERROR_USAGE,
			"aggregates and summaries have no place on a timeline; use --format text, json or folded");
	if (schema->kind == EVENT_CALL_BLOCKED)
		return NULL;

	struct thread *thread = thread_find(perfetto, record);
	struct value duration = printer_field(
		printer, view,
		schema->kind == EVENT_RETURN ? schema_find_duration(schema) : view->duration);

	if (schema->kind == EVENT_TRACEPOINT && !strcmp(schema->name, "sched_switch"))
		cpu_switch(perfetto, view);
	if (schema->kind == EVENT_PROBE) {
		entry_push(perfetto, thread, view);
	} else if (schema->kind != EVENT_RETURN || !entry_pop(perfetto, thread, view)) {
		struct slice slice = { view->name,   thread->pid,   thread->tid,
				       record->time, duration.bits, duration.state != VALUE_WHOLE };

		/* A joined call is stamped with its start, and a return with its end. */
		if (!slice.is_instant &&
		    (schema->kind == EVENT_RETURN || schema->kind == EVENT_CALL_EXIT))
			slice.start -= slice.duration;

		size_t arguments = slice_open(perfetto, slice);

		json_event_members(printer, &perfetto->writer.out, view, false);
		slice_close(perfetto, arguments);
	}
	return writer_batch(&perfetto->writer);
}

static struct sonde_error *perfetto_lost(struct sink *sink, const struct loss *loss)
{
	struct perfetto_sink *perfetto = (struct perfetto_sink *)sink;
	size_t arguments = slice_open(perfetto, (struct slice){ "lost events", CPUS_PID,
								CPUS_PID + 1 + loss->cpu,
								loss->time, 0, true });

	put_literal(&perfetto->writer.out, ",\"count\":");
	put_unsigned(&perfetto->writer.out, loss->count);
	buffer_printf(&perfetto->writer.out, ",\"cause\":\"%s\"", loss_cause_name(loss->cause));
	slice_close(perfetto, arguments);
	return writer_batch(&perfetto->writer);
}

static struct sonde_error *perfetto_finish(struct sink *sink, const struct totals *totals)
{
	struct perfetto_sink *perfetto = (struct perfetto_sink *)sink;

	map_for_each(item, &perfetto->threads) {
		struct thread *thread = item->value;

		entries_give_up(perfetto, thread, 0, thread->depth);
		TRY(writer_batch(&perfetto->writer));
	}
	put_literal(&perfetto->writer.out, "\n],\"metadata\":{");
	json_totals(&perfetto->writer.out, totals, perfetto->writer.stream.epoch_offset);
	put_literal(&perfetto->writer.out, "}}\n");
	return writer_flush(&perfetto->writer);
}

static void perfetto_free(struct sink *sink)
{
	struct perfetto_sink *perfetto = (struct perfetto_sink *)sink;

	map_for_each(item, &perfetto->threads) {
		struct thread *thread = item->value;

		vector_for_each(entry, &thread->entries)
			buffer_free(&entry->arguments);
		vector_free(&thread->entries);
	}
	map_free(&perfetto->threads);
	map_free(&perfetto->cpus);
	map_free(&perfetto->track_ids);
	map_free(&perfetto->ids_taken);
	writer_free(sink);
}

struct sink *perfetto_sink_new(struct destination destination)
{
	static const struct sink_ops ops = {
		.start = perfetto_start,
		.event = perfetto_event,
		.lost = perfetto_lost,
		.tick = writer_tick,
		.finish = perfetto_finish,
		.free = perfetto_free,
	};
	struct perfetto_sink *perfetto = writer_new(sizeof(*perfetto), &ops, destination);

	perfetto->writer.printer.raw = true;
	return &perfetto->writer.sink;
}
