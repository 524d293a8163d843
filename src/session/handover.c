/*
 * An event counts if its time lies within its source's lifetime. But each source reads the clock
 * for itself, so the instant of a handover can fall between their two records of one hit. The
 * kernel runs a tracepoint's programs in the order of their attaching. So a record of the new
 * source that directly follows a passed one of the old, for the same thread and event, is that
 * one's twin.
 */
#include "session/handover.h"

static uint64_t hit_key(const struct schema *schema, const struct record *record)
{
	/* Idle threads share the id 0. */
	const uint64_t parts[] = { record->tid ?: BIT(32) | record->cpu, schema->kind,
				   hash_bytes(schema->name, strlen(schema->name)) };

	return hash_bytes(parts, sizeof(parts));
}

static bool handover_passes(struct handovers *handovers, const struct lifetime *lifetime,
			    const struct schema *schema, const struct record *record)
{
	bool passes = record->time >= lifetime->arrival.instant &&
		      record->time < lifetime->departure.instant;

	if (unlikely(record->time < lifetime->arrival.end))
		passes &= (uintptr_t)map_remove(&handovers->unanswered, hit_key(schema, record)) !=
			  lifetime->arrival.instant;
	if (likely(record->time < lifetime->departure.start))
		return passes;
	if (passes)
		map_put(&handovers->unanswered, hit_key(schema, record),
			(void *)(uintptr_t)lifetime->departure.instant);
	else
		map_remove(&handovers->unanswered, hit_key(schema, record));
	return passes;
}

static struct sonde_error *handovers_event(struct sink *sink, const struct schema *schema,
					   const struct record *record)
{
	struct handovers *handovers = container_of(sink, struct handovers, sink);

	if (record->source >= handovers->list.count ||
	    !handover_passes(handovers, &handovers->list.items[record->source], schema, record))
		return NULL;
	return sink_event(sink->next, schema, record);
}

static void handovers_free(struct sink *sink)
{
	struct handovers *handovers = container_of(sink, struct handovers, sink);

	sink_free(sink->next);
	vector_free(&handovers->list);
	map_free(&handovers->unanswered);
}

void handovers_init(struct handovers *handovers)
{
	static const struct sink_ops ops = { .event = handovers_event, .free = handovers_free };

	*handovers = (struct handovers){ .sink.ops = &ops };
}

void handover_arrive(struct handovers *handovers, uint16_t source, struct handover handover)
{
	while (handovers->list.count <= source)
		vector_push(&handovers->list, (struct lifetime){});
	handovers->list.items[source] =
		(struct lifetime){ handover, { UINT64_MAX, UINT64_MAX, UINT64_MAX } };
}

void handover_depart(struct handovers *handovers, uint16_t source, struct handover handover)
{
	handovers->list.items[source].departure = handover;
}
