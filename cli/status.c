/* Lines that show how far a long job is, on a terminal only. */
#include "status.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

#define REFRESH_INTERVAL (250 * NS_PER_MS)
#define LINE_WIDTH 48

struct status {
	struct sink sink;
	const struct recording *recording;
	const struct reader *reader;
	const char *path;
	uint64_t due;
	bool is_shown;
};

/* At the right margin, with the cursor put back, since a traced command shares the terminal. */
static void line_show(struct status *status, const char *text)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	if (foreground >= 0 && foreground != getpgrp())
		return;
	fprintf(stderr, "\0337\033[999C\033[%dD%*.*s\0338", LINE_WIDTH, LINE_WIDTH, LINE_WIDTH,
		text);
	status->is_shown = true;
}

static char *status_text(const struct status *status)
{
	uint64_t done, total;

	if (status->reader) {
		reader_progress(status->reader, &done, &total);
		return memory_printf("read %" PRIu64 "%% of %.1f MiB", done * 100 / MAX(total, 1),
				     (double)total / (double)BIT(20));
	}

	struct recording_progress progress = recording_progress(status->recording);

	return memory_printf("%" PRIu64 " events, %" PRIu64 " lost, %.1f MiB", progress.events,
			     progress.lost, (double)progress.bytes / (double)BIT(20));
}

static struct sonde_error *status_event(struct sink *sink, const struct schema *schema,
					const struct record *record)
{
	return sink_event(sink->next, schema, record);
}

static struct sonde_error *status_tick(struct sink *sink, uint64_t time)
{
	struct status *status = container_of(sink, struct status, sink);
	uint64_t now = clock_now();

	if (now >= status->due) {
		AUTO_FREE char *text = status_text(status);

		line_show(status, text);
		status->due = now + REFRESH_INTERVAL;
	}
	return sink_tick(sink->next, time);
}

static struct sonde_error *status_finish(struct sink *sink, const struct totals *totals)
{
	struct status *status = container_of(sink, struct status, sink);

	if (status->is_shown)
		line_show(status, "");
	TRY(sink_finish(sink->next, totals));
	if (status->recording && !sink_done(sink)) {
		AUTO_FREE char *text = status_text(status);

		fprintf(stderr, "sonde: recorded %s, in %s\n", text, status->path);
	}
	return NULL;
}

static struct sink *status_split(struct sink *sink)
{
	return sink_split(sink->next);
}

static void status_free(struct sink *sink)
{
	sink_free(sink->next);
	free(sink);
}

static struct sink *status_new(struct status values, struct sink *next)
{
	static const struct sink_ops ops = {
		.event = status_event,
		.tick = status_tick,
		.finish = status_finish,
		.split = status_split,
		.free = status_free,
	};

	if (!isatty(STDERR_FILENO) || !strcmp(getenv("TERM") ?: "", "dumb"))
		return next;

	struct status *status = memory_new(struct status);

	*status = values;
	status->sink = (struct sink){ .ops = &ops, .next = next };
	status->due = clock_now() + REFRESH_INTERVAL;
	return &status->sink;
}

struct sink *recording_status_new(const struct recording *recording, const char *path,
				  struct sink *next)
{
	return status_new((struct status){ .recording = recording, .path = path }, next);
}

struct sink *reader_status_new(const struct reader *reader, struct sink *next)
{
	return status_new((struct status){ .reader = reader }, next);
}
