/*
 * Gives an entry the inputs that could only be read at its exit. While such an entry waits, the
 * events behind it wait too, so that all stay in order.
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

struct patch_stage {
	struct sink sink;
	VECTOR(struct delayed) queue;
	VECTOR(size_t) waiting; /* positions in the queue */
	size_t head;
	struct buffer records;
	struct builder builder;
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

static void exit_apply(struct patch_stage *stage, const struct schema *schema,
		       const struct record *exit)
{
	for (size_t i = stage->waiting.count; i--;) {
		struct delayed *entry = &stage->queue.items[stage->waiting.items[i]];
		const struct record *record = delayed_record(stage, entry);

		/* By process, since an exec can change the thread's id. */
		if (entry->waits && record->pid == exit->pid &&
		    token_of(entry->schema, record) == token_of(schema, exit) &&
		    !strcmp(entry->schema->name, schema->name))
			entry_patch(stage, entry, schema, exit);
		if (!entry->waits)
			stage->waiting.items[i] = stage->waiting.items[--stage->waiting.count];
	}
}

/* Delivers up to the first entry that can still wait at `time`. */
static struct sonde_error *queue_drain(struct patch_stage *stage, uint64_t time)
{
	struct sink *next = stage->sink.next;

	while (stage->head < stage->queue.count) {
		struct delayed *event = &stage->queue.items[stage->head];

		if (event->waits && time < event->time + WAIT_TIME_MAX &&
		    stage->records.size < WAIT_BYTES_MAX)
			return NULL;
		event->waits = false;
		stage->head++;
		TRY(event->schema ? sink_event(next, event->schema, delayed_record(stage, event))
				  : sink_lost(next, &event->loss));
	}
	stage->head = stage->queue.count = stage->waiting.count = stage->records.size = 0;
	return NULL;
}

static struct sonde_error *patch_event(struct sink *sink, const struct schema *schema,
				       const struct record *record)
{
	struct patch_stage *stage = container_of(sink, struct patch_stage, sink);
	bool waits = record->flags & RECORD_INCOMPLETE;

	if (likely(!waits && !stage->queue.count))
		return sink_event(sink->next, schema, record);
	if (schema->kind == EVENT_CALL_EXIT)
		exit_apply(stage, schema, record);
	if (waits)
		vector_push(&stage->waiting, stage->queue.count);
	vector_push(&stage->queue, (struct delayed){ schema, record_keep(stage, record),
						     record->time, .waits = waits });
	return queue_drain(stage, record->time);
}

static struct sonde_error *patch_lost(struct sink *sink, const struct loss *loss)
{
	struct patch_stage *stage = container_of(sink, struct patch_stage, sink);

	vector_push(&stage->queue, (struct delayed){ .time = loss->time, .loss = *loss });
	return queue_drain(stage, loss->time);
}

static struct sonde_error *patch_tick(struct sink *sink, uint64_t time)
{
	struct patch_stage *stage = container_of(sink, struct patch_stage, sink);

	TRY(queue_drain(stage, time));
	if (stage->queue.count)
		time = MIN(time, stage->queue.items[stage->head].time);
	return sink_tick(sink->next, time);
}

static struct sonde_error *patch_finish(struct sink *sink, const struct totals *totals)
{
	struct sonde_error *error =
		queue_drain(container_of(sink, struct patch_stage, sink), UINT64_MAX);

	return error_first(error, sink_finish(sink->next, totals));
}

static void patch_free(struct sink *sink)
{
	struct patch_stage *stage = container_of(sink, struct patch_stage, sink);

	sink_free(sink->next);
	vector_free(&stage->queue);
	vector_free(&stage->waiting);
	buffer_free(&stage->records);
	free(stage->builder.record);
	free(stage);
}

struct sink *call_patch_stage_new(struct sink *next)
{
	static const struct sink_ops ops = {
		.event = patch_event,
		.lost = patch_lost,
		.tick = patch_tick,
		.finish = patch_finish,
		.free = patch_free,
	};
	struct patch_stage *stage = memory_new(struct patch_stage);

	stage->sink = (struct sink){ &ops, .next = next };
	return &stage->sink;
}
