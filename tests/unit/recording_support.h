/* Records random events of random schemas, and compares what is read back with what was written. */
#pragma once

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/vector.h"
#include "event/value.h"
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

static inline void ok(struct sonde_error *error)
{
	if (error)
		fail_msg("%s", error->message);
}

static inline void refused(struct sonde_error *error, const char *text)
{
	assert_non_null(error);
	if (!strstr(error->message, text))
		fail_msg("'%s' lacks '%s'", error->message, text);
	error_free(error);
}

static inline uint64_t next(struct world *world)
{
	world->seed += 0x9e3779b97f4a7c15ULL;

	uint64_t mixed = (world->seed ^ world->seed >> 30) * 0xbf58476d1ce4e5b9ULL;

	return mixed ^ mixed >> 31;
}

static inline uint32_t below(struct world *world, uint32_t limit)
{
	return next(world) % limit;
}

static inline const char *any_name(struct world *world)
{
	static const char *const names[] = {
		"a",	"_a",	       "a_length",  "struct",	"event",     "align", "string",
		"Bool", "sonde_fault", "p->x[1]",   "$latency", "*",	     "",      "9",
		"id",	"\xff\xfe",    "q\"; };\\", "*/\n\x1b", "timestamp", "__",
	};

	return names[below(world, ARRAY_SIZE(names))];
}

static inline struct shape *any_scalar(struct world *world)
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

static inline const struct shape *any_shape(struct world *world, unsigned depth, bool fixed);

/* Some members overlap, some are bit-fields, and some leave gaps. */
static inline void add_members(struct world *world, struct shape *shape, unsigned depth)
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

static inline const struct shape *any_shape(struct world *world, unsigned depth, bool fixed)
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

static inline const struct schema *any_schema(struct world *world)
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

static inline enum value_state any_state(struct world *world)
{
	return below(world, 6) ? VALUE_WHOLE : below(world, 4);
}

static inline void add_data(struct world *world, const struct shape *shape, bool cut,
			    struct buffer *out);

static inline void add_item(struct world *world, const struct shape *shape, struct buffer *out)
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

static inline void add_data(struct world *world, const struct shape *shape, bool cut,
			    struct buffer *out)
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

static inline void set_any_value(struct world *world, uint32_t index, const struct shape *shape)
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

static inline struct sample any_sample(struct world *world)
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
static inline struct frame name_address(struct symbolizer *symbolizer, const struct record *record,
					uint64_t address, bool user)
{
	struct world *world = container_of(symbolizer, struct world, symbolizer);

	snprintf(world->symbol, sizeof(world->symbol), "f\xff%u_%d", record->pid,
		 (int)(record->time % 3));
	return (struct frame){ address % 5 ? world->symbol : NULL, address % 7,
			       .module = user ? "/app" : NULL };
}

static inline char *path_in(struct world *world, const char *name)
{
	return arena_printf(&world->arena, "%s/%s", world->folder, name);
}

static inline int set_up(void **state)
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

static inline int remove_path(const char *path, const struct stat *status, int type,
			      struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static inline int tear_down(void **state)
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

static inline void begin(struct world *world, const char *path, struct channel_options options,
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

static inline void run(struct world *world, struct channel *channel, uint32_t count)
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

static inline void assert_same_text(const char *left, const char *right)
{
	assert_string_equal(left ?: "(none)", right ?: "(none)");
}

static inline void assert_same_value(struct world *world, struct reader *reader,
				     const struct record *record, struct value written,
				     struct value read)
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

static inline void assert_same_event(struct world *world, struct reader *reader,
				     struct sample written, const struct reading *read)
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
static inline struct outcome read_back(struct world *world, const char *path)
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

static inline void assert_all_there(struct world *world, const char *path)
{
	struct outcome outcome = read_back(world, path);

	ok(outcome.error);
	assert_int_equal(outcome.events, world->samples.count);
	assert_int_equal(outcome.lost, world->lost);
	assert_memory_equal(outcome.lost_by, world->lost_by, sizeof(world->lost_by));
	assert_int_equal(outcome.gaps, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
