/*
 * Joins the entries and exits of system calls.
 *
 * An exit belongs to the entry of its thread with the same token, so lost records can leave a call
 * with only one half, but never with a wrong one. A thread has one entry pending for each source.
 */
#include "stages/calls.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/vector.h"
#include "event/call.h"
#include "event/value.h"
#include "stages/call_unknown.h"

#define BLOCKED_AFTER (200 * NS_PER_MS)
#define SWEEP_INTERVAL (50 * NS_PER_MS)

enum side {
	SIDE_NONE,
	SIDE_ENTRY,
	SIDE_EXIT,
};

/* Where each joined field comes from. It changes only when the states of the halves' fields do. */
struct merge_plan {
	uint64_t states[4]; /* what it was made for: the fault and cut masks of each half */
	uint64_t fault, cut, from_exit;
	uint64_t tailed; /* the fields that point into a tail */
	uint8_t sides[RECORD_FIELDS_MAX], indices[RECORD_FIELDS_MAX];
};

/* One way to join a schema: with another, or with none. */
struct pairing {
	const struct schema *entry, *exit;
	const struct call_join *join;
	struct schema blocked, continued;
	struct merge_plan plan;
	struct pairing *next;
};

/* What is worked out once about an entry's or exit's schema. */
struct half {
	const struct schema *schema;
	int token;
	bool is_final, is_exec, is_unknown;
	struct pairing *pairings;
};

struct pending {
	struct half *half, *form; /* as it came, and as `record` is laid out */
	uint32_t token;
	bool shown;
	struct buffer record;
};

struct thread {
	uint64_t key;
	bool idle;
	size_t count;		      /* pending; the rest keep their memory for later */
	VECTOR(struct pending) calls; /* the oldest first */
};

struct join_stage {
	struct sink sink;
	bool show_blocked, show_starts;
	uint64_t swept_at;
	uint64_t time; /* that the stream has reached */
	struct arena arena;
	struct map halves, threads;
	struct thread *recent;
	struct half *recent_halves[2]; /* an entry's and an exit's */
	struct unknown_calls unknown;
	struct record *joined;
};

enum ending {
	ENDING_RETURNED,
	ENDING_NOT_YET,
	ENDING_NEVER,
	ENDING_LOST,
};

static const struct record *pending_record(const struct pending *call)
{
	return (const struct record *)call->record.bytes;
}

static struct half *half_new(struct join_stage *stage, const struct schema *schema)
{
	struct half *half = arena_new(&stage->arena, struct half);

	*half = (struct half){
		.schema = schema,
		.token = schema_find(schema, CALL_TOKEN),
		.is_final = call_is_final(schema),
		.is_exec = !strcmp(schema->name, "execve") || !strcmp(schema->name, "execveat"),
		.is_unknown = !strcmp(schema->name, CALL_UNKNOWN),
	};
	map_put(&stage->halves, (uintptr_t)schema, half);
	return half;
}

static inline struct half *half_get(struct join_stage *stage, const struct schema *schema)
{
	struct half **recent = &stage->recent_halves[schema->kind == EVENT_CALL_EXIT];

	if (!*recent || (*recent)->schema != schema)
		*recent = map_get(&stage->halves, (uintptr_t)schema) ?: half_new(stage, schema);
	return *recent;
}

static inline uint32_t half_token(const struct half *half, const struct record *record)
{
	return half->token < 0 ? 0 : record_field(half->schema, record, half->token).bits;
}

static bool same_call(const struct half *a, const struct half *b)
{
	return a->schema->name == b->schema->name || !strcmp(a->schema->name, b->schema->name);
}

static void plan_make(struct pairing *pairing, const uint64_t states[4])
{
	const struct call_join *join = pairing->join;
	const struct record entry = { .fault = states[0], .cut = states[1] };
	const struct record exit = { .fault = states[2], .cut = states[3] };
	struct merge_plan *plan = &pairing->plan;

	*plan = (struct merge_plan){};
	memcpy(plan->states, states, sizeof(plan->states));
	for (uint32_t i = 0; i < join->schema.field_count; i++) {
		struct field_origin origin = join->origins[i];
		enum value_state state = VALUE_ABSENT;

		if (origin.exit >= 0) {
			state = record_state(&exit, origin.exit);
			plan->sides[i] = SIDE_EXIT;
			plan->indices[i] = origin.exit;
		}
		if (origin.entry >= 0 && state & VALUE_FAULT) {
			state = record_state(&entry, origin.entry);
			plan->sides[i] = SIDE_ENTRY;
			plan->indices[i] = origin.entry;
		} else if (state != VALUE_ABSENT) {
			plan->from_exit |= BIT(i);
		}
		if (i == join->from_exit)
			state = VALUE_WHOLE;
		if (!shape_is_scalar(join->schema.fields[i].shape) && !(state & VALUE_FAULT))
			plan->tailed |= BIT(i);
		plan->fault |= (uint64_t)(state & 1) << i;
		plan->cut |= (uint64_t)(state >> 1) << i;
	}
}

