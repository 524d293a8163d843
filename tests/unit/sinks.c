/* What each sink writes for events that are made by hand. */
#include "sinks_support.h"

#include <jansson.h>
#include <signal.h>

#include "event/call.h"
#include "linux/constants.h"

static const struct field read_fields[] = {
	{ .name = "fd", .shape = &shape_s32 },
	{ .name = "buf", .shape = &shape_bytes, .shows_address = true },
	{ .name = "fd_path", .shape = &shape_string, .role = ROLE_PATH, .about = 0 },
	{ .name = "ret", .shape = &shape_s64, .role = ROLE_RESULT },
	{ .name = "duration", .shape = &shape_duration, .role = ROLE_DURATION },
	{ .name = CALL_FROM_EXIT, .shape = &shape_hex64, .role = ROLE_HIDDEN },
};
static const struct schema call = SCHEMA(EVENT_CALL, "read", NULL, read_fields);
static const struct schema blocked = SCHEMA(EVENT_CALL_BLOCKED, "read", NULL, read_fields);
static const struct schema continued = SCHEMA(EVENT_CALL_CONTINUED, "read", NULL, read_fields);

static const struct shape shape_signal = { .show = SHOW_ENUM, .size = 4, .names = &signal_names };
static const struct field signal_fields[] = { { .name = "signal", .shape = &shape_signal } };
static const struct schema signalled = SCHEMA(EVENT_SIGNAL, "signal", NULL, signal_fields);

static const struct field probe_fields[] = {
	{ .name = "arg1", .shape = &shape_string },
	{ .name = "uid", .shape = &shape_u32, .role = ROLE_CONTEXT },
	{ .name = "kstack", .shape = &shape_kernel_stack, .role = ROLE_STACK },
	{ .name = "ustack", .shape = &shape_user_stack, .role = ROLE_STACK },
};
static const struct schema probe = SCHEMA(EVENT_PROBE, "load", "name %s", probe_fields);

static void calls_deliver(struct sink *sink)
{
	event_start(&call);
	builder_set_int(&builder, 0, 3);
	set_string(2, "/etc/passwd");
	deliver(sink, &call);
	deliver(sink, &blocked);
	set_string(1, "root");
	builder.record->cut |= BIT(1);
	builder_set_int(&builder, 3, 99);
	builder_set_int(&builder, 4, 9500);
	builder_set_int(&builder, 5, BIT(1));
	deliver(sink, &continued);
	set_fault(1, 0);
	builder_set_int(&builder, 3, -14);
	deliver(sink, &call);
	event_start(&signalled);
	builder_set_int(&builder, 0, SIGINT);
	deliver(sink, &signalled);
}

static void probe_deliver(struct sink *sink, const char *name)
{
	event_start(&probe);
	set_string(0, name);
	builder_set_int(&builder, 1, 1000);
	builder_set_data(&builder, 2, (uint64_t[]){ 0x1001, 0x2002 }, 16);
	builder_set_data(&builder, 3, (uint64_t[]){ 0x1003, 0x9000 }, 16);
	builder.record->cut |= BIT(3);
	deliver(sink, &probe);
}

static struct sink *text_open(struct text_options options)
{
	return text_sink_new(capture_open(), &options);
}

static void calls_are_perf_traces_lines(void **state)
{
	struct sink *sink = started(text_open((struct text_options){ .style = TEXT_CALLS }));

	(void)state;
	calls_deliver(sink);
	assert_string_equal(
		captured(sink),
		"     0.165 (         ): app/42 read(fd: 3</etc/passwd>) = ?\n"
		"     0.165 (         ): app/42 read(fd: 3</etc/passwd>) ...\n"
		"     0.165 ( 0.010 ms): app/42  ... [continued]: read()) = 99 {buf: \"root\"...}\n"
		"     0.165 ( 0.010 ms): app/42 read(fd: 3</etc/passwd>, buf: NULL) = -1 EFAULT (Bad address)\n"
		"     0.165 (         ): app/42 --- SIGINT ---\n");
}

