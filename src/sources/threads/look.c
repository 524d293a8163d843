/* The threads and processes of one look, and what can be read of each. */
#include "sources/threads/look.h"

#include <sys/user.h>

#include "base/clock.h"
#include "tracer/runner.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000
#define PF_EXITING 0x4
#define PF_WORKER 0x200010 /* PF_KTHREAD or PF_IO_WORKER */

/* A thread that keeps waking and sleeping is tried so often, and then shown without stacks. */
#define CAPTURE_TRIES 8

uint64_t kernel_integer(const struct look *look, const struct thread *thread, uint64_t address,
			size_t size)
{
	uint64_t value = 0;

	sleeper_kernel_read(look->observer->sleepers, &thread->seen, address, &value, size);
	return value;
}

bool thread_read(const struct look *look, const struct thread *thread, uint64_t address, void *out,
		 size_t size)
{
	return sleeper_read(look->observer->sleepers, &thread->seen, address, out, size) == size;
}

/*
 * A signal or a debugger takes a thread out of its call before it stops it. x86 keeps the call's
 * number, and a result that asks for it to be made again. arm64 has dropped the number by then.
 */
static bool call_will_restart(const struct sleeper *seen)
{
#ifdef __x86_64__
	int result = (int)seen->registers[offsetof(struct user_regs_struct, rax) / 8];

	return seen->state && (int)seen->number >= 0 && result <= -512 && result >= -516;
#else
	(void)seen;
	return false;
#endif
}

static enum activity activity_of(uint32_t state)
{
	if (state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN))
		return ACTIVITY_STOPPED;
	if (state & (TASK_INTERRUPTIBLE | TASK_NOLOAD))
		return ACTIVITY_SLEEPING;
	return state & TASK_UNINTERRUPTIBLE ? ACTIVITY_DISK : ACTIVITY_RUNNING;
}

static void thread_update(struct look *look, struct thread *thread, const struct sleeper *fresh)
{
	const struct wait_offsets *at = &look->observer->at;
	struct sleeper *seen = &thread->seen;

	*seen = *fresh;

	uint32_t flags = kernel_integer(look, thread, seen->task + at->task_flags, sizeof(flags));
	bool has_exited =
		flags & PF_EXITING &&
		kernel_integer(look, thread, seen->task + at->task_exit_state, sizeof(int));

	thread->activity = has_exited ? ACTIVITY_ZOMBIE : activity_of(seen->state);
	/* io_uring's workers have a copy of the registers of the thread that made them. */
	if (flags & (PF_WORKER | PF_EXITING))
		seen->has_user_mode = seen->in_call = false;
	thread->is_interrupted = seen->has_user_mode && !seen->in_call && call_will_restart(seen);
	seen->in_call |= thread->is_interrupted;
}

static bool sleeper_find(const struct look *look, int tid, struct sleeper *seen)
{
	AUTO_VECTOR sleeper_vector found = {};

	if (tid > 0)
		error_free(sleepers_list(look->observer->sleepers, tid, NULL, 0, &found));
	if (found.count)
		*seen = *found.items;
	return found.count;
}

struct thread *look_add(struct look *look, const struct sleeper *seen)
{
	struct thread *thread = arena_new(&look->arena, struct thread);

	thread_update(look, thread, seen);
	vector_push(&look->threads, thread);
	map_put(&look->by_tid, seen->tid, thread);
	return thread;
}

struct thread *look_thread(struct look *look, int tid)
{
	struct thread *thread = map_get(&look->by_tid, tid);
	struct sleeper seen;

	return thread || !sleeper_find(look, tid, &seen) ? thread : look_add(look, &seen);
}

struct process *look_process(struct look *look, int pid)
{
	struct process *process = map_get(&look->processes, pid);
	AUTO_VECTOR id_vector tids = {};

	if (process)
		return process;
	process = arena_new(&look->arena, struct process);
	process->pid = pid;
	map_put(&look->processes, pid, process);
	process_threads_list(pid, &tids);
	vector_for_each(tid, &tids) {
		struct thread *thread = look_thread(look, *tid);

		if (!thread || thread->activity == ACTIVITY_ZOMBIE)
			continue;

		uint64_t word = kernel_word(look, thread,
					    thread->seen.task + look->observer->at.task_exit_word);

		vector_push(&process->threads, thread);
		map_put(&process->by_inner_id, thread->seen.contexts[SLEEPER_VTID], thread);
		/* musl gives all threads one word, which then stands for none of them. */
		map_put(&process->by_exit_word, word,
			map_get(&process->by_exit_word, word) ? (void *)process : thread);
	}
	return process;
}

void look_free(struct look *look)
{
	vector_for_each(thread, &look->threads)
		vector_free(&(*thread)->wait.pids);
	map_for_each(entry, &look->processes) {
		struct process *process = entry->value;

		vector_free(&process->threads);
		map_free(&process->by_inner_id);
		map_free(&process->by_exit_word);
	}
	vector_free(&look->threads);
	vector_free(&look->kin);
	map_free(&look->by_tid);
	map_free(&look->processes);
	map_free(&look->frozen);
	arena_free(&look->arena);
}