static struct pairing *pairing_new(struct join_stage *stage, struct half *owner,
				   const struct schema *entry, const struct schema *exit)
{
	const struct call_join *join = call_join_new(&stage->arena, entry, exit);
	struct pairing *pairing = arena_new(&stage->arena, struct pairing);

	*pairing = (struct pairing){ entry,	   exit,	 join,
				     join->schema, join->schema, .next = owner->pairings };
	pairing->blocked.kind = EVENT_CALL_BLOCKED;
	pairing->continued.kind = EVENT_CALL_CONTINUED;
	plan_make(pairing, (uint64_t[4]){});
	return owner->pairings = pairing;
}

static inline struct pairing *pairing_get(struct join_stage *stage, struct half *owner,
					  const struct schema *entry, const struct schema *exit)
{
	struct pairing *pairing = owner->pairings;

	while (pairing && pairing->exit != exit)
		pairing = pairing->next;
	return pairing ?: pairing_new(stage, owner, entry, exit);
}

/* Appends the tail of `part`, and returns how far that moves its offsets. */
static inline uint32_t tail_append(struct record *joined, const struct schema *schema,
				   const struct record *part)
{
	if (!part)
		return 0;

	uint32_t start = sizeof(*part) + schema->field_count * sizeof(*part->slots);
	uint32_t size = MIN(part->size - MIN(start, part->size), RECORD_SIZE_MAX - joined->size);
	uint32_t shift = joined->size - start;

	if (size)
		memcpy((char *)joined + joined->size, (const char *)part + start, size);
	joined->size += size;
	return shift;
}

/* A record is NULL if the pairing has no schema for it. */
static void records_merge(struct record *joined, struct pairing *pairing,
			  const struct record *entry, const struct record *exit)
{
	static const struct record no_record;
	static const __u64 no_slot;
	const struct record *first = entry ?: &no_record, *second = exit ?: &no_record;
	const struct merge_plan *plan = &pairing->plan;
	uint32_t count = pairing->join->schema.field_count;

	if (plan->states[0] != first->fault || plan->states[1] != first->cut ||
	    plan->states[2] != second->fault || plan->states[3] != second->cut)
		plan_make(pairing,
			  (uint64_t[]){ first->fault, first->cut, second->fault, second->cut });
	*joined = entry ? *entry : *exit; /* NOLINT(*NullDereference): one of them is there */
	joined->size = sizeof(*joined) + count * sizeof(*joined->slots);
	joined->flags =
		(joined->flags & RECORD_ORIGIN_MASK) | (exit ? exit->flags & RECORD_KILLED : 0);
	joined->fault = plan->fault;
	joined->cut = plan->cut;

	const __u64 *const slots[] = { &no_slot, first->slots, second->slots };
	uint32_t entry_shift = tail_append(joined, pairing->entry, entry);
	uint32_t exit_shift = tail_append(joined, pairing->exit, exit);

	for (size_t i = 0; i < count; i++)
		joined->slots[i] = slots[plan->sides[i]][plan->indices[i]];
	for (uint64_t left = plan->tailed; left; left &= left - 1) {
		int i = __builtin_ctzll(left);
		uint32_t shift = plan->sides[i] == SIDE_ENTRY ? entry_shift : exit_shift;

		joined->slots[i] =
			SLOT(SLOT_OFFSET(joined->slots[i]) + shift, SLOT_SIZE(joined->slots[i]));
	}
	joined->slots[pairing->join->from_exit] = plan->from_exit;
}

/* Delivers a call of which there is only the entry. */
static struct sonde_error *entry_deliver(struct join_stage *stage, const struct pending *call,
					 enum ending ending)
{
	struct pairing *pairing = pairing_get(stage, call->form, call->form->schema, NULL);
	const struct schema *schema = call->shown ? &pairing->continued : &pairing->join->schema;

	records_merge(stage->joined, pairing, pending_record(call), NULL);
	if (ending == ENDING_LOST)
		record_set(stage->joined, pairing->join->result, 0, VALUE_FAULT);
	else if (!call->half->is_final)
		record_set(stage->joined, pairing->join->duration,
			   stage->time - MIN(stage->joined->time, stage->time), VALUE_ABSENT);
	return sink_event(stage->sink.next, ending == ENDING_NOT_YET ? &pairing->blocked : schema,
			  stage->joined);
}