static void probes_are_bccs_columns(void **state)
{
	struct sink *sink = started(text_open((struct text_options){
		.time = TIME_RELATIVE, .cpu = true, .addresses = true, .has_messages = true }));

	(void)state;
	probe_deliver(sink, "a\n");
	event_start(&call);
	builder_set_int(&builder, 0, 3);
	builder_set_int(&builder, 3, 0);
	deliver(sink, &call);
	assert_string_equal(
		captured(sink),
		"TIME     CPU PID     TID     COMM            FUNC             -\n"
		"0.000165 1   41      42      app             load             name a\\n [uid: 1000]\n"
		"                    1001 vfs_read+0x1 [kernel]\n"
		"                    2002 ksys_read+0x2 [kernel]\n"
		"                    1003 load+0x3 [app]\n"
		"                    9000 [unknown]\n"
		"        ... [truncated]\n"
		"\n"
		"0.000165 1   41      42      app             read             read(fd: 3) = 0\n");
}

#define HEAD                                                                                       \
	"{\"time\":\"2001-09-09T01:46:40.000165000Z\",\"cpu\":1,\"pid\":41,\"tid\":42,\"comm\":\"app\",\"event\":"
#define PATHS "\"paths\":{\"fd\":\"/etc/passwd\"}"

static void json_has_one_object_for_each_event(void **state)
{
	struct sink *sink = started(json_sink_new(capture_open()));

	(void)state;
	calls_deliver(sink);
	probe_deliver(sink, "a\n");
	assert_string_equal(
		captured(sink), HEAD
		"\"read\",\"fields\":{\"fd\":3}," PATHS "}\n" HEAD
		"\"read\",\"fields\":{\"fd\":3,\"buf\":\"root\"},\"ret\":99,\"duration_ns\":9500," PATHS
		",\"cut\":[\"buf\"]}\n" HEAD
		"\"read\",\"fields\":{\"fd\":3,\"buf\":null},\"ret\":-14,\"error\":\"EFAULT\",\"duration_ns\":9500," PATHS
		"}\n" HEAD "\"signal\",\"signal\":\"SIGINT\"}\n" HEAD
		"\"load\",\"message\":\"name a\\n\",\"fields\":{\"arg1\":\"a\\n\"},\"context\":{\"uid\":1000},"
		"\"kstack\":[{\"addr\":\"0x1001\",\"symbol\":\"vfs_read\",\"offset\":1,\"module\":\"kernel\"},"
		"{\"addr\":\"0x2002\",\"symbol\":\"ksys_read\",\"offset\":2,\"module\":\"kernel\"}],"
		"\"ustack\":[{\"addr\":\"0x1003\",\"symbol\":\"load\",\"offset\":3,\"module\":\"/opt/app\"},"
		"{\"addr\":\"0x9000\"}],\"cut\":[\"ustack\"]}\n"
		"{\"summary\":{\"events\":5,\"lost\":3}}\n");
}

static void a_lost_result_is_not_a_call_that_never_returned(void **state)
{
	struct sink *sink = started(json_sink_new(capture_open()));

	(void)state;
	event_start(&call);
	set_fault(3, 0);
	deliver(sink, &call);
	assert_non_null(strstr(captured(sink), "\"fields\":{},\"ret\":null}"));
}

static const struct field sum_fields[] = {
	{ .name = "$comm", .shape = &shape_string },
	{ .name = "$ustack", .shape = &shape_user_stack },
	{ .name = "value", .shape = &shape_u64, .role = ROLE_AGGREGATE },
};
static const struct schema sum = SCHEMA(EVENT_AGGREGATE, "malloc", "sum(n)", sum_fields);

static const struct shape shape_histogram = { .kind = SHAPE_ARRAY,
					      .show = SHOW_HISTOGRAM,
					      .element = &shape_duration };
static const struct field hist_fields[] = {
	{ .name = "value", .shape = &shape_histogram, .role = ROLE_AGGREGATE },
};
static const struct schema hist = SCHEMA(EVENT_AGGREGATE, "read", "hist($latency)", hist_fields);

static struct sink *sums_deliver(struct sink *sink)
{
	event_start(&sum);
	set_string(0, "a;long name");
	builder_set_data(&builder, 1, (uint64_t[]){ 0x1003, 0x2004 }, 16);
	builder_set_int(&builder, 2, 12345678);
	deliver(sink, &sum);
	event_start(&sum)->flags = RECORD_LAST_ROW;
	set_string(0, "\xc3\xa9");
	builder_set_int(&builder, 2, 5);
	deliver(sink, &sum);
	return sink;
}

static struct sonde_error *histogram_deliver(struct sink *sink)
{
	uint64_t counts[HISTOGRAM_BUCKETS] = { [11] = 100, [13] = 1 };

	event_start(&hist)->flags = RECORD_LAST_ROW;
	builder_set_data(&builder, 0, counts, sizeof(counts));
	return sink_event(sink, &hist, builder.record);
}

