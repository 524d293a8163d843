/*
 * Recordings give back what was written, whatever the schemas and records, and survive damage.
 *
 * With a folder as its argument, this writes the random recordings there instead, each with a file
 * of the values that a CTF reader must find, for test_recordings.py to hold babeltrace2 to.
 */
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/vector.h"
#include "event/value.h"
#include "recording/catalog.h"
#include "recording/lttng.h"
#include "recording/reader.h"

#include <cmocka.h>

#define CPUS 3
#define START 1000000000000ULL

struct sample {
	const struct schema *schema;
	struct record *record;
};

struct world {
	uint64_t seed, time, lost, lost_by[LOST_CAUSES];
	struct arena arena;
	struct builder builder;
	VECTOR(const struct schema *) schemas;
	VECTOR(struct sample) samples;
	struct symbolizer symbolizer;
	struct stream stream;
	char symbol[64];
	char *folder;
	struct recording *recording;
	struct channel *channel;
};

static void ok(struct sonde_error *error)
{
	if (error)
		fail_msg("%s", error->message);
}

static void refused(struct sonde_error *error, const char *text)
{
	assert_non_null(error);
	if (!strstr(error->message, text))
		fail_msg("'%s' lacks '%s'", error->message, text);
	error_free(error);
}

static uint64_t next(struct world *world)
{
	world->seed += 0x9e3779b97f4a7c15ULL;

	uint64_t mixed = (world->seed ^ world->seed >> 30) * 0xbf58476d1ce4e5b9ULL;

	return mixed ^ mixed >> 31;
}

static uint32_t below(struct world *world, uint32_t limit)
{
	return next(world) % limit;
}

static const char *any_name(struct world *world)
{
	static const char *const names[] = {
		"a",	"_a",	       "a_length",  "struct",	"event",     "align", "string",
		"Bool", "sonde_fault", "p->x[1]",   "$latency", "*",	     "",      "9",
		"id",	"\xff\xfe",    "q\"; };\\", "*/\n\x1b", "timestamp", "__",
	};

	return names[below(world, ARRAY_SIZE(names))];
}

static struct shape *any_scalar(struct world *world)
{
	static const struct name items[] = { { "A\"", 1, 0 }, { "B", 1, 0 }, { "C", ~0ULL, 6 } };
	static const struct names names = { "X_", items, ARRAY_SIZE(items) };
	static const enum show shows[] = { SHOW_PLAIN, SHOW_HEX, SHOW_ENUM, SHOW_USER_SYMBOL };
	struct shape *shape = arena_new(&world->arena, struct shape);

	if (!below(world, 6)) {
		*shape = (struct shape){ .kind = SHAPE_FLOAT, .size = 4U << below(world, 2) };
		return shape;
	}
	shape->size = 1U << below(world, 4);
	shape->is_signed = below(world, 2);
	shape->show = shows[below(world, ARRAY_SIZE(shows))];
	shape->names = shape->show == SHOW_ENUM ? &names : NULL;
	return shape;
}

static const struct shape *any_shape(struct world *world, unsigned depth, bool fixed);

/* Some members overlap, some are bit-fields, and some leave gaps. */
static void add_members(struct world *world, struct shape *shape, unsigned depth)
{
	struct member *members = arena_array(&world->arena, struct member, 4);

	shape->members = members;
	shape->member_count = 1 + below(world, 4);
	for (struct member *member = members; member < members + shape->member_count; member++) {
		member->name = any_name(world);
		member->shape = any_shape(world, depth - 1, shape->kind == SHAPE_STRUCT);
		if (shape->kind == SHAPE_GROUP)
			continue;
		member->bit_offset = below(world, 4) ? (shape->size + below(world, 3)) * 8 : 0;
		if (member->shape->kind == SHAPE_INT && below(world, 2)) {
			member->bit_size = 1 + below(world, member->shape->size * 8);
			member->bit_offset += below(world, 8);
		}
		shape->size = MAX(shape->size, (member->bit_offset + 7) / 8 + member->shape->size);
	}
}

static const struct shape *any_shape(struct world *world, unsigned depth, bool fixed)
{
	enum shape_kind kind = below(world, !depth ? SHAPE_ARRAY : fixed ? SHAPE_LIST : 8);
	uint32_t count = fixed || below(world, 2) ? 1 + below(world, 4) : 0;

	if (kind <= SHAPE_FLOAT)
		return any_scalar(world);

	struct shape *shape = arena_new(&world->arena, struct shape);

	shape->kind = kind;
	if (kind == SHAPE_ARRAY || kind == SHAPE_LIST)
		shape->element = any_shape(world, depth - 1, kind == SHAPE_ARRAY);
	if (kind == SHAPE_STRUCT || kind == SHAPE_GROUP)
		add_members(world, shape, depth);
	else if (kind != SHAPE_LIST)
		shape->size = count * (shape->element ? shape->element->size : 3);
	return shape;
}

