/*
 * Gives an entry the inputs that could only be read at its exit. While such an entry waits, the
 * events behind it wait too, so that all stay in order.
 *
 * Once it is split, each part has the queue of its CPUs. A thread may end its call on a CPU of
 * another part, so an exit that finds no entry is kept, and shown to all the parts at the next
 * tick.
 */
#include "stages/calls.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/vector.h"
#include "event/call.h"
#include "event/value.h"

#define WAIT_TIME_MAX (250 * NS_PER_MS)
#define WAIT_BYTES_MAX ((size_t)4 << 20)

/* An event, or with no schema a loss. */
struct delayed {
	const struct schema *schema;
	size_t offset; /* of its record in the stage's buffer */
	uint64_t time;
	struct loss loss;
	bool waits;
};

/* An exit whose entry another part has, or will have. */
struct stray {
	const struct schema *schema;
	struct record *record;
};

struct patch_stage {
	struct sink sink;
	VECTOR(struct delayed) queue;
	VECTOR(size_t) waiting; /* positions in the queue */
	size_t head;
	uint64_t wait_max;
	struct buffer records;
	struct builder builder;

	VECTOR(struct patch_stage *) parts;
	bool is_part;
	VECTOR(struct stray) strays;
};

static const struct record *delayed_record(struct patch_stage *stage, const struct delayed *event)
{
	return (const struct record *)(stage->records.bytes + event->offset);
}

static size_t record_keep(struct patch_stage *stage, const struct record *record)
{
	size_t offset = stage->records.size;

	buffer_add(&stage->records, record, record->size);
	buffer_fill(&stage->records, 0, -record->size % sizeof(uint64_t));
	return offset;
}

static uint64_t token_of(const struct schema *schema, const struct record *record)
{
	int index = schema_find(schema, CALL_TOKEN);

	return index < 0 ? 0 : record_field(schema, record, index).bits;
}

static void entry_patch(struct patch_stage *stage, struct delayed *entry,
			const struct schema *exit_schema, const struct record *exit)
{
	const struct record *record = delayed_record(stage, entry);
	const struct schema *schema = entry->schema;

	builder_start(&stage->builder, schema, record);
	for (uint32_t i = 0; i < schema->field_count; i++) {
		int late = call_late_field(exit_schema, &schema->fields[i]);
		bool has_late = late >= 0 && value_has_data(record_field(exit_schema, exit, late));

		builder_set(&stage->builder, i,
			    has_late ? record_field(exit_schema, exit, late)
				     : record_field(schema, record, i));
	}
	entry->offset = record_keep(stage, stage->builder.record);
	entry->waits = false;
}

/* Returns whether its entry was waiting here. */
static bool exit_apply(struct patch_stage *stage, const struct schema *schema,
		       const struct record *exit)
{
	bool is_found = false;

	for (size_t i = stage->waiting.count; i--;) {
		struct delayed *entry = &stage->queue.items[stage->waiting.items[i]];
		const struct record *record = delayed_record(stage, entry);

		/* By process, since an exec can change the thread's id. */
		if (entry->waits && record->pid == exit->pid &&
		    token_of(entry->schema, record) == token_of(schema, exit) &&
		    !strcmp(entry->schema->name, schema->name)) {
			entry_patch(stage, entry, schema, exit);
			is_found = true;
		}
		if (!entry->waits)
			stage->waiting.items[i] = stage->waiting.items[--stage->waiting.count];
	}
	return is_found;
}

/* Delivers up to the first entry that can still wait at `time`. At 0, they all can. */
static struct sonde_error *queue_drain(struct patch_stage *stage, uint64_t time)
{
	struct sink *next = stage->sink.next;

	while (stage->head < stage->queue.count) {
		struct delayed *event = &stage->queue.items[stage->head];

		if (event->waits && time < event->time + stage->wait_max &&
		    (!time || stage->records.size < WAIT_BYTES_MAX))
			return NULL;
		event->waits = false;
		stage->head++;
		TRY(event->schema ? sink_event(next, event->schema, delayed_record(stage, event))
				  : sink_lost(next, &event->loss));
	}
	stage->head = stage->queue.count = stage->waiting.count = stage->records.size = 0;
	return NULL;
}

static void stray_keep(struct patch_stage *part, const struct schema *schema,
		       const struct record *exit)
{
	struct record *copy = memcpy(memory_resize(NULL, 1, exit->size), exit, exit->size);

	vector_push(&part->strays, (struct stray){ schema, copy });
}

/* Every entry before `time` has reached its part. */
static void strays_apply(struct patch_stage *stage, struct patch_stage *part, uint64_t time)
{
	size_t kept = 0;

	vector_for_each(stray, &part->strays) {
		if (stray->record->time >= time) {
			part->strays.items[kept++] = *stray;
			continue;
		}
		vector_for_each(other, &stage->parts)
			exit_apply(*other, stray->schema, stray->record);
		free(stray->record);
	}
	part->strays.count = kept;
}