static struct sonde_error *call_deliver(struct join_stage *stage, const struct pending *call,
					const struct schema *schema, const struct record *exit)
{
	struct pairing *pairing = pairing_get(stage, call->form, call->form->schema, schema);
	const struct call_join *join = pairing->join;
	struct record *joined = stage->joined;

	records_merge(joined, pairing, pending_record(call), exit);
	memcpy(joined->comm, exit->comm, COMM_SIZE);
	/* Either half may have been stamped later than it happened, but neither earlier. */
	if (record_state(joined, join->duration) == VALUE_WHOLE)
		joined->time = MIN(joined->time, exit->time - joined->slots[join->duration]);
	else
		record_set(joined, join->duration, exit->time - MIN(joined->time, exit->time),
			   call->token ? VALUE_WHOLE : VALUE_ABSENT);
	return sink_event(stage->sink.next, call->shown ? &pairing->continued : &join->schema,
			  joined);
}

/* Threads outside the tracer's namespace all have the id 0, so their tokens tell them apart. */
static uint64_t thread_key(const struct record *record, uint32_t token)
{
	return record->tid ? record_key(record, record->tid) : BIT(32) | record_key(record, token);
}

static inline struct thread *thread_get(struct join_stage *stage, uint64_t key)
{
	struct thread *thread = stage->recent;

	if (likely(thread && thread->key == key))
		return thread;
	thread = map_get(&stage->threads, key);
	if (!thread) {
		thread = memory_new(struct thread);
		thread->key = key;
		map_put(&stage->threads, key, thread);
	}
	return stage->recent = thread;
}

static void thread_free(struct thread *thread)
{
	vector_for_each(call, &thread->calls)
		buffer_free(&call->record);
	vector_free(&thread->calls);
	free(thread);
}

static void pending_remove(struct thread *thread, size_t position)
{
	struct pending *calls = thread->calls.items;

	for (thread->count--; position < thread->count; position++) {
		struct pending removed = calls[position];

		calls[position] = calls[position + 1];
		calls[position + 1] = removed;
	}
}

/* Ends the calls that the thread has left by the time that it makes `next`, or any for NULL. */
static struct sonde_error *thread_settle(struct join_stage *stage, struct thread *thread,
					 const struct half *next)
{
	for (size_t i = 0; i < thread->count;) {
		struct pending *call = &thread->calls.items[i];

		if (next && call->half != next && same_call(call->half, next)) {
			i++;
			continue;
		}
		TRY(entry_deliver(stage, call, ENDING_LOST));
		pending_remove(thread, i);
	}
	return NULL;
}

static struct sonde_error *entry_take(struct join_stage *stage, const struct schema *schema,
				      const struct record *record)
{
	struct half *half = half_get(stage, schema), *form = half;
	uint32_t token = half_token(half, record);
	struct thread *thread = thread_get(stage, thread_key(record, token));

	if (unlikely(thread->count))
		TRY(thread_settle(stage, thread, half));
	if (unlikely(half->is_unknown)) {
		unknown_call_expand(&stage->unknown, &schema, &record);
		form = half_get(stage, schema);
	}
	if (thread->count == thread->calls.count)
		vector_push(&thread->calls, (struct pending){});

	struct pending *call = &thread->calls.items[thread->count];

	*call = (struct pending){ half, form, token, false, call->record };
	call->record.size = 0;
	buffer_add(&call->record, record, record->size);
	thread->idle = false;
	if (unlikely(half->is_final))
		return entry_deliver(stage, call, ENDING_NEVER);
	thread->count++;
	if (stage->show_starts) {
		TRY(entry_deliver(stage, call, ENDING_NOT_YET));
		call->shown = true;
	}
	return NULL;
}

static inline struct pending *pending_find(struct thread *thread, const struct half *exit,
					   uint32_t token)
{
	for (size_t i = 0; i < thread->count; i++)
		if (thread->calls.items[i].token == token &&
		    same_call(thread->calls.items[i].half, exit))
			return &thread->calls.items[i];
	return NULL;
}

static struct sonde_error *exit_take(struct join_stage *stage, const struct schema *schema,
				     const struct record *record)
{
	struct half *half = half_get(stage, schema);
	uint32_t token = half_token(half, record);
	struct thread *thread = thread_get(stage, thread_key(record, token));
	struct pending *call = pending_find(thread, half, token);

	/* A thread that executes a program takes over its leader's id. */
	if (!call && half->is_exec) {
		map_for_each(other, &stage->threads) {
			thread = other->value;
			call = pending_find(thread, half, token);
			if (call && pending_record(call)->pid == record->pid)
				break;
			call = NULL;
		}
	}
	if (unlikely(!call)) {
		struct pairing *pairing = pairing_get(stage, half, NULL, schema);

		records_merge(stage->joined, pairing, NULL, record);
		return sink_event(stage->sink.next, &pairing->continued, stage->joined);
	}

	struct sonde_error *error = call_deliver(stage, call, schema, record);

	pending_remove(thread, call - thread->calls.items);
	return error;
}