static const struct schema *any_schema(struct world *world)
{
	uint32_t count = below(world, 16) ? below(world, 7) : RECORD_FIELDS_MAX;
	struct field *fields = arena_array(&world->arena, struct field, count);
	struct schema *schema = arena_new(&world->arena, struct schema);

	*schema = (struct schema){
		.kind = below(world, EVENT_CALL),
		.name = any_name(world),
		.category = below(world, 2) ? "compat" : NULL,
		.label = below(world, 4) ? NULL : any_name(world),
		.fields = fields,
		.field_count = count,
	};
	for (uint32_t i = 0; i < count; i++)
		fields[i] = (struct field){
			.name = i + 1 < count || below(world, 2) ? any_name(world) : "late_a",
			.shape = any_shape(world, count > 8 ? 1 : 3, false),
			.role = i + 1 < count || below(world, 2) ? ROLE_VALUE : ROLE_HIDDEN,
			.shows_address = below(world, 2),
			.missing = below(world, 2) ? "optimised out" : NULL,
		};
	if (count && count < RECORD_FIELDS_MAX && !below(world, 4))
		extras_describe(EXTRA_USER_STACK, NULL, &fields[count - 1]);
	return schema;
}

static enum value_state any_state(struct world *world)
{
	return below(world, 6) ? VALUE_WHOLE : below(world, 4);
}

static void add_data(struct world *world, const struct shape *shape, bool cut, struct buffer *out);

static void add_item(struct world *world, const struct shape *shape, struct buffer *out)
{
	struct item item = { .state = any_state(world) };
	uint64_t address = next(world);
	size_t start = out->size;

	buffer_fill(out, 0, sizeof(item));
	if (item.state == VALUE_FAULT)
		buffer_add(out, &address, below(world, 2) * sizeof(address));
	else if (item.state != VALUE_ABSENT)
		add_data(world, shape, item.state == VALUE_CUT && !shape_is_scalar(shape), out);
	item.size = out->size - start - sizeof(item);
	memcpy(out->bytes + start, &item, sizeof(item));
}

static void add_data(struct world *world, const struct shape *shape, bool cut, struct buffer *out)
{
	uint32_t size = shape->size
				?: below(world, 5) *
					   (shape->kind == SHAPE_ARRAY || shape->kind == SHAPE_LIST
						    ? shape->element->size
						    : 7);

	if (shape->kind == SHAPE_LIST)
		for (uint32_t count = below(world, 4); count--;)
			add_item(world, shape->element, out);
	else if (shape->kind == SHAPE_GROUP)
		for (uint32_t i = 0; i + cut < shape->member_count; i++)
			add_item(world, shape->members[i].shape, out);
	else
		for (size = cut ? size / 2 : size; size--;)
			buffer_add_char(out, (char)(below(world, 12) ? next(world) : 0));
}

static void set_any_value(struct world *world, uint32_t index, const struct shape *shape)
{
	struct value value = { .shape = shape, .state = any_state(world) };
	AUTO_BUFFER struct buffer data = {};

	if (value.state == VALUE_FAULT) {
		value.bits = below(world, 2) * next(world);
	} else if (value.state != VALUE_ABSENT && shape_is_scalar(shape)) {
		value.bits = bits_extend(next(world), shape->size * 8, shape->is_signed);
	} else if (value.state != VALUE_ABSENT) {
		add_data(world, shape, value.state == VALUE_CUT, &data);
		value.data = (const uint8_t *)data.bytes;
		value.size = data.size;
	}
	builder_set(&world->builder, index, value);
}

static struct sample any_sample(struct world *world)
{
	const struct schema *schema = world->schemas.items[below(world, world->schemas.count)];
	struct record header = { .cpu = below(world, CPUS), .pid = 7 + below(world, 2) };

	world->time += 8 + below(world, below(world, 20) ? 5000 : 40 * NS_PER_MS);
	header.time = world->time;
	header.tid = header.pid + below(world, 2);
	header.flags = below(world, 50) ? 0 : RECORD_BACKDATED;
	strcpy(header.comm, any_name(world));
	builder_start(&world->builder, schema, &header);
	for (uint32_t i = 0; i < schema->field_count; i++)
		set_any_value(world, i, schema->fields[i].shape);
	return (struct sample){ schema, arena_copy(&world->arena, world->builder.record,
						   world->builder.record->size) };
}

