/*
 * Reads the per-CPU buffers of an instance, and merges their records into time order.
 *
 * A process cannot read every trace clock. So time is judged by the records: once one
 * has been here for a window, and every buffer has been read again, nothing earlier is to come.
 * The lanes also take up the slack when Python is slower than the kernel.
 */
#include "ext/reader.h"

#include <kbuffer.h>

#include "base/clock.h"

#define PAGE_LIMIT (1 << 20)	/* the largest sub-buffer that the kernel allows */
#define QUEUE_LIMIT (256 << 20) /* of all lanes together */
#define PAGES_AT_ONCE 512	/* from one CPU, so that a busy one cannot starve the rest */
#define WAIT_MS 10

static uint64_t lost_count(const struct reader *reader)
{
	static const char *const counters[] = { "\noverrun: ", "\ncommit overrun: ",
						"\ndropped events: " };
	uint64_t lost = 0;

	vector_for_each(lane, &reader->lanes) {
		AUTO_FREE char *file = memory_printf("per_cpu/cpu%d/stats", lane->cpu);
		AUTO_FREE char *text = tracefs_instance_file_read(reader->instance, file, NULL);

		for (size_t i = 0; text && i < ARRAY_SIZE(counters); i++) {
			const char *line = strstr(text, counters[i]);

			if (line)
				lost += strtoull(line + strlen(counters[i]), NULL, 10);
		}
	}
	return lost;
}

uint64_t reader_lost(const struct reader *reader)
{
	uint64_t lost = lost_count(reader);

	/* Clearing the trace resets the counters. */
	return lost < reader->lost_before ? lost : lost - reader->lost_before;
}

struct sonde_error *reader_open(struct reader *reader, struct run *run)
{
	AUTO_ARENA struct arena arena = {};
	const char **names;

	reader->instance = run_instance(run);
	reader->page = memory_alloc(PAGE_LIMIT);
	reader->parser = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
	if (!reader->parser)
		memory_exhausted();

	TRY(instance_list(reader->instance, "per_cpu", DT_DIR, &arena, &names));
	for (; *names; names++) {
		struct lane lane = { .cpu = (int)strtol(*names + strlen("cpu"), NULL, 10) };

		TRY(run_open_file(run, arena_printf(&arena, "per_cpu/%s/trace_pipe_raw", *names),
				  &lane.fd));
		vector_push(&reader->lanes, lane);
		vector_push(&reader->polled, { .fd = lane.fd, .events = POLLIN });
	}
	vector_push(&reader->polled, { .fd = -1, .events = POLLIN });
	reader->lost_before = lost_count(reader);
	return NULL;
}

static struct record *lane_pop(struct lane *lane)
{
	struct record *record = lane->first;

	lane->first = record->next;
	lane->bytes -= sizeof(*record) + Py_SIZE(record);
	return record;
}

void reader_free(struct reader *reader)
{
	vector_for_each(lane, &reader->lanes)
		while (lane->first)
			Py_DECREF(lane_pop(lane));
	vector_free(&reader->lanes);
	vector_free(&reader->polled);
	if (reader->parser)
		kbuffer_free(reader->parser);
	free(reader->page);
}

/* Sets `lane->behind` to whether there was a page. */
static struct sonde_error *page_read(struct reader *reader, struct lane *lane)
{
	ssize_t size = TEMP_FAILURE_RETRY(read(lane->fd, reader->page, PAGE_LIMIT));

	lane->behind = size > 0;

	/* A CPU that was never online has no buffer, and its file would always poll as ready. */
	if (size < 0 && errno == ENODEV)
		reader->polled.items[lane - reader->lanes.items].fd = -1;
	else if (size < 0 && errno != EAGAIN)
		return error_errno(errno, "cannot read the buffer of CPU %d", lane->cpu);
	return NULL;
}

static struct sonde_error *page_queue(struct reader *reader, struct lane *lane)
{
	struct kbuffer *parser = reader->parser;
	unsigned long long time;

	if (kbuffer_load_subbuffer(parser, reader->page))
		return error_new(ERROR_CORRUPT, "cannot parse the buffer of CPU %d", lane->cpu);
	for (void *data = kbuffer_read_event(parser, &time); data;
	     data = kbuffer_next_event(parser, &time)) {
		struct record *record =
			record_new(data, kbuffer_event_size(parser), time, lane->cpu);

		if (!record)
			return error_out_of_memory();
		*(lane->first ? &lane->last->next : &lane->first) = record;
		lane->last = record;
		lane->bytes += sizeof(*record) + Py_SIZE(record);
		reader->newest = MAX(reader->newest, time);
	}
	return NULL;
}

static struct sonde_error *lane_fill(struct reader *reader, struct lane *lane)
{
	lane->behind = true;
	for (int i = 0; i < PAGES_AT_ONCE && lane->bytes < QUEUE_LIMIT / reader->lanes.count; i++) {
		TRY(page_read(reader, lane));
		if (!lane->behind)
			break;
		TRY(page_queue(reader, lane));
	}
	return NULL;
}

struct sonde_error *reader_discard(struct reader *reader)
{
	vector_for_each(lane, &reader->lanes) {
		do
			TRY(page_read(reader, lane));
		while (lane->behind);
	}
	reader->lost_before = lost_count(reader);
	return NULL;
}

struct sonde_error *reader_fill(struct reader *reader)
{
	bool ripe = clock_now() - reader->mark_timestamp >= READER_WINDOW_MS * NS_PER_MS;

	vector_for_each(lane, &reader->lanes)
		TRY(lane_fill(reader, lane));
	if (ripe) {
		reader->horizon = MAX(reader->horizon, reader->mark);
		reader->mark = reader->newest;
		reader->mark_timestamp = clock_now();
	}
	return NULL;
}

struct sonde_error *reader_flush(struct reader *reader, bool stopped)
{
	TRY(reader_fill(reader));
	reader->horizon = stopped ? UINT64_MAX : reader->newest;
	return NULL;
}

struct sonde_error *reader_take(struct reader *reader, struct record **record)
{
	struct lane *earliest = NULL;

	vector_for_each(lane, &reader->lanes) {
		if (!lane->first && lane->behind)
			TRY(lane_fill(reader, lane));
		if (lane->first && (!earliest || lane->first->time < earliest->first->time))
			earliest = lane;
	}
	*record = earliest && earliest->first->time <= reader->horizon ? lane_pop(earliest) : NULL;
	return NULL;
}

void reader_wait(struct reader *reader, int fd)
{
	PyThreadState *thread = PyEval_SaveThread();

	vector_last(&reader->polled)->fd = fd;
	poll(reader->polled.items, reader->polled.count, WAIT_MS);
	PyEval_RestoreThread(thread);
}