static void aggregates_are_tables_and_histograms(void **state)
{
	struct sink *sink = started(text_open((struct text_options){ .style = TEXT_CALLS }));

	(void)state;
	assert_null(histogram_deliver(sums_deliver(sink)));
	assert_string_equal(
		captured(sink),
		"\nmalloc:\n"
		"$comm          sum(n)\n"
		"a;long name  12345678\n"
		"        load+0x3 [app]\n"
		"        main+0x4 [app]\n"
		"\xc3\xa9                   5\n"
		"\nread: hist($latency)\n"
		"[512ns, 1.024us)              100 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@|\n"
		"[1.024us, 2.048us)              0 |                                        |\n"
		"[2.048us, 4.096us)              1 |@                                       |\n");
	sink = started(json_sink_new(capture_open()));
	assert_null(histogram_deliver(sink));
	assert_string_equal(
		captured(sink),
		"{\"aggregate\":\"hist($latency)\",\"event\":\"read\",\"keys\":{},\"value\":"
		"[{\"min\":512,\"max\":1023,\"count\":100},{\"min\":2048,\"max\":4095,\"count\":1}]}\n"
		"{\"summary\":{\"events\":0,\"lost\":3}}\n");
}

static void refuses_histograms(struct sink *sink)
{
	AUTO_ERROR struct sonde_error *error = histogram_deliver(sink);

	assert_non_null(error);
	assert_int_equal(error->code, ERROR_USAGE);
}

static void folded_stacks_start_at_the_root(void **state)
{
	struct sink *sink = sums_deliver(started(folded_sink_new(capture_open())));

	(void)state;
	probe_deliver(sink, "a");
	probe_deliver(sink, "b");
	refuses_histograms(sink);
	assert_string_equal(captured(sink),
			    "a:long name;main;load 12345678\n"
			    "app;[truncated];[unknown];load;ksys_read_[k];vfs_read_[k] 2\n"
			    "\xc3\xa9;malloc 5\n");
}

static void selection_comes_before_the_tally(void **state)
{
	static const char *const names[] = { "xa", "no", "xb", "xb", "xc" };
	struct sink *sink = started(select_stage_new(
		&(struct selection){ .name = "pp", .message = "e x", .max_events = 3 },
		tally_stage_new(text_open((struct text_options){ .style = TEXT_CALLS }))));

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_int_equal(sink_done(sink), i == 4);
		event_start(&probe);
		set_string(0, names[i]);
		builder_set_data(&builder, 3, (uint64_t[]){ 0x1003 }, 8);
		deliver(sink, &probe);
		strcpy(builder.record->comm, "other");
		deliver(sink, &probe);
	}
	assert_string_equal(captured(sink), "load name xb\n        load+0x3 [app]\n-->COUNT 2\n\n"
					    "load name xa\n        load+0x3 [app]\n-->COUNT 1\n\n");
}

/* A line for each slice and instant. */
static void timeline_is(struct sink *sink, const char *expected)
{
	json_t *root = json_loads(captured(sink), JSON_REJECT_DUPLICATES, NULL), *event;
	AUTO_BUFFER struct buffer lines = {};
	size_t index;

	assert_true(json_is_array(json_object_get(root, "traceEvents")));
	json_array_foreach(json_object_get(root, "traceEvents"), index, event)
	{
		const char *phase = json_string_value(json_object_get(event, "ph"));
		AUTO_FREE char *args = json_dumps(json_object_get(event, "args"), JSON_COMPACT);

		if (*phase != 'M')
			buffer_printf(&lines, "%s %s %lld %g+%g %s\n", phase,
				      json_string_value(json_object_get(event, "name")),
				      json_integer_value(json_object_get(event, "tid")),
				      json_number_value(json_object_get(event, "ts")),
				      json_number_value(json_object_get(event, "dur")), args);
	}
	json_decref(root);
	assert_string_equal(buffer_string(&lines), expected);
}

static const struct field n_fields[] = { { .name = "n", .shape = &shape_s32 } };
static const struct field timed_fields[] = {
	{ .name = "$latency", .shape = &shape_duration, .role = ROLE_DURATION }
};

static void number_deliver(struct sink *sink, const struct schema *schema, uint64_t us, uint64_t n)
{
	event_start(schema)->time = us * 1000;
	builder_set_int(&builder, 0, n);
	deliver(sink, schema);
}

