/*
 * An event counts if its time lies within its source's shift. But each source reads the clock for
 * itself, so the instant of a handover can fall between their two records of one hit. The kernel
 * runs a tracepoint's programs in the order of their attaching. So a record of the new source that
 * directly follows a passed one of the old, for the same thread and event, is that one's twin.
 */
#include "session/shifts.h"

static uint64_t hit_key(const struct schema *schema, const struct record *record)
{
	/* Idle threads share the id 0. */
	const uint64_t parts[] = { record->tid ?: BIT(32) | record->cpu, schema->kind,
				   hash_bytes(schema->name, strlen(schema->name)) };

	return hash_bytes(parts, sizeof(parts));
}

static bool shift_passes(struct shifts *shifts, const struct shift *shift,
			 const struct schema *schema, const struct record *record)
{
	bool passes =
		record->time >= shift->arrival.instant && record->time < shift->departure.instant;

	if (unlikely(record->time < shift->arrival.end))
		passes &= (uintptr_t)map_remove(&shifts->unanswered, hit_key(schema, record)) !=
			  shift->arrival.instant;
	if (likely(record->time < shift->departure.start))
		return passes;
	if (passes)
		map_put(&shifts->unanswered, hit_key(schema, record),
			(void *)(uintptr_t)shift->departure.instant);
	else
		map_remove(&shifts->unanswered, hit_key(schema, record));
	return passes;
}

static struct sonde_error *shifts_event(struct sink *sink, const struct schema *schema,
					const struct record *record)
{
	struct shifts *shifts = container_of(sink, struct shifts, sink);

	if (record->source >= shifts->list.count ||
	    !shift_passes(shifts, &shifts->list.items[record->source], schema, record))
		return NULL;
	return sink_event(sink->next, schema, record);
}

static void shifts_free(struct sink *sink)
{
	struct shifts *shifts = container_of(sink, struct shifts, sink);

	sink_free(sink->next);
	vector_free(&shifts->list);
	map_free(&shifts->unanswered);
}

void shifts_init(struct shifts *shifts)
{
	static const struct sink_ops ops = { .event = shifts_event, .free = shifts_free };

	*shifts = (struct shifts){ .sink.ops = &ops };
}

void shift_arrive(struct shifts *shifts, uint16_t source, struct handover handover)
{
	while (shifts->list.count <= source)
		vector_push(&shifts->list, (struct shift){});
	shifts->list.items[source] =
		(struct shift){ handover, { UINT64_MAX, UINT64_MAX, UINT64_MAX } };
}

void shift_depart(struct shifts *shifts, uint16_t source, struct handover handover)
{
	shifts->list.items[source].departure = handover;
}