/* What does not come through a ring must not overtake the events that wait for the same CPU. */
static struct patch_stage *queue_of_cpu(struct patch_stage *stage, uint32_t cpu)
{
	vector_for_each(part, &stage->parts) {
		for (size_t i = (*part)->head; i < (*part)->queue.count; i++) {
			const struct delayed *event = &(*part)->queue.items[i];

			if (event->schema && delayed_record(*part, event)->cpu == cpu)
				return *part;
		}
	}
	return stage;
}

static struct sonde_error *patch_event(struct sink *sink, const struct schema *schema,
				       const struct record *record)
{
	struct patch_stage *stage = container_of(sink, struct patch_stage, sink);
	bool waits = record->flags & RECORD_INCOMPLETE;

	if (unlikely(stage->parts.count))
		stage = queue_of_cpu(stage, record->cpu);
	if (likely(!(record->flags & (RECORD_INCOMPLETE | RECORD_COMPLETES)) &&
		   !stage->queue.count))
		return sink_event(stage->sink.next, schema, record);
	if (schema->kind == EVENT_CALL_EXIT && !exit_apply(stage, schema, record) &&
	    stage->is_part && record->flags & RECORD_COMPLETES)
		stray_keep(stage, schema, record);
	if (waits)
		vector_push(&stage->waiting, stage->queue.count);
	vector_push(&stage->queue, (struct delayed){ schema, record_keep(stage, record),
						     record->time, .waits = waits });
	/* Only a tick tells a part that no other has the exit. */
	return queue_drain(stage, stage->is_part ? 0 : record->time);
}

static struct sonde_error *patch_lost(struct sink *sink, const struct loss *loss)
{
	struct patch_stage *stage =
		queue_of_cpu(container_of(sink, struct patch_stage, sink), loss->cpu);

	vector_push(&stage->queue, (struct delayed){ .time = loss->time, .loss = *loss });
	return queue_drain(stage, loss->time);
}

/* Lowers `*reached` to the time of the first event that still waits. */
static struct sonde_error *queues_drain(struct patch_stage *stage, uint64_t time, uint64_t *reached)
{
	vector_for_each(part, &stage->parts)
		strays_apply(stage, *part, time);
	vector_for_each(part, &stage->parts)
		TRY(queues_drain(*part, time, reached));
	TRY(queue_drain(stage, time));
	if (stage->queue.count)
		*reached = MIN(*reached, stage->queue.items[stage->head].time);
	return NULL;
}

static struct sonde_error *patch_tick(struct sink *sink, uint64_t time)
{
	TRY(queues_drain(container_of(sink, struct patch_stage, sink), time, &time));
	return sink_tick(sink->next, time);
}

static struct sonde_error *patch_finish(struct sink *sink, const struct totals *totals)
{
	uint64_t end = UINT64_MAX;
	struct sonde_error *error =
		queues_drain(container_of(sink, struct patch_stage, sink), end, &end);

	return error_first(error, sink_finish(sink->next, totals));
}

static struct sink *patch_split(struct sink *sink)
{
	struct patch_stage *stage = container_of(sink, struct patch_stage, sink);
	struct patch_stage *part =
		container_of(call_patch_stage_new(sink_split(sink->next), stage->wait_max),
			     struct patch_stage, sink);

	part->is_part = true;
	vector_push(&stage->parts, part);
	return &part->sink;
}

static void patch_free(struct sink *sink)
{
	struct patch_stage *stage = container_of(sink, struct patch_stage, sink);

	if (!stage->is_part)
		sink_free(sink->next);
	vector_for_each(part, &stage->parts)
		patch_free(&(*part)->sink);
	vector_for_each(stray, &stage->strays)
		free(stray->record);
	vector_free(&stage->parts);
	vector_free(&stage->strays);
	vector_free(&stage->queue);
	vector_free(&stage->waiting);
	buffer_free(&stage->records);
	free(stage->builder.record);
	free(stage);
}

struct sink *call_patch_stage_new(struct sink *next, uint64_t wait_max)
{
	static const struct sink_ops ops = {
		.event = patch_event,
		.lost = patch_lost,
		.tick = patch_tick,
		.finish = patch_finish,
		.split = patch_split,
		.free = patch_free,
	};
	struct patch_stage *stage = memory_new(struct patch_stage);

	stage->sink = (struct sink){ &ops, .next = next };
	stage->wait_max = MIN(wait_max ?: WAIT_TIME_MAX, WAIT_TIME_MAX);
	return &stage->sink;
}