static struct sonde_error *join_event(struct sink *sink, const struct schema *schema,
				      const struct record *record)
{
	struct join_stage *stage = container_of(sink, struct join_stage, sink);

	stage->time = MAX(stage->time, record->time);
	if (schema->kind == EVENT_CALL_ENTRY)
		return entry_take(stage, schema, record);
	if (schema->kind == EVENT_CALL_EXIT)
		return exit_take(stage, schema, record);
	if (schema->kind == EVENT_EXIT && record->tid)
		TRY(thread_settle(stage, thread_get(stage, thread_key(record, 0)), NULL));
	return sink_event(sink->next, schema, record);
}

static int pending_compare(const void *a, const void *b)
{
	uint64_t first = pending_record(*(struct pending *const *)a)->time;
	uint64_t second = pending_record(*(struct pending *const *)b)->time;

	return (first > second) - (first < second);
}

/* Delivers the calls that began before `time`, the oldest first. */
static struct sonde_error *pendings_deliver(struct join_stage *stage, uint64_t time,
					    enum ending ending)
{
	AUTO_VECTOR VECTOR(struct pending *) due = {};

	map_for_each(entry, &stage->threads) {
		struct thread *thread = entry->value;

		for (size_t i = 0; i < thread->count; i++) {
			struct pending *call = &thread->calls.items[i];

			if (pending_record(call)->time < time &&
			    (ending != ENDING_NOT_YET || !call->shown))
				vector_push(&due, call);
		}
	}
	vector_sort(&due, pending_compare);
	vector_for_each(call, &due) {
		TRY(entry_deliver(stage, *call, ending));
		(*call)->shown = true;
	}
	return NULL;
}

/* Frees the threads that have made no call since the last sweep. */
static void threads_sweep(struct join_stage *stage)
{
	AUTO_VECTOR VECTOR(uint64_t) keys = {};

	map_for_each(entry, &stage->threads) {
		struct thread *thread = entry->value;

		if (thread->idle && !thread->count)
			vector_push(&keys, thread->key);
		thread->idle = true;
	}
	vector_for_each(key, &keys)
		thread_free(map_remove(&stage->threads, *key));
	stage->recent = NULL;
}

static struct sonde_error *join_tick(struct sink *sink, uint64_t time)
{
	struct join_stage *stage = container_of(sink, struct join_stage, sink);

	stage->time = MAX(stage->time, time);
	if (time - stage->swept_at >= SWEEP_INTERVAL) {
		stage->swept_at = time;
		threads_sweep(stage);
		if (stage->show_blocked && time > BLOCKED_AFTER)
			TRY(pendings_deliver(stage, time - BLOCKED_AFTER, ENDING_NOT_YET));
	}
	return sink_tick(sink->next, time);
}

static struct sonde_error *join_finish(struct sink *sink, const struct totals *totals)
{
	struct join_stage *stage = container_of(sink, struct join_stage, sink);
	struct sonde_error *error =
		sink_done(sink) ? NULL : pendings_deliver(stage, UINT64_MAX, ENDING_NEVER);

	return error_first(error, sink_finish(sink->next, totals));
}

static void join_free(struct sink *sink)
{
	struct join_stage *stage = container_of(sink, struct join_stage, sink);

	sink_free(sink->next);
	map_for_each(entry, &stage->threads)
		thread_free(entry->value);
	map_free(&stage->threads);
	map_free(&stage->halves);
	unknown_calls_free(&stage->unknown);
	arena_free(&stage->arena);
	free(stage->joined);
	free(stage);
}

struct sink *call_join_stage_new(bool show_blocked, struct sink *next)
{
	static const struct sink_ops ops = {
		.event = join_event,
		.tick = join_tick,
		.finish = join_finish,
		.free = join_free,
	};
	struct join_stage *stage = memory_new(struct join_stage);

	stage->sink = (struct sink){ &ops, .next = next };
	stage->show_blocked = show_blocked;
	stage->joined = memory_alloc(RECORD_SIZE_MAX);
	return &stage->sink;
}

struct sink *call_starts_stage_new(struct sink *next)
{
	struct sink *sink = call_join_stage_new(false, next);

	container_of(sink, struct join_stage, sink)->show_starts = true;
	return sink;
}
