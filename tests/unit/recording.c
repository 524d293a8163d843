/*
 * Recordings give back what was written, whatever the schemas and records.
 *
 * With a folder as its argument, this writes the random recordings there instead, each with a file
 * of the values that a CTF reader must find, for test_recordings.py to hold babeltrace2 to.
 */
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "recording/lttng.h"
#include "recording_support.h"

static void random_events_come_back(void **state)
{
	static const char *const contexts[] = { "procname", "callstack-user", "hostname", "tid",
						NULL };
	struct world *world = *state;

	for (int seed = 0; seed < 40; seed++) {
		char *path = path_in(world, arena_printf(&world->arena, "%d", seed));

		world->seed = seed;
		begin(world, path,
		      (struct channel_options){ .contexts = seed % 2 ? contexts : NULL },
		      seed ? 12 : 400);
		run(world, world->channel, seed ? 500 : 5000);
		assert_all_there(world, path);
	}
}

static void channels_runs_and_archives_make_one_recording(void **state)
{
	struct world *world = *state;
	char *path = path_in(world, "a/b");
	AUTO_FREE char *archive = NULL;
	struct channel *other;

	begin(world, path, (struct channel_options){}, 10);
	run(world, world->channel, 300);
	ok(recording_add_channel(world->recording,
				 &(struct channel_options){ .name = "other", .file_size = 4096 },
				 &other));
	run(world, other, 300);
	ok(recording_rotate(world->recording, &archive));
	assert_all_there(world, archive);
	channel_set_contexts(other, (const char *const[]){ "pid", NULL });
	run(world, other, 300);
	run(world, world->channel, 300);
	assert_all_there(world, path);
	assert_int_equal(read_back(world, path_in(world, "a/b/kernel")).events, 600);
	refused(recording_add_channel(world->recording,
				      &(struct channel_options){ .name = "other_1" }, &other),
		"clash");
	refused(recording_add_channel(world->recording, &(struct channel_options){ .name = "../x" },
				      &other),
		"a channel's name");
}

static void files_are_bounded_and_each_reads_alone(void **state)
{
	struct world *world = *state;
	char *path = path_in(world, "r");
	struct stat status;

	begin(world, path, (struct channel_options){ .file_size = 16384, .file_count = 2 }, 3);
	run(world, world->channel, 9000);

	struct outcome outcome = read_back(world, path);

	assert_true(outcome.has_last && outcome.events < 9000);
	assert_int_equal(stat(path_in(world, "r/kernel/channel0_0_2"), &status), -1);
	for (int i = 0; i < CPUS * 2; i++) {
		char *file =
			arena_printf(&world->arena, "%s/kernel/channel0_%d_%d", path, i / 2, i % 2);
		size_t before = outcome.events;

		ok(outcome.error);
		assert_int_equal(stat(file, &status), 0);
		assert_in_range(status.st_size, 1, 16384);
		unlink(file);
		outcome = read_back(world, path);
		assert_true(outcome.events <= before && (outcome.events || i >= CPUS * 2 - 2));
	}
}

static void memory_keeps_the_newest(void **state)
{
	struct world *world = *state;

	begin(world, NULL, (struct channel_options){ .memory_size = 65536 }, 5);
	run(world, world->channel, 100);
	ok(recording_snapshot(world->recording, path_in(world, "first"),
			      (struct snapshot_limits){}));
	assert_all_there(world, path_in(world, "first"));
	run(world, world->channel, 20000);
	assert_in_range(recording_progress(world->recording).bytes, CPUS * 50000, CPUS * 65536);
	refused(recording_snapshot(world->recording, path_in(world, "first"),
				   (struct snapshot_limits){}),
		"already holds");
	ok(recording_snapshot(world->recording, path_in(world, "second"),
			      (struct snapshot_limits){}));

	struct outcome outcome = read_back(world, path_in(world, "second"));

	ok(outcome.error);
	assert_true(outcome.has_last);
	assert_in_range(outcome.events, 100, 15000);
}

static void hosts_merge_by_real_time(void **state)
{
	struct world *world = *state;
	const char *paths[] = { path_in(world, "one"), path_in(world, "two") };
	struct reader_options options = { paths, 2, .with_host = true, .with_boot = true };
	CLEANUP(reader_free_pointer) struct reader *reader = NULL;
	struct schema schema = { .name = "e" };
	struct reading reading;

	/* The second booted an hour later. */
	for (uint64_t host = 0; host < 2; host++) {
		uint64_t later = host * 3600 * NS_PER_S, start = 5000 * NS_PER_S - later;
		struct stream stream = { start, (int64_t)later,	   1, host ? "two" : "one",
					 "id",	.symbolizer = NULL };

		begin(world, paths[host], (struct channel_options){}, 0);

		AUTO_SINK struct sink *sink = channel_sink_new(world->channel, NULL);

		ok(sink_start(sink, &stream));
		for (uint64_t i = host; i < 10; i += 2)
			ok(sink_event(sink, &schema,
				      &(struct record){ .time = start + i,
							.size = sizeof(struct record) }));
		ok(sink_finish(sink, &(struct totals){}));
	}
	ok(reader_open(&options, &reader));
	for (uint64_t i = 0; i < 10; i++) {
		ok(reader_next(reader, &reading));
		assert_int_equal(reading.time + reader_stream(reader)->epoch_offset,
				 5000 * NS_PER_S + i);
		assert_memory_equal(record_field(reading.schema, reading.record, 0).data,
				    i % 2 ? "two" : "one", 3);
		assert_memory_equal(record_field(reading.schema, reading.record, 1).data, "id", 2);
	}
}