/* The answer changes with time, as it does when a process runs another program. */
static struct frame name_address(struct symbolizer *symbolizer, const struct record *record,
				 uint64_t address, bool user)
{
	struct world *world = container_of(symbolizer, struct world, symbolizer);

	snprintf(world->symbol, sizeof(world->symbol), "f\xff%u_%d", record->pid,
		 (int)(record->time % 3));
	return (struct frame){ address % 5 ? world->symbol : NULL, address % 7,
			       .module = user ? "/app" : NULL };
}

static char *path_in(struct world *world, const char *name)
{
	return arena_printf(&world->arena, "%s/%s", world->folder, name);
}

static int set_up(void **state)
{
	struct world *world = *state = memory_new(struct world);

	world->folder =
		mkdtemp(arena_printf(&world->arena, "%s/sonde-XXXXXX", getenv("TMPDIR") ?: "/tmp"));
	world->time = START;
	world->symbolizer.lookup = name_address;
	world->stream = (struct stream){
		.start_time = START,
		.epoch_offset = 1700000000 * NS_PER_S,
		.cpu_count = CPUS,
		.hostname = "h\"\n",
		.boot_id = "boot",
		.symbolizer = &world->symbolizer,
	};
	return !world->folder;
}

static int remove_path(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static int tear_down(void **state)
{
	struct world *world = *state;

	recording_free(world->recording);
	nftw(world->folder, remove_path, 16, FTW_DEPTH | FTW_PHYS);
	vector_free(&world->schemas);
	vector_free(&world->samples);
	free(world->builder.record);
	arena_free(&world->arena);
	free(world);
	return 0;
}

static void begin(struct world *world, const char *path, struct channel_options options,
		  uint32_t schema_count)
{
	recording_free(world->recording);
	world->schemas.count = world->samples.count = world->lost = 0;
	memset(world->lost_by, 0, sizeof(world->lost_by));
	while (schema_count--)
		vector_push(&world->schemas, any_schema(world));
	ok(recording_new(&(struct recording_options){ .path = path }, &world->recording));
	ok(recording_add_channel(world->recording, &options, &world->channel));
}

static void run(struct world *world, struct channel *channel, uint32_t count)
{
	AUTO_SINK struct sink *sink = channel_sink_new(channel, NULL);
	struct totals totals = {};

	world->stream.start_time = world->time;
	ok(sink_start(sink, &world->stream));
	while (count--) {
		struct sample *sample = vector_push(&world->samples, any_sample(world));
		uint64_t lost = below(world, 100) ? 0 : 1 + below(world, 1000);

		ok(sink_event(sink, sample->schema, sample->record));
		ok(lost ? sink_lost(sink,
				    &(struct loss){ lost % LOST_CAUSES, below(world, CPUS),
						    world->time + below(world, 2) * 9000, lost })
			: sink_tick(sink, world->time));
		totals.lost += lost;
		world->lost_by[lost % LOST_CAUSES] += lost;
	}
	totals.lost += 5;
	world->lost_by[LOST_UNKNOWN] += 5;
	world->lost += totals.lost;
	world->time += NS_PER_MS;
	ok(sink_finish(sink, &totals));
}

static void assert_same_text(const char *left, const char *right)
{
	assert_string_equal(left ?: "(none)", right ?: "(none)");
}

static void assert_same_value(struct world *world, struct reader *reader,
			      const struct record *record, struct value written, struct value read)
{
	struct parts written_parts = { .whole = written }, read_parts = { .whole = read };
	struct symbolizer *symbolizer = reader_stream(reader)->symbolizer;
	const char *written_name, *read_name;

	assert_int_equal(written.shape->kind, read.shape->kind);
	assert_int_equal(written.shape->show, read.shape->show);
	assert_int_equal(written.shape->size, read.shape->size);
	assert_int_equal(!written.shape->names, !read.shape->names);
	assert_int_equal(written.state, read.state);
	assert_int_equal(written.bits, read.bits);
	if (written.shape->show == SHOW_USER_SYMBOL && value_has_data(written)) {
		struct frame live = name_address(&world->symbolizer, record, written.bits, true);
		struct frame kept = symbolizer->lookup(symbolizer, record, written.bits, true);

		assert_same_text(live.symbol, kept.symbol);
		assert_same_text(live.module, kept.module);
		assert_int_equal(live.offset, kept.offset);
	}
	if (written.shape->kind == SHAPE_STRING || written.shape->kind == SHAPE_BYTES) {
		assert_int_equal(written.size, read.size);
		assert_memory_equal(written.data, read.data, written.size);
	}
	while (parts_next(&written_parts, &written, &written_name)) {
		assert_true(parts_next(&read_parts, &read, &read_name));
		assert_same_text(written_name, read_name);
		assert_same_value(world, reader, record, written, read);
	}
	assert_false(parts_next(&read_parts, &read, &read_name));
}

static void assert_same_event(struct world *world, struct reader *reader, struct sample written,
			      const struct reading *read)
{
	const struct schema *schema = written.schema;

	assert_int_equal(written.record->time, read->record->time);
	assert_memory_equal(&written.record->pid, &read->record->pid,
			    offsetof(struct record, comm) - offsetof(struct record, pid));
	assert_string_equal(written.record->comm, read->record->comm);
	assert_int_equal(schema->kind, read->schema->kind);
	assert_same_text(schema->name, read->schema->name);
	assert_same_text(schema->category, read->schema->category);
	assert_same_text(schema->label, read->schema->label);
	assert_int_equal(schema->field_count, read->schema->field_count);
	for (uint32_t i = 0; i < schema->field_count; i++) {
		assert_same_text(schema->fields[i].name, read->schema->fields[i].name);
		assert_same_text(schema->fields[i].missing, read->schema->fields[i].missing);
		assert_int_equal(schema->fields[i].role, read->schema->fields[i].role);
		assert_same_value(world, reader, read->record,
				  record_field(schema, written.record, i),
				  record_field(read->schema, read->record, i));
	}
}

struct outcome {
	size_t events, gaps;
	uint64_t lost, lost_by[LOST_CAUSES];
	bool has_last; /* of the samples */
	struct sonde_error *error;
};

/* Every event that is read must be a sample, in order. */
static struct outcome read_back(struct world *world, const char *path)
{
	struct reader_options options = { .paths = &path, .path_count = 1 };
	CLEANUP(reader_free_pointer) struct reader *reader = NULL;
	struct outcome outcome = { .error = reader_open(&options, &reader) };
	struct reading reading;
	size_t at = 0;

	while (!outcome.error && !(outcome.error = reader_next(reader, &reading)) && reading.kind) {
		outcome.lost += reading.loss.count;
		outcome.lost_by[reading.loss.cause] += reading.loss.count;
		outcome.gaps += reading.kind == READING_GAP;
		if (reading.kind != READING_EVENT)
			continue;
		while (at < world->samples.count &&
		       world->samples.items[at].record->time != reading.time)
			at++;
		assert_true(at < world->samples.count);
		assert_same_event(world, reader, world->samples.items[at++], &reading);
		outcome.events++;
	}
	outcome.has_last = at == world->samples.count;
	return outcome;
}

static void assert_all_there(struct world *world, const char *path)
{
	struct outcome outcome = read_back(world, path);

	ok(outcome.error);
	assert_int_equal(outcome.events, world->samples.count);
	assert_int_equal(outcome.lost, world->lost);
	assert_memory_equal(outcome.lost_by, world->lost_by, sizeof(world->lost_by));
	assert_int_equal(outcome.gaps, 0);
}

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

static void replace(const char *path, const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);

	ok(fd_write_all(fd, path, bytes, size));
}

