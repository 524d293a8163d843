/* Uses libsonde's functions for profiles, threads, why, trees and scripts, on subject.c. */
#undef NDEBUG
#include <assert.h>
#include <sonde.h>
#include <stdio.h>
#include <string.h>

/* Runs a handle to its end, and counts the events of one name. */
static int events_count(struct sonde *sonde, const char *name)
{
	const struct sonde_event *event;
	int count = 0;

	assert(!sonde_start(sonde));
	for (;;) {
		assert(!sonde_next(sonde, -1, &event));
		if (!event)
			return count;
		count += !strcmp(sonde_event_name(event), name);
	}
}

static bool report_has(struct sonde *sonde, const char *format, const char *text)
{
	const char *bytes;
	size_t size;

	assert(!sonde_report(sonde, format, &bytes, &size) && size == strlen(bytes));
	return strstr(bytes, text);
}

static void report_refused(struct sonde *sonde, const char *format, const char *text)
{
	const char *bytes;
	size_t size;
	struct sonde_error *error = sonde_report(sonde, format, &bytes, &size);

	assert(error && strstr(sonde_error_message(error), text) && !bytes && !size);
	sonde_error_free(error);
}

static void floats_check(const char *subject, const struct sonde_options *options)
{
	const struct sonde_event *event;
	struct sonde *sonde;
	char probe[4096];
	int64_t integer;
	double value;

	snprintf(probe, sizeof(probe), "%s:measure reading->ratio, reading->mean, count", subject);
	assert(!sonde_trace((const char *[]){ probe, NULL }, options, &sonde));
	assert(!sonde_start(sonde) && !sonde_next(sonde, -1, &event) && event);
	assert(sonde_event_double(event, "reading->ratio", &value) == SONDE_WHOLE && value == 0.25);
	assert(sonde_event_double(event, "reading->mean", &value) == SONDE_WHOLE &&
	       value == -1.5e100);
	assert(sonde_event_double(event, "count", &value) == SONDE_ABSENT && value == 0);
	assert(sonde_event_int(event, "reading->mean", &integer) == SONDE_ABSENT);
	assert(!sonde_next(sonde, -1, &event) && event);
	assert(sonde_event_double(event, "reading->mean", &value) == SONDE_FAULT && value == 0);
	sonde_close(sonde);
}

int main(int argc, char **argv)
{
	const char *command[] = { argv[1], "calls", NULL };
	struct sonde_options options = { .size = sizeof(options), .command = command };
	struct sonde *sonde;
	char target[4096];

	assert(argc == 2);
	floats_check(argv[1], &options);

	snprintf(target, sizeof(target), "%s:handle", argv[1]);
	options.max_overhead = 10000;
	assert(!sonde_tree(target, &options, &sonde) && events_count(sonde, "leaf") == 6);
	report_refused(sonde, "text", "only events");
	sonde_close(sonde);

	options.max_overhead = 0;
	options.calls = "openat";
	assert(!sonde_why(&options, &sonde) && events_count(sonde, "openat") >= 3);
	sonde_close(sonde);
	options.calls = NULL;

	assert(!sonde_tool("opensnoop", &options, &sonde) && !events_count(sonde, ""));
	assert(report_has(sonde, "text", "/none/such") && sonde_wait(sonde) == 3);
	sonde_close(sonde);

	assert(!sonde_script("begin { @a[1] = 2; warnf(\"to note\"); exit(5); }", NULL, &sonde));
	report_refused(sonde, "text", "ended");
	assert(!events_count(sonde, "") && sonde_wait(sonde) == 5);
	assert(report_has(sonde, "text", "@a[1]: 2") && report_has(sonde, "maps", "[[1,2]]"));
	sonde_close(sonde);

	command[1] = "time";
	options.hz = 999;
	assert(!sonde_profile(&options, &sonde) && events_count(sonde, "running"));
	assert(report_has(sonde, "folded", "main;spin"));
	report_refused(sonde, "svg", "flamegraph");
	sonde_close(sonde);

	command[1] = "deadlock";
	options.hz = 0;
	options.flags = SONDE_END_COMMAND;
	options.for_ns = 1;
	assert(!sonde_threads(&options, &sonde));
	events_count(sonde, "");
	assert(report_has(sonde, "text", "thread"));
	sonde_close(sonde);
	return 0;
}
