/*
 * Makes samples of the time off the CPU. A wait and its user stack come as two records, in either
 * order. Threads that wait when the profile starts or ends are looked at from outside.
 */
#include "base/clock.h"
#include "sources/profile/source.h"

_Static_assert(sizeof(struct wait) <= sizeof(((struct sleeper *)0)->note), "a note holds a wait");

/* What has come of one user stack: the stack itself, or the waits that need it. */
struct halves {
	uint64_t stack_id;
	struct record *stack;
	VECTOR(struct record *) waits;
};

static const struct value no_stack = { &shape_user_stack, .state = VALUE_WHOLE };
static const struct value missing_stack = { &shape_user_stack, .state = VALUE_CUT };

static struct record *record_copy(const struct record *record)
{
	return memcpy(memory_alloc(record->size), record, record->size);
}

static struct value user_stack_of(const struct record *raw)
{
	return raw ? record_field(&raw_schema, raw, RAW_USTACK) : missing_stack;
}

static struct sonde_error *wait_deliver(struct profiler *profiler, struct sink *sink,
					const struct record *wait, struct value stack)
{
	TRY(sample_deliver(profiler, sink, SAMPLE_ASLEEP, wait->slots[RAW_ASLEEP], wait, stack));
	return sample_deliver(profiler, sink, SAMPLE_RUNNABLE, wait->slots[RAW_RUNNABLE], wait,
			      stack);
}

static void halves_free(struct halves *halves)
{
	vector_for_each(wait, &halves->waits)
		free(*wait);
	vector_free(&halves->waits);
	free(halves->stack);
	free(halves);
}

/* Events go out in the order of their times, so a wait that was held gets that of its delivery. */
static struct sonde_error *halves_deliver(struct profiler *profiler, struct sink *sink,
					  struct halves *halves, struct value stack, uint64_t time)
{
	vector_for_each(wait, &halves->waits) {
		(*wait)->time = time;
		TRY(wait_deliver(profiler, sink, *wait, stack));
	}
	return NULL;
}

/* Delivers and forgets what is held of a thread. */
static struct sonde_error *thread_settle(struct profiler *profiler, struct sink *sink,
					 uint64_t stack_id, struct value stack, uint64_t time)
{
	struct halves *halves = map_remove(&profiler->threads, stack_id >> 32);

	if (!halves)
		return NULL;

	/* Where the ids differ, the record with their own stack was lost. */
	struct sonde_error *error = halves_deliver(
		profiler, sink, halves, halves->stack_id == stack_id ? stack : missing_stack, time);

	halves_free(halves);
	return error;
}

static struct halves *halves_find(struct profiler *profiler, uint64_t stack_id)
{
	struct halves *halves = map_get(&profiler->threads, stack_id >> 32);

	return halves && halves->stack_id == stack_id ? halves : NULL;
}

static struct halves *halves_add(struct profiler *profiler, uint64_t stack_id)
{
	struct halves *halves = memory_new(struct halves);

	halves->stack_id = stack_id;
	map_put(&profiler->threads, stack_id >> 32, halves);
	return halves;
}

struct sonde_error *waits_join(struct profiler *profiler, struct sink *sink,
			       const struct record *raw)
{
	uint64_t id = raw->slots[RAW_STACK_ID];
	enum stack_place place = raw->slots[RAW_STACK_PLACE];
	struct halves *halves = halves_find(profiler, id);
	bool is_stack = raw->event == RAW_USER_STACK;

	if (is_stack || !halves)
		TRY(thread_settle(profiler, sink, id, user_stack_of(raw), raw->time));
	if (is_stack) {
		if (place == STACK_BEFORE)
			halves_add(profiler, id)->stack = record_copy(raw);
		return NULL;
	}
	if (place == STACK_AFTER) {
		vector_push(&(halves ?: halves_add(profiler, id))->waits, record_copy(raw));
		return NULL;
	}
	TRY(wait_deliver(profiler, sink, raw,
			 place == STACK_NONE ? no_stack
					     : user_stack_of(halves ? halves->stack : NULL)));
	return thread_settle(profiler, sink, id, missing_stack, raw->time);
}

static struct wait wait_noted(const struct sleeper *thread)
{
	struct wait wait;