static void a_late_event_keeps_its_time(void **state)
{
	struct world *world = *state;
	const char *path = path_in(world, "r");
	CLEANUP(reader_free_pointer) struct reader *reader = NULL;
	const uint64_t times[] = { START + 900, START + 100, START + 901 };
	struct schema schema = { .name = "e" };
	struct reading reading;

	begin(world, path, (struct channel_options){}, 0);

	AUTO_SINK struct sink *sink = channel_sink_new(world->channel, NULL);

	ok(sink_start(sink, &world->stream));
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		ok(sink_event(sink, &schema, &(struct record){ .time = times[i] }));
	ok(sink_finish(sink, &(struct totals){}));
	ok(reader_open(&(struct reader_options){ .paths = &path, .path_count = 1 }, &reader));
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		ok(reader_next(reader, &reading));
		assert_int_equal(reading.time, times[i]);
	}
}

static void events_have_lttngs_names(void **state)
{
	static const struct {
		struct schema schema;
		const char *name;
	} cases[] = {
		{ { EVENT_CALL_ENTRY, .name = "fstat" }, "syscall_entry_newfstat" },
		{ { EVENT_CALL_EXIT, .name = "mmap2", .category = "compat" },
		  "compat_syscall_exit_mmap_pgoff" },
		{ { EVENT_TRACEPOINT, .name = "softirq_raise", .category = "irq" },
		  "irq_softirq_raise" },
		{ { EVENT_TRACEPOINT, .name = "irq_handler_exit", .category = "irq" },
		  "irq_handler_exit" },
		{ { EVENT_TRACEPOINT, .name = "kfree_skb", .category = "skb" }, "skb_kfree" },
		{ { EVENT_TRACEPOINT, .name = "cpu_idle", .category = "power" }, "power_cpu_idle" },
		{ { EVENT_TRACEPOINT, .name = "netif_rx", .category = "net" }, "net_if_rx" },
		{ { EVENT_TRACEPOINT, .name = "reschedule_exit", .category = "irq_vectors" },
		  "x86_irq_vectors_reschedule_exit" },
		{ { EVENT_RETURN, .name = "malloc" }, "malloc_exit" },
		{ { EVENT_PROBE, .name = "malloc", .label = "m_entry" }, "m_entry" },
	};
	struct world *world = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(lttng_event_name(&world->arena, &cases[i].schema),
				    cases[i].name);
}

/* The bits of every scalar and the bytes of every string and buffer, in order. */
static void print_leaves(FILE *out, struct value value)
{
	struct parts parts = { .whole = value };
	const char *name;

	if (shape_is_scalar(value.shape))
		fprintf(out, " %s%" PRIu64, value.shape->kind == SHAPE_FLOAT ? "f" : "",
			value.bits);
	if (value.shape->kind == SHAPE_STRING)
		fputs(" s", out);
	for (uint32_t i = 0; value.shape->kind <= SHAPE_BYTES && i < value.size; i++)
		fprintf(out, value.shape->kind == SHAPE_BYTES ? " %u" : "%02x", value.data[i]);
	while (parts_next(&parts, &value, &name))
		print_leaves(out, value);
}

static bool is_all_whole(struct value value)
{
	struct parts parts = { .whole = value };
	bool whole = value.state == VALUE_WHOLE;
	const char *name;

	while (whole && parts_next(&parts, &value, &name))
		whole = is_all_whole(value);
	return whole;
}

/* A line for each event: its values, or "?" if one is missing or is not in the payload. */
static void print_samples(struct world *world, const char *path)
{
	AUTO_FCLOSE FILE *out = fopen(path, "we");

	if (!out)
		abort();
	fprintf(out, "%" PRIu64 "\n", world->lost);
	vector_for_each(sample, &world->samples) {
		const struct schema *schema = sample->schema;
		bool plain = true;

		for (uint32_t i = 0; i < schema->field_count; i++)
			plain &= schema->fields[i].role == ROLE_VALUE &&
				 is_all_whole(record_field(schema, sample->record, i));
		fprintf(out, "%llu%s", sample->record->time, plain ? "" : " ?");
		for (uint32_t i = 0; plain && i < schema->field_count; i++)
			print_leaves(out, record_field(schema, sample->record, i));
		fputc('\n', out);
	}
}

static int write_samples(const char *folder)
{
	void *state;

	if (set_up(&state))
		return 1;

	struct world *world = state;

	for (int i = 0; i < 2; i++) {
		char *path = arena_printf(&world->arena, "%s/%d", folder, i);
		AUTO_FREE char *archive = NULL;

		begin(world, path, (struct channel_options){ .file_size = i ? 16384 : 0 }, 300);
		run(world, world->channel, 2000);
		ok(recording_rotate(world->recording, &archive));
		run(world, world->channel, 2000);
		print_samples(world, arena_printf(&world->arena, "%s.txt", path));
	}
	return tear_down(&state);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(random_events_come_back),
		TEST(channels_runs_and_archives_make_one_recording),
		TEST(files_are_bounded_and_each_reads_alone),
		TEST(memory_keeps_the_newest),
		TEST(hosts_merge_by_real_time),
		TEST(a_late_event_keeps_its_time),
		TEST(events_have_lttngs_names),
	};

	return argc > 1 ? write_samples(argv[1]) : cmocka_run_group_tests(tests, NULL, NULL);
}
