/*
 * Takes each record from the rings, through its source, to the sink.
 *
 * One reader merges all the rings by time. A recording has a file for each CPU and needs no such
 * order, so there the rings are shared out, and each reader feeds a part of the sink that is its
 * own. They go on in steps. Within a step, each reader that has much to do gets a thread. Between
 * steps there is no other thread, so ticks, losses and all the rest of the tracer need no locks.
 */
#include "tracer/readers.h"

#include "base/parallel.h"
#include "tracer/tracer_private.h"

#define READERS_MAX 32

/* Less than this is read in about the time that a thread takes to start and end. */
#define THREAD_BACKLOG ((uint64_t)128 << 10)

struct ring_reader {
	struct merge merge;
	struct tracer *tracer;
	struct sink *part;	  /* of the sink, or NULL for the whole */
	struct record *room;	  /* where a source expands a record */
	uint64_t limit;		  /* of this step */
	struct ring_reader *next; /* that the same thread serves in this step */
	char apart[64];		  /* so that two readers share no cache line */
};

static struct sonde_error *record_deliver(void *context, const struct record *record)
{
	const struct ring_reader *reader = context;
	struct tracer *tracer = reader->tracer;
	struct sink *sink = reader->part ?: tracer->sink;
	const struct source_slot *slot = &tracer->sources.items[record->source];
	struct source *source = slot->source;

	if (unlikely(slot->finished || sink_done(sink)))
		return NULL;

	if (source->ops->expand)
		record = source->ops->expand(source, record, reader->room);

	const struct schema *schema = source->ops->schema(source, record->event);

	if (unlikely(record->flags & RECORD_RAW_STACK))
		record = live_symbolizer_finish_stacks(tracer->symbolizer, schema, record);
	if (source->ops->absorb && source->ops->absorb(source, record))
		return NULL;
	if (source->ops->deliver)
		return source->ops->deliver(source, sink, record);
	return sink_event(sink, schema, record);
}

static void page_deliver(void *context, const struct stack_page *page)
{
	live_symbolizer_add_page(((struct ring_reader *)context)->tracer->symbolizer, page);
}

static void readers_make(struct tracer *tracer, uint32_t count)
{
	struct readers *readers = &tracer->readers;
	struct rings *rings = &tracer->rings;

	readers_free(readers);
	readers->list = memory_alloc(count * sizeof(*readers->list));
	for (uint32_t i = 0; i < count; i++) {
		readers->list[i] = (struct ring_reader){
			.merge = { .first = rings->list + rings->count * i / count,
				   .end = rings->list + rings->count * (i + 1) / count,
				   .deliver = record_deliver,
				   .deliver_page = page_deliver,
				   .context = &readers->list[i],
				   .time = readers->time },
			.tracer = tracer,
			.room = memory_resize(NULL, 1, RECORD_SIZE_MAX),
		};
		readers->count++;
	}
}

void readers_start(struct tracer *tracer, uint64_t time)
{
	tracer->readers.time = time;
	readers_make(tracer, 1);
}

void readers_split(struct tracer *tracer)
{
	struct readers *readers = &tracer->readers;

	/* Address spaces are followed in the order of time. */
	if (tracer->rings.count == 1 || tracer->rings.growth || tracer->options.stacks.wanted ||
	    !sink_can_split(tracer->sink))
		return;
	vector_for_each(slot, &tracer->sources)
		if (slot->source->ops->schema && !slot->source->is_reentrant)
			return;
	readers_make(tracer, MIN(tracer->rings.count, READERS_MAX));
	for (uint32_t i = 0; i < readers->count; i++)
		readers->list[i].part = sink_split(tracer->sink);
}

static struct sonde_error *readers_serve(void *first)
{
	for (struct ring_reader *reader = first; reader; reader = reader->next) {
		do
			TRY(rings_deliver(&reader->tracer->rings, &reader->merge, reader->limit));
		while (reader->merge.behind && reader->merge.time < reader->limit);
	}
	return NULL;
}

/*
 * The caller's thread serves one of the busy readers, and all the others. A step takes what the
 * rings hold at its start, which also bounds what a stage has to keep for another reader.
 */
static struct sonde_error *step_in_threads(struct readers *readers)
{
	struct job jobs[READERS_MAX] = { { .run = readers_serve } };
	uint64_t limit = clock_of_events();
	size_t busy_count = 0;

	for (struct ring_reader *reader = readers->list; reader < readers->list + readers->count;
	     reader++) {
		bool is_busy = reader->merge.time < limit &&
			       merge_backlog(&reader->merge) >= THREAD_BACKLOG;
		struct job *job = &jobs[is_busy ? busy_count++ : 0];

		reader->limit = limit;
		reader->next = job->context;
		*job = (struct job){ readers_serve, reader };
	}
	return parallel_run_all(jobs, busy_count ?: 1);
}

/* Sets `behind` if another step would find more at once. */
static struct sonde_error *step(struct tracer *tracer, bool everything, bool *behind)
{
	struct readers *readers = &tracer->readers;
	struct ring_reader *end = readers->list + readers->count;

	for (struct ring_reader *reader = readers->list; reader < end; reader++)
		reader->merge.everything = everything;

	struct sonde_error *error =
		readers->count > 1
			? step_in_threads(readers)
			: rings_deliver(&tracer->rings, &readers->list->merge, UINT64_MAX);
	const struct merge *last = &readers->list->merge;

	*behind = false;
	for (struct ring_reader *reader = readers->list; reader < end; reader++) {
		*behind |= reader->merge.behind;
		if (reader->merge.time < last->time)
			last = &reader->merge;
	}
	/* The others cannot go on while the last waits for a record that is being written. */
	*behind &= everything || last->behind || last->time > readers->time;
	readers->time = last->time;
	/* A tick is where the parts of a sink meet. */
	return error
		       ?: readers->count > 1 && *behind ? sink_tick(tracer->sink, readers->time)
							: NULL;
}

struct sonde_error *readers_deliver(struct tracer *tracer, uint64_t deadline)
{
	bool behind;

	do
		TRY(step(tracer, false, &behind));
	while (behind && clock_of_events() < deadline);
	return NULL;
}

struct sonde_error *readers_drain(struct tracer *tracer)
{
	bool behind;

	do
		TRY(step(tracer, true, &behind));
	while (behind && !sink_done(tracer->sink));
	return NULL;
}

void readers_free(struct readers *readers)
{
	for (uint32_t i = 0; i < readers->count; i++) {
		free(readers->list[i].room);
		free(readers->list[i].merge.restamped);
	}
	free(TAKE(readers->list));
	readers->count = 0;
}
