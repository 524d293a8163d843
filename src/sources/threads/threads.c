/* The source of threads: takes a look when the run ends, and delivers what it found as events. */
#include "sources/threads/threads.h"

#include "base/clock.h"
#include "loader/offsets.h"
#include "sources/threads/look.h"
#include "tracer/tracer_private.h"
#include "types/btf_peek.h"

/* An item's size has 16 bits. */
#define PIDS_MAX 4096

struct thread_source {
	struct source source;
	struct threads_options options;
	struct observer observer;
};

static const char *const activity_names[] = {
	[ACTIVITY_RUNNING] = "running", [ACTIVITY_SLEEPING] = "sleeping", [ACTIVITY_DISK] = "disk",
	[ACTIVITY_STOPPED] = "stopped", [ACTIVITY_ZOMBIE] = "zombie",
};

static void item_add(struct buffer *out, bool applies, const void *bytes, size_t size)
{
	struct item item = { applies ? size : 0, applies ? VALUE_WHOLE : VALUE_ABSENT };

	buffer_add(out, &item, sizeof(item));
	buffer_add(out, bytes, item.size);
}

static void text_add(struct buffer *out, const char *text)
{
	item_add(out, text, text, text ? strlen(text) : 0);
}

/* Lays the wait out as a shape_wait. */
static void wait_set(struct look *look, const struct wait *wait, uint32_t index)
{
	uint32_t first = wait->pids.count ? *wait->pids.items : 0;
	const struct thread *whom = wait->owner ?: look_thread(look, (int)first);
	uint32_t pid = wait->owner ? whom->seen.pid : first, tid = wait->owner ? whom->seen.tid : 0;
	AUTO_BUFFER struct buffer out = {};

	text_add(&out, wait->kind);
	text_add(&out, wait->type);
	item_add(&out, wait->address, &wait->address, sizeof(wait->address));
	text_add(&out, wait->path);
	item_add(&out, pid, &pid, sizeof(pid));
	item_add(&out, tid, &tid, sizeof(tid));
	text_add(&out, whom ? whom->seen.comm : NULL);
	item_add(&out, wait->pids.count > 1, wait->pids.items,
		 MIN(wait->pids.count, PIDS_MAX) * sizeof(*wait->pids.items));
	item_add(&out, wait->is_timed, &wait->is_timed, 1);
	item_add(&out, wait->owner_gone, &wait->owner_gone, 1);
	builder_set_data(&look->observer->builder, index, out.bytes, out.size);
}

static struct sonde_error *deadlock_deliver(struct look *look, const thread_vector *cycle,
					    size_t number, struct sink *sink)
{
	struct builder *builder = &look->observer->builder;
	struct record header;

	vector_for_each(thread, cycle) {
		sleeper_header(&(*thread)->seen, &header);
		header.time = clock_of_events();
		builder_start(builder, &deadlock_schema, &header);
		builder_set_int(builder, DEADLOCK_NUMBER, number);
		wait_set(look, &(*thread)->wait, DEADLOCK_WAITS_FOR);
		TRY(sink_event(sink, &deadlock_schema, builder->record));
	}
	return NULL;
}

static struct sonde_error *thread_deliver(struct look *look, const struct thread *thread,
					  struct sink *sink)
{
	struct builder *builder = &look->observer->builder;
	const struct schema *schema = thread->schema;
	const char *state = activity_names[thread->activity];

	builder_start(builder, schema, thread->record);
	for (uint32_t i = 0; i < schema->field_count; i++)
		builder_set(builder, i, record_field(schema, thread->record, i));
	builder_set_data(builder, thread_field_index(schema, THREAD_STATE), state, strlen(state));
	if (thread->wait.kind)
		wait_set(look, &thread->wait, thread_field_index(schema, THREAD_WAITS_FOR));
	if (thread->frozen_fs)
		builder_set_data(builder, thread_field_index(schema, THREAD_FROZEN_FS),
				 thread->frozen_fs, strlen(thread->frozen_fs));
	return sink_event(sink, schema, builder->record);
}

static int sleeper_compare(const void *a, const void *b)
{
	const struct sleeper *one = a, *other = b;

	return one->pid != other->pid ? (int)one->pid - (int)other->pid
				      : (int)one->tid - (int)other->tid;
}