static void damage_gives_no_wrong_event(void **state)
{
	struct world *world = *state;
	char *path = path_in(world, "r"), *file = path_in(world, "r/kernel/channel0_1");
	AUTO_BUFFER struct buffer bytes = {};
	size_t before = 0;

	begin(world, path, (struct channel_options){}, 4);
	run(world, world->channel, 400);
	ok(file_read(AT_FDCWD, file, SIZE_MAX / 2, &bytes));
	for (size_t size = 0; size < bytes.size; size += 1 + below(world, 200)) {
		replace(file, bytes.bytes, size);

		struct outcome outcome = read_back(world, path);

		refused(outcome.error,
			arena_printf(&world->arena, "channel0_1: offset %zu: the file is cut",
				     size));
		assert_true(outcome.events >= before);
		before = outcome.events;
	}
	assert_true(before > 390);
	for (int i = 0; i < 300; i++) {
		size_t at = below(world, bytes.size);
		char flip = (char)(1 + below(world, 255));

		bytes.bytes[at] ^= flip;
		replace(file, bytes.bytes, bytes.size);
		bytes.bytes[at] ^= flip;

		struct outcome outcome = read_back(world, path);

		if (outcome.error)
			refused(outcome.error, "channel0_1: offset ");
		else
			assert_true(outcome.events == 400 && outcome.lost == world->lost);
	}
}

