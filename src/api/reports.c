/* What a command would write, kept in memory in several formats for the library's caller. */
#include "api/reports.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <sys/mman.h>

#include "base/file.h"

static struct reports *reports_of(struct sink *stage)
{
	return container_of(stage, struct reports, stage);
}

#define reports_for_each(each, reports)                                                            \
	for (struct report *each = (reports)->items; each < (reports)->items + (reports)->count;   \
	     each++)

/* Calls a sink's operation for each report that has a sink. */
#define REPORTS_TELL(stage, operation, ...)                                                        \
	do {                                                                                       \
		reports_for_each(report_, reports_of(stage)) {                                     \
			if (report_->sink)                                                         \
				TRY(operation(report_->sink, __VA_ARGS__));                        \
		}                                                                                  \
	} while (0)

static struct sonde_error *stage_start(struct sink *stage, const struct stream *stream)
{
	reports_for_each(report, reports_of(stage)) {
		struct output_settings settings = { report->name, report->format, &report->file };
		AUTO_OUTPUT struct output output = {};

		if (report->has_file)
			TRY(output_open(&output, &settings, &report->layout, NULL, &report->sink));
	}
	REPORTS_TELL(stage, sink_start, stream);
	return sink_start(stage->next, stream);
}

static struct sonde_error *stage_event(struct sink *stage, const struct schema *schema,
				       const struct record *record)
{
	REPORTS_TELL(stage, sink_event, schema, record);
	return reports_of(stage)->withholds_events ? NULL : sink_event(stage->next, schema, record);
}

static struct sonde_error *stage_lost(struct sink *stage, const struct loss *loss)
{
	REPORTS_TELL(stage, sink_lost, loss);
	return sink_lost(stage->next, loss);
}

static struct sonde_error *stage_gap(struct sink *stage, const struct gap *gap)
{
	REPORTS_TELL(stage, sink_gap, gap);
	return sink_gap(stage->next, gap);
}

static struct sonde_error *stage_tick(struct sink *stage, uint64_t time)
{
	REPORTS_TELL(stage, sink_tick, time);
	return sink_tick(stage->next, time);
}

static struct sonde_error *stage_finish(struct sink *stage, const struct totals *totals)
{
	REPORTS_TELL(stage, sink_finish, totals);
	return sink_finish(stage->next, totals);
}

static void stage_free(struct sink *stage)
{
	reports_for_each(report, reports_of(stage))
		sink_free(TAKE(report->sink));
	sink_free(stage->next);
}

static struct sink *stage_make(void *context, struct sink *next)
{
	static const struct sink_ops ops = {
		.start = stage_start,
		.event = stage_event,
		.lost = stage_lost,
		.gap = stage_gap,
		.tick = stage_tick,
		.finish = stage_finish,
		.free = stage_free,
	};
	struct reports *reports = context;

	reports->stage = (struct sink){ &ops, .next = next };
	return &reports->stage;
}

static struct report *report_new(struct reports *reports, const char *name)
{
	assert(reports->count < REPORTS_MAX);
	reports->items[reports->count].name = name;
	return &reports->items[reports->count++];
}

struct sonde_error *reports_add(struct reports *reports, const char *name,
				enum output_format format, const struct output_options *layout,
				struct run_spec *spec)
{
	int fd = memfd_create(name, MFD_CLOEXEC);

	if (fd < 0)
		return error_errno(errno, "cannot make a file in memory for a report");

	struct report *report = report_new(reports, name);

	report->has_file = true;
	report->file = (struct destination){ fd, "a report in memory" };
	report->format = format;
	report->layout = *layout;
	spec->stage = (struct run_stage){ stage_make, reports };
	return NULL;
}

struct buffer *reports_add_buffer(struct reports *reports, const char *name)
{
	return &report_new(reports, name)->bytes;
}

struct sonde_error *reports_read(struct reports *reports, const char *name, struct buffer **bytes)
{
	AUTO_BUFFER struct buffer names = {};

	reports_for_each(report, reports) {
		buffer_printf(&names, "%s%s", names.size ? ", " : "", report->name);
		if (strcmp(report->name, name) != 0)
			continue;
		if (report->has_file && !report->bytes.size) {
			lseek(report->file.fd, 0, SEEK_SET);
			TRY(fd_read_all(report->file.fd, report->file.name, SSIZE_MAX,
					&report->bytes));
		}
		buffer_string(&report->bytes);
		*bytes = &report->bytes;
		return NULL;
	}
	return error_new(ERROR_USAGE, "there is no report '%s'; this handle has %s", name,
			 names.size ? buffer_string(&names) : "only events");
}

void reports_free(struct reports *reports)
{
	reports_for_each(report, reports) {
		if (report->has_file)
			close(report->file.fd);
		buffer_free(&report->bytes);
	}
	reports->count = 0;
}