bool thread_is_unmoved(const struct look *look, const struct thread *thread)
{
	struct sleeper now;

	return sleeper_find(look, (int)thread->seen.tid, &now) && !now.is_on_cpu &&
	       now.task == thread->seen.task && now.switches == thread->seen.switches &&
	       now.state == thread->seen.state;
}

static const struct schema *schema_extend(struct observer *observer, const struct schema *call)
{
	struct schema *schema = map_get(&observer->schemas, (uintptr_t)call);

	if (schema)
		return schema;

	struct field *fields =
		arena_array(&observer->arena, struct field, call->field_count + THREAD_FIELDS);

	for (uint32_t i = 0; i < call->field_count; i++)
		fields[i] = call->fields[i];
	memcpy(fields + call->field_count, thread_fields, sizeof(thread_fields));
	schema = arena_copy(&observer->arena, call, sizeof(*call));
	schema->fields = fields;
	schema->field_count += THREAD_FIELDS;
	map_put(&observer->schemas, (uintptr_t)call, schema);
	return schema;
}

/* Starts the thread's event with its call, and returns the index of its first stack. */
static uint32_t event_start(struct observer *observer, struct thread *thread)
{
	static const struct schema no_call = { EVENT_PROBE, .name = THREAD_EVENT };
	const struct schema *call = &no_call;
	AUTO_FREE struct record *entry =
		thread->seen.in_call ? call_decode(observer->decoder, &thread->seen, &call) : NULL;
	struct record header;

	sleeper_header(&thread->seen, &header);
	header.time = clock_of_events();
	thread->schema = schema_extend(observer, call);
	builder_start(&observer->builder, thread->schema, &header);
	for (uint32_t i = 0; i < call->field_count; i++)
		builder_set(&observer->builder, i, record_field(call, entry, i));
	return thread_field_index(thread->schema, THREAD_KERNEL_STACK);
}

static void thread_set_running(struct thread *thread)
{
	thread->activity = ACTIVITY_RUNNING;
	thread->seen.in_call = false;
}

/* Returns the thread's event, or NULL if the thread moved meanwhile. */
static const struct record *capture_try(struct look *look, struct thread *thread)
{
	struct observer *observer = look->observer;
	struct sleepers *sleepers = observer->sleepers;
	struct builder *builder = &observer->builder;
	bool has_read;

	if (thread->activity != ACTIVITY_ZOMBIE && thread->seen.is_on_cpu)
		thread_set_running(thread);

	uint32_t stacks = event_start(observer, thread);

	if (thread->activity == ACTIVITY_ZOMBIE)
		return builder->record;
	if (thread->seen.is_on_cpu)
		return runner_stacks_fill(observer->tracer, &thread->seen, builder, stacks)
			       ? sleeper_record_finish(sleepers, thread->schema, builder->record)
			       : NULL;
	sleeper_extras_fill(sleepers, &thread->seen, EXTRA_KERNEL_STACK | EXTRA_USER_STACK, builder,
			    stacks);
	if (!thread_is_unmoved(look, thread))
		return NULL;

	const struct record *record = sleeper_record_finish_deep(
		sleepers, &thread->seen, thread->schema, builder->record, &has_read);

	if (has_read && !thread_is_unmoved(look, thread))
		return sleeper_record_finish(sleepers, thread->schema, builder->record);
	return record;
}

bool thread_capture(struct look *look, struct thread *thread)
{
	struct observer *observer = look->observer;
	const struct record *record = NULL;

	for (int tries = 0; !record && tries < CAPTURE_TRIES; tries++) {
		struct sleeper seen;

		if (!sleeper_find(look, (int)thread->seen.tid, &seen) ||
		    seen.task != thread->seen.task) {
			thread_set_running(thread);
			return false;
		}
		thread_update(look, thread, &seen);
		record = capture_try(look, thread);
	}
	if (!record) {
		thread_set_running(thread);
		for (uint32_t i = event_start(observer, thread); i < thread->schema->field_count;
		     i++)
			record_set(observer->builder.record, i, 0, VALUE_FAULT);
		record = observer->builder.record;
	}
	thread->record = arena_copy(&look->arena, record, record->size);
	return true;
}

struct frames thread_frames(const struct look *look, const struct thread *thread,
			    enum thread_field stack)
{
	return (struct frames){ tracer_symbolizer(look->observer->tracer), thread->record,
				.stack = thread_field(thread->schema, thread->record, stack) };
}

bool thread_is_within(const struct look *look, const struct thread *thread, enum thread_field stack,
		      const char *part_of_name)
{
	struct frames frames = thread_frames(look, thread, stack);
	struct frame frame;

	while (frames_next(&frames, &frame))
		if (frame.symbol && strstr(frame.symbol, part_of_name))
			return true;
	return false;
}