static void any_flip_in_the_description_is_noticed(void **state)
{
	static const char *const names[] = { "r/sonde/catalog.jsonl", "r/kernel/metadata" };
	struct world *world = *state;

	begin(world, path_in(world, "r"), (struct channel_options){}, 2);
	run(world, world->channel, 20);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *file = path_in(world, names[i]);
		AUTO_BUFFER struct buffer text = {};

		ok(file_read(AT_FDCWD, file, SIZE_MAX / 2, &text));

		/* The first line's seal and the last line decide how the rest is checked. */
		size_t first_end = strcspn(buffer_string(&text), "\n");

		for (size_t try = 0; try < 400; try++) {
			size_t at = try < 30   ? first_end - MIN(try, first_end)
				    : try < 60 ? text.size - 1 - (try - 30)
					       : below(world, text.size);
			char flip = (char)BIT(below(world, 8));

			text.bytes[at] ^= flip;
			replace(file, text.bytes, text.size);
			text.bytes[at] ^= flip;

			struct outcome outcome = read_back(world, path_in(world, "r"));

			assert_true(outcome.error || outcome.gaps);
			error_free(outcome.error);
		}
		replace(file, text.bytes, text.size);
		assert_all_there(world, path_in(world, "r"));
	}
}

static void any_cut_of_the_catalog_is_noticed(void **state)
{
	struct world *world = *state;
	const char *path = path_in(world, "r"), *file = path_in(world, "r/sonde/catalog.jsonl");
	AUTO_BUFFER struct buffer text = {};

	/* A cut after the first run leaves a catalog that was whole once. */
	begin(world, path, (struct channel_options){}, 2);
	run(world, world->channel, 20);
	run(world, world->channel, 20);
	ok(file_read(AT_FDCWD, file, SIZE_MAX / 2, &text));
	for (size_t size = 0; size < text.size; size++) {
		if (size && text.bytes[size - 1] != '\n' && text.bytes[size] != '\n')
			continue;
		replace(file, text.bytes, size);

		struct outcome outcome = read_back(world, path);

		assert_true(outcome.error || outcome.gaps);
		error_free(outcome.error);
	}
}

static void seals_remove(struct buffer *text)
{
	for (char *seal; (seal = strstr(buffer_string(text), SEAL_START));) {
		char *brace = seal + SEAL_SIZE - 1;

		memmove(seal, brace, text->bytes + text->size - brace);
		text->size -= brace - seal;
	}
}

/* Checksums stop damage early, so it is a changed catalog without them that reaches the decoder. */
static void any_catalog_is_survived(void **state)
{
	struct world *world = *state;
	const char *path = path_in(world, "r"), *file = path_in(world, "r/sonde/catalog.jsonl");
	struct reader_options options = { .paths = &path, .path_count = 1, .with_host = true };
	AUTO_BUFFER struct buffer text = {};
	size_t failures = 0;

	begin(world, path, (struct channel_options){}, 4);
	run(world, world->channel, 100);
	ok(file_read(AT_FDCWD, file, SIZE_MAX / 2, &text));
	seals_remove(&text);
	for (int i = 0; i < 400; i++) {
		CLEANUP(reader_free_pointer) struct reader *reader = NULL;
		char *digit = strpbrk(buffer_string(&text) + below(world, text.size), "0123456789");
		struct reading reading;

		if (!digit)
			continue;

		char kept = *digit;

		*digit = (char)('0' + below(world, 10));
		replace(file, text.bytes, text.size);
		*digit = kept;

		AUTO_ERROR struct sonde_error *error = reader_open(&options, &reader);

		while (!error && !(error = reader_next(reader, &reading)) && reading.kind)
			assert_true(!reading.record || reading.record->size <= RECORD_SIZE_MAX);
		failures += error != NULL;
	}
	assert_true(failures > 10);
	replace(file, "{\"version\":3}\n", 14);
	refused(read_back(world, path).error, "format version 3");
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

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(random_events_come_back),
		TEST(channels_runs_and_archives_make_one_recording),
		TEST(files_are_bounded_and_each_reads_alone),
		TEST(memory_keeps_the_newest),
		TEST(damage_gives_no_wrong_event),
		TEST(any_flip_in_the_description_is_noticed),
		TEST(any_cut_of_the_catalog_is_noticed),
		TEST(any_catalog_is_survived),
		TEST(hosts_merge_by_real_time),
		TEST(a_late_event_keeps_its_time),
		TEST(events_have_lttngs_names),
	};

	return argc > 1 ? write_samples(argv[1]) : cmocka_run_group_tests(tests, NULL, NULL);
}