static void perfetto_pairs_entries_with_returns(void **state)
{
	static const struct schema enter = SCHEMA(EVENT_PROBE, "f", NULL, n_fields);
	static const struct schema leave = SCHEMA(EVENT_RETURN, "f", NULL, n_fields);
	static const struct schema lone = SCHEMA(EVENT_PROBE, "g", NULL, n_fields);
	static const struct schema timed = SCHEMA(EVENT_RETURN, "h", NULL, timed_fields);
	struct sink *sink = started(perfetto_sink_new(capture_open()));

	(void)state;
	refuses_histograms(sink);
	timeline_is(sink, "");
	sink = started(perfetto_sink_new(capture_open()));
	number_deliver(sink, &enter, 1, 1);
	number_deliver(sink, &enter, 2, 2);
	number_deliver(sink, &lone, 3, 3);
	number_deliver(sink, &leave, 4, 4);
	number_deliver(sink, &leave, 5, 5);
	number_deliver(sink, &timed, 9, 2500);
	number_deliver(sink, &enter, 10, 6);
	timeline_is(sink, "i g 42 3+0 {\"n\":3}\n"
			  "X f 42 2+2 {\"n\":2,\"return\":{\"n\":4}}\n"
			  "X f 42 1+4 {\"n\":1,\"return\":{\"n\":5}}\n"
			  "X h 42 6.5+2.5 {\"duration_ns\":2500}\n"
			  "i f 42 10+0 {\"n\":6}\n");

	/* More entries that never return than can wait, inside one that does. */
	sink = started(perfetto_sink_new(capture_open()));
	number_deliver(sink, &enter, 1, 1);
	for (int i = 0; i < 1000; i++)
		number_deliver(sink, &lone, 2, i);
	number_deliver(sink, &leave, 3, 2);

	json_t *root = json_loads(captured(sink), 0, NULL);

	assert_int_equal(json_array_size(json_object_get(root, "traceEvents")), 1 + 1000 + 1);
	assert_non_null(strstr(written.bytes, "\"ts\":1.000,\"dur\":2.000"));
	json_decref(root);
}

static void perfetto_takes_switches_by_either_name(void **state)
{
	(void)state;
	for (int lttng = 0; lttng < 2; lttng++) {
		const struct field fields[] = { { .name = lttng ? "next_tid" : "next_pid",
						  .shape = &shape_s32 } };
		const struct schema schema = SCHEMA(EVENT_TRACEPOINT, "sched_switch", NULL, fields);
		struct sink *sink = started(perfetto_sink_new(capture_open()));

		number_deliver(sink, &schema, 1, 7);
		number_deliver(sink, &schema, 4, 0);
		assert_non_null(
			strstr(captured(sink), "\"ts\":1.000,\"dur\":3.000,\"args\":{\"tid\":7}"));
		assert_non_null(strstr(written.bytes, "\"CPU 1\""));
	}
}

static void a_reader_that_left_is_no_error_but_a_full_disk_is(void **state)
{
	int ends[2];

	(void)state;
	signal(SIGPIPE, SIG_IGN);
	assert_int_equal(pipe(ends), 0);
	close(ends[0]);

	AUTO_CLOSE int full = open("/dev/full", O_WRONLY);
	AUTO_SINK struct sink *piped = started(json_sink_new((struct destination){ ends[1], "p" }));
	AUTO_SINK struct sink *disk = started(json_sink_new((struct destination){ full, "out" }));

	probe_deliver(piped, "a");
	assert_null(sink_tick(piped, 0));
	assert_true(sink_done(piped));
	probe_deliver(disk, "a");

	AUTO_ERROR struct sonde_error *error = sink_tick(disk, 0);

	assert_string_equal(error->message, "cannot write to out: No space left on device");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_are_perf_traces_lines),
		cmocka_unit_test(probes_are_bccs_columns),
		cmocka_unit_test(json_has_one_object_for_each_event),
		cmocka_unit_test(a_lost_result_is_not_a_call_that_never_returned),
		cmocka_unit_test(aggregates_are_tables_and_histograms),
		cmocka_unit_test(folded_stacks_start_at_the_root),
		cmocka_unit_test(selection_comes_before_the_tally),
		cmocka_unit_test(perfetto_pairs_entries_with_returns),
		cmocka_unit_test(perfetto_takes_switches_by_either_name),
		cmocka_unit_test(a_reader_that_left_is_no_error_but_a_full_disk_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
