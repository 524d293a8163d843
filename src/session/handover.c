/*
 * An event counts if its time lies within its source's lifetime. But each source reads the clock
 * for itself, so the instant of a handover can fall between their two records of one hit. The
 * kernel runs a tracepoint's programs in the order of their attaching. So a record of the new
 * source that directly follows a passed one of the old, for the same thread and event, is that
 * one's twin.
 */
#include "session/handover.h"

#include "base/clock.h"
#include "event/call.h"
#include "event/value.h"

/* A new source has announced the calls that it found under way by this long after it arrives. */
#define ANNOUNCED_WITHIN NS_PER_S

/* It lies in the map in place of a pointer, which saves an allocation for each call. */
union open_call {
	struct {
		uint32_t token;
		uint16_t source;
		bool is_open;
		bool is_shared; /* a later source has announced it too, and will end it too */
	};
	void *packed; /* never NULL: a call that is not open is shared */
};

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

/* Whether `later` was there when `earlier` left, so that no call can have ended unseen by both. */
static bool takes_over(const struct handovers *handovers, uint16_t earlier, uint16_t later)
{
	return later > earlier && handovers->list.items[earlier].departure.instant >=
					  handovers->list.items[later].arrival.instant;
}

/* The extras follow the token, so this finds it at once, or nearly. */
static uint32_t token_index(const struct schema *schema)
{
	uint32_t index = schema->field_count - 1;

	while (schema->fields[index].role != ROLE_HIDDEN)
		index--;
	return index;
}

/* A source that finds a call under way does not know that an earlier one has shown its entry. */
static bool entry_passes(struct handovers *handovers, const struct schema *schema,
			 const struct record *record)
{
	uint32_t token = record->slots[token_index(schema)];
	union open_call call = { .packed = token ? NULL : map_get(&handovers->calls, record->tid) };
	bool repeats = call.is_open && takes_over(handovers, call.source, record->source);

	if (repeats)
		call.is_shared = true;
	else
		call = (union open_call){ { token, record->source, true, false } };
	if (call_is_final(schema))
		map_remove(&handovers->calls, record->tid);
	else
		map_put(&handovers->calls, record->tid, call.packed);
	return !repeats;
}

/* The first exit ends a call, under its entry's token, whichever source it comes from. */
static const struct record *exit_pair(struct handovers *handovers, const struct schema *schema,
				      const struct record *record)
{
	union open_call call = { .packed = map_remove(&handovers->calls, record->tid) };

	if (!call.packed)
		return record;
	if (!takes_over(handovers, call.source, record->source)) {
		call.is_open = false;
		call.is_shared |= record->time < handovers->changed_at + ANNOUNCED_WITHIN;
		if (call.is_shared)
			map_put(&handovers->calls, record->tid, call.packed);
		return record;
	}
	if (!call.is_open)
		return record->slots[token_index(schema)] ? record : NULL;
	handovers->exit.size = 0;
	buffer_add(&handovers->exit, record, record->size);

	struct record *copy = (struct record *)handovers->exit.bytes;
	int duration = schema_find_role(schema, ROLE_DURATION);

	copy->slots[token_index(schema)] = call.token;
	if (duration >= 0)
		record_set(copy, duration, 0, VALUE_ABSENT);
	return copy;
}

static struct sonde_error *handovers_event(struct sink *sink, const struct schema *schema,
					   const struct record *record)
{
	struct handovers *handovers = container_of(sink, struct handovers, sink);

	if (record->source >= handovers->list.count ||
	    !handover_passes(handovers, &handovers->list.items[record->source], schema, record))
		return NULL;
	if (record->tid && schema->kind == EVENT_CALL_ENTRY &&
	    !entry_passes(handovers, schema, record))
		return NULL;
	if (record->tid && schema->kind == EVENT_CALL_EXIT)
		record = exit_pair(handovers, schema, record);
	return record ? sink_event(sink->next, schema, record) : NULL;
}

static void handovers_free(struct sink *sink)
{
	struct handovers *handovers = container_of(sink, struct handovers, sink);

	sink_free(sink->next);
	vector_free(&handovers->list);
	map_free(&handovers->unanswered);
	map_free(&handovers->calls);
	buffer_free(&handovers->exit);
}

void handovers_init(struct handovers *handovers)
{
	static const struct sink_ops ops = { .event = handovers_event, .free = handovers_free };

	*handovers = (struct handovers){ .sink.ops = &ops };
}

void handover_arrive(struct handovers *handovers, uint16_t source, struct handover handover)
{
	handovers->changed_at = handover.instant;
	while (handovers->list.count <= source)
		vector_push(&handovers->list, (struct lifetime){});
	handovers->list.items[source] =
		(struct lifetime){ handover, { UINT64_MAX, UINT64_MAX, UINT64_MAX } };
}

void handover_depart(struct handovers *handovers, uint16_t source, struct handover handover)
{
	handovers->list.items[source].departure = handover;
}