/* The scope leaves out a child that had exited before the run, since it can make no events. */
static void zombies_capture(struct look *look)
{
	AUTO_VECTOR id_vector children = {};

	vector_for_each(thread, &look->threads)
		if ((*thread)->seen.tid == (*thread)->seen.pid)
			children_list(look, *thread, &children);
	vector_for_each(pid, &children) {
		struct thread *child = map_get(&look->by_tid, *pid) || !process_has_exited(*pid)
					       ? NULL
					       : look_thread(look, *pid);

		if (child)
			child->is_target = thread_capture(look, child);
	}
}

static struct sonde_error *target_capture(struct look *look)
{
	struct tracer *tracer = look->observer->tracer;
	int command = tracer_command_pid(tracer);
	bool has_ended = command && process_has_exited(command);
	AUTO_VECTOR sleeper_vector listed = {};

	if (has_ended)
		warn_user(tracer_options(tracer)->warnings, "the command ended before the look");
	TRY(sleepers_list(look->observer->sleepers, 0, NULL, 0, &listed));
	vector_sort(&listed, sleeper_compare);
	vector_for_each(seen, &listed) {
		if ((has_ended && (int)seen->pid == command) || map_get(&look->by_tid, seen->tid))
			continue;

		struct thread *thread = look_add(look, seen);

		thread->is_target = thread_capture(look, thread);
	}
	if (tracer->options.scope.pid_count && tracer->config.follow_children)
		zombies_capture(look);
	return NULL;
}

static struct sonde_error *threads_finish(struct source *base, struct sink *sink)
{
	struct observer *observer = &container_of(base, struct thread_source, source)->observer;
	CLEANUP(look_free) struct look look = { .observer = observer };
	CLEANUP(look_free) struct look again = { .observer = observer };
	CLEANUP(deadlocks_free) deadlock_vector deadlocks = {};

	TRY(target_capture(&look));
	TRY(waits_find(&look));
	TRY(deadlocks_find(&look, &again, &deadlocks));
	for (size_t i = 0; i < deadlocks.count; i++)
		TRY(deadlock_deliver(&again, &deadlocks.items[i], i + 1, sink));
	/* To name whom a thread waits for may add to the look. */
	for (size_t i = 0; i < look.threads.count && !sink_done(sink); i++)
		if (look.threads.items[i]->is_target)
			TRY(thread_deliver(&look, look.threads.items[i], sink));
	return NULL;
}

static struct sonde_error *threads_start(struct source *base)
{
	struct thread_source *source = container_of(base, struct thread_source, source);

	source->observer.tracer->ended |= source->options.at_once;
	return NULL;
}

static void threads_free(struct source *base)
{
	struct thread_source *source = container_of(base, struct thread_source, source);
	struct observer *observer = &source->observer;

	call_decoder_free(observer->decoder);
	sleepers_free(observer->sleepers);
	map_free(&observer->schemas);
	arena_free(&observer->arena);
	free(observer->builder.record);
	free(source);
}

static struct sonde_error *observer_open(struct observer *observer, uint32_t string_size)
{
	struct loader *loader = tracer_loader(observer->tracer);

	TRY(offsets_find(loader, OFFSETS_PATHS, &observer->path_at));
	TRY(offsets_find(loader, OFFSETS_WAITS, &observer->at));
	error_free(offsets_find(loader, OFFSETS_UNIX_SOCKETS, &observer->at));
	TRY(btf_peek_member(loader->btf, "percpu_rw_semaphore", "", NULL, &observer->at.gate_size));
	TRY(sleepers_new(observer->tracer, NULL, &observer->sleepers));
	sleepers_see_strangers(observer->sleepers);
	observer->decoder = call_decoder_new(observer->tracer, observer->sleepers, string_size);
	return NULL;
}

struct sonde_error *threads_add(struct tracer *tracer, const struct threads_options *options)
{
	static const struct source_ops ops = { .start = threads_start,
					       .finish = threads_finish,
					       .free = threads_free };
	struct thread_source *source = memory_new(struct thread_source);

	*source = (struct thread_source){ { .ops = &ops }, *options, { .tracer = tracer } };
	TRY(tracer_add_source(tracer, &source->source));

	struct sonde_error *error = observer_open(&source->observer, options->string_size);

	if (error)
		tracer_remove_source(tracer, &source->source);
	return error;
}