	memcpy(&wait, thread->note, sizeof(wait));
	return wait;
}

/* A raw record with both stacks of a waiting thread, to be freed. */
static struct record *thread_capture(struct profiler *profiler, const struct sleeper *thread)
{
	struct builder *builder = &profiler->builder;
	struct wait wait = wait_noted(thread);
	struct record header = {};

	sleeper_header(thread, &header);
	header.time = clock_of_events();
	builder_start(builder, &raw_schema, &header);
	for (int slot = 0; slot < RAW_KSTACK; slot++)
		builder_set_int(builder, slot, 0);
	builder_set_int(builder, RAW_WAKEUP_ID, wait.wakeup_id);
	builder_set_int(builder, RAW_STACK_ID, wait.stack_id);
	builder_set(builder, RAW_USTACK, no_stack);
	sleeper_extras_fill(profiler->sleepers, thread,
			    wait.place == STACK_NONE ? EXTRA_KERNEL_STACK : PROFILE_EXTRAS, builder,
			    RAW_KSTACK);
	return record_copy(sleeper_record_finish(profiler->sleepers, &raw_schema, builder->record));
}

struct sonde_error *waits_begin(struct profiler *profiler, uint64_t time)
{
	struct wait_order order = { WAIT_BEGIN, time };
	AUTO_VECTOR sleeper_vector threads = {};

	TRY(sleepers_list(profiler->sleepers, 0, &order, sizeof(order), &threads));
	vector_for_each(thread, &threads) {
		struct wait wait = wait_noted(thread);

		if (wait.place == STACK_BEFORE)
			halves_add(profiler, wait.stack_id)->stack =
				thread_capture(profiler, thread);
	}
	return NULL;
}

/*
 * The stacks are read first, and the wait is claimed afterwards. If that fails, the thread has run
 * meanwhile: the stacks may be wrong, and the programs have reported the wait themselves.
 */
static struct sonde_error *wait_end(struct profiler *profiler, const struct sleeper *thread,
				    uint64_t time)
{
	AUTO_FREE struct record *raw = thread_capture(profiler, thread);
	struct wait_order order = { WAIT_CLAIM, wait_noted(thread).since };
	AUTO_VECTOR sleeper_vector claimed = {};

	TRY(sleepers_list(profiler->sleepers, thread->tid, &order, sizeof(order), &claimed));
	if (!claimed.count)
		return NULL;

	struct wait wait = wait_noted(claimed.items);

	raw->slots[RAW_WAKEUP_ID] = wait.wakeup_id;
	raw->slots[RAW_ASLEEP] = wait.woken_at ? wait.asleep : time - MIN(time, wait.since);
	if (wait.woken_at && profiler->options.mode == PROFILE_WALL)
		raw->slots[RAW_RUNNABLE] = time - MIN(time, wait.woken_at);
	vector_push(&profiler->last_waits, TAKE(raw));
	return NULL;
}

struct sonde_error *waits_end(struct profiler *profiler, uint64_t time)
{
	struct wait_order order = { .verb = WAIT_LOOK };
	AUTO_VECTOR sleeper_vector threads = {};

	TRY(sleepers_list(profiler->sleepers, 0, &order, sizeof(order), &threads));
	vector_for_each(thread, &threads)
		TRY(wait_end(profiler, thread, time));
	return NULL;
}

struct sonde_error *waits_finish(struct profiler *profiler, struct sink *sink)
{
	uint64_t time = clock_of_events();

	vector_for_each(last, &profiler->last_waits) {
		struct record *raw = *last;
		struct value stack = user_stack_of(raw);

		raw->time = time;
		TRY(thread_settle(profiler, sink, raw->slots[RAW_STACK_ID], stack, time));
		TRY(wait_deliver(profiler, sink, raw, stack));
	}
	map_for_each(entry, &profiler->threads)
		TRY(halves_deliver(profiler, sink, entry->value, missing_stack, time));
	return NULL;
}

void waits_free(struct profiler *profiler)
{
	map_for_each(entry, &profiler->threads)
		halves_free(entry->value);
	map_free(&profiler->threads);
	vector_for_each(last, &profiler->last_waits)
		free(*last);
	vector_free(&profiler->last_waits);
	sleepers_free(profiler->sleepers);
}
