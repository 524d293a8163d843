/* Gathers an aggregate's rows, from the kernel's table or records, and hands them to a sink. */
#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"
#include "event/value.h"
#include "loader/kernel.h"
#include "sources/probes/source.h"

/* How long programs get to finish with the old epoch's rows before those are taken. */
#define EPOCH_SETTLE_NS (20 * NS_PER_MS)

struct row {
	struct record *key;
	__int128 rank; /* the first column's value; larger comes first */
	struct total totals[];
};

struct aggregate {
	const struct probe *probe;
	struct symbolizer *symbolizer;
	uint16_t *namesakes; /* for each event, the first of its name */
	uint64_t interval, next_turn;
	uint64_t settled; /* when the rows of the last epoch are due; 0 if none wait */
	struct arena arena;
	struct map rows;
	struct builder builder;
	struct map wide_schemas; /* by event and by the fields that are wide */
	struct arena lasting;	 /* holds those, since sinks remember them */
};

/* The inlined copies of a function, or the sites of a USDT probe, are one event to the user. */
struct aggregate *aggregate_new(const struct probe *probe, struct symbolizer *symbolizer,
				uint64_t interval)
{
	struct aggregate *table = memory_new(struct aggregate);

	AUTO_MAP struct map names = {};

	table->probe = probe;
	table->symbolizer = symbolizer;
	table->interval = interval;
	table->namesakes = memory_alloc(probe->events.count * sizeof(*table->namesakes));
	vector_for_each(event, &probe->events) {
		const char *name = event->schema.may_be ?: event->schema.name;
		struct probe_event *first = map_get_string(&names, name) ?: event;

		map_put_string(&names, name, first);
		table->namesakes[event - probe->events.items] = first - probe->events.items;
	}
	return table;
}

static void aggregate_clear(struct aggregate *table)
{
	map_free(&table->rows);
	arena_free(&table->arena);
}

void aggregate_free(struct aggregate *table)
{
	if (!table)
		return;
	aggregate_clear(table);
	map_free(&table->wide_schemas);
	arena_free(&table->lasting);
	free(table->namesakes);
	free(table->builder.record);
	free(table);
}

uint32_t aggregate_cell_size(const struct probe *probe)
{
	const struct probe_event *event = probe->events.items;

	return event->column_count ? column_end(&event->columns[event->column_count - 1]) : 0;
}

static const struct probe_event *event_of(const struct aggregate *table,
					  const struct record *record)
{
	return &table->probe->events.items[record->event];
}

static const struct schema *schema_of(const struct aggregate *table, const struct record *record)
{
	return &event_of(table, record)->schema;
}

/* Copies the keys alone, so that equal ones are equal bytes. */
static void keys_build(struct aggregate *table, const struct record *record, uint16_t event)
{
	const struct schema *schema = schema_of(table, record);
	struct record header = { .event = event,
				 .pid = table->probe->names_user_code ? record->pid : 0 };

	builder_start(&table->builder, schema, &header);
	for (uint32_t i = 0; i < schema->field_count; i++) {
		if (schema->fields[i].role != ROLE_AGGREGATE)
			builder_set(&table->builder, i, record_field(schema, record, i));
	}
}

static struct row *row_of(struct aggregate *table, const struct record *record, uint64_t time)
{
	keys_build(table, record, table->namesakes[record->event]);
	table->builder.record->time = time;

	struct record *key = table->symbolizer->pin(table->symbolizer, schema_of(table, record),
						    table->builder.record);

	key->time = 0;

	struct row *row = map_get_bytes(&table->rows, key, key->size);

	if (row)
		return row;

	const struct probe_event *event = event_of(table, key);

	row = arena_alloc(&table->arena, offsetof(struct row, totals[event->column_count]));
	for (uint32_t i = 0; i < event->column_count; i++)
		row->totals[i] = total_new(&table->arena, &event->columns[i]);
	row->key = arena_copy(&table->arena, key, key->size);
	map_put_bytes(&table->rows, row->key, key->size, row);
	return row;
}

void aggregate_absorb(struct aggregate *table, const struct record *record)
{
	const struct probe_event *event = event_of(table, record);
	const __u64 *values = &record->slots[schema_find_role(&event->schema, ROLE_AGGREGATE)];
	struct row *row = row_of(table, record, record->time);

	for (uint32_t i = 0; i < event->column_count; i++)
		total_add(&row->totals[i], &event->columns[i], values[i]);
}

/* Moves the rows of the epochs before `epoch` out of the kernel's table. */
static struct sonde_error *aggregate_collect(struct probe_source *source, uint64_t epoch,
					     uint64_t time)
{
	struct aggregate *table = source->table;
	size_t key_size = source->config.key_size, cell_size = aggregate_cell_size(table->probe);
	AUTO_FREE struct record *key =
		memory_alloc(MAX(key_size, offsetof(struct record, slots[1])));
	AUTO_FREE char *cells = memory_alloc(cell_size * tracer_cpu_count(source->tracer));
	AUTO_BUFFER struct buffer keys = {};
	int map = source->maps[MAP_TABLE];

	if (map < 0)
		return NULL;
	/* Deleting a key would send the walk back to its start. */
	for (void *last = NULL; !bpf_map_get_next_key(map, last, key); last = key) {
		if (key->time < epoch)
			buffer_add(&keys, key, key_size);
	}
	for (size_t at = 0; at < keys.size; at += key_size) {
		memcpy(key, keys.bytes + at, key_size);
		if (bpf_map_lookup_and_delete_elem(map, key, cells))
			return error_errno(errno, "cannot read an aggregate's table");

		const struct probe_event *event = event_of(table, key);
		struct row *row = row_of(table, key, time);

		for (uint32_t cpu = 0; cpu < tracer_cpu_count(source->tracer); cpu++) {
			for (uint32_t i = 0; i < event->column_count; i++)
				total_merge(&row->totals[i], &event->columns[i],
					    cells + cpu * cell_size);
		}
	}
	return NULL;
}

static int row_compare(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

	if (a->rank != b->rank)
		return a->rank > b->rank ? -1 : 1;
	return memcmp(a->key, b->key, MIN(a->key->size, b->key->size));
}

/* A row whose sums do not fit their fields has a schema in which those are 128 bits wide. */
static const struct schema *wide_schema(struct aggregate *table, const struct record *key,
					uint64_t fields)
{
	const uint64_t id[] = { key->event, fields };
	struct schema *schema = map_get_bytes(&table->wide_schemas, id, sizeof(id));

	if (schema)
		return schema;
	schema = arena_copy(&table->lasting, schema_of(table, key), sizeof(*schema));

	struct field *wide =
		arena_copy(&table->lasting, schema->fields, schema->field_count * sizeof(*wide));

	for (uint32_t i = 0; i < schema->field_count; i++)
		wide[i].shape = fields & BIT(i) ? &shape_wide : wide[i].shape;
	schema->fields = wide;
	map_put_bytes(&table->wide_schemas, arena_copy(&table->lasting, id, sizeof(id)), sizeof(id),
		      schema);
	return schema;
}

/* Leaves the row in the builder, and gives its schema. */
static const struct schema *row_build(struct aggregate *table, const struct row *row)
{
	const struct probe_event *event = event_of(table, row->key);
	uint32_t field = schema_find_role(&event->schema, ROLE_AGGREGATE);
	uint64_t wide = 0;

	keys_build(table, row->key, row->key->event);
	for (uint32_t i = 0; i < event->column_count; i++, field++) {
		const struct map_column *column = &event->columns[i];
		__int128 result = total_result(&row->totals[i], column);

		if (column_buckets(column)) {
			builder_set_data(&table->builder, field, row->totals[i].buckets,
					 column_buckets(column) * sizeof(uint64_t));
		} else if (column->is_signed ? result == (int64_t)result
					     : result == (uint64_t)result) {
			builder_set_int(&table->builder, field, result);
		} else {
			builder_set_data(&table->builder, field, &result, sizeof(result));
			wide |= BIT(field);
		}
	}
	return wide ? wide_schema(table, row->key, wide) : &event->schema;
}

static struct sonde_error *aggregate_deliver(struct aggregate *table, struct sink *sink,
					     uint64_t time)
{
	AUTO_VECTOR VECTOR(struct row *) rows = {};

	map_for_each(entry, &table->rows) {
		struct row *row = entry->value;

		row->rank = total_result(row->totals, event_of(table, row->key)->columns);
		if (row->totals[0].count)
			vector_push(&rows, row);
	}
	vector_sort(&rows, row_compare);
	vector_for_each(row, &rows) {
		const struct schema *schema = row_build(table, *row);

		table->builder.record->time = time;
		table->builder.record->flags = (row == vector_last(&rows) ? RECORD_LAST_ROW : 0) |
					       (table->interval ? RECORD_PERIODIC : 0);
		TRY(sink_event(sink, schema, table->builder.record));
	}
	aggregate_clear(table);
	return NULL;
}

/* Programs move on to a new epoch first, so that no update falls between reading and deleting. */
struct sonde_error *aggregate_tick(struct probe_source *source, struct sink *sink, uint64_t time)
{
	struct aggregate *table = source->table;
	volatile struct probe_state *state = probe_state_of(source);
	uint64_t now = clock_now();

	if (!table->interval)
		return NULL;
	table->next_turn = table->next_turn ?: now + table->interval;
	if (!table->settled && now >= table->next_turn) {
		state->epoch++;
		table->settled = now + EPOCH_SETTLE_NS;
		table->next_turn = MAX(table->next_turn + table->interval, now);
	}
	if (!table->settled || now < table->settled)
		return NULL;
	table->settled = 0;
	TRY(aggregate_collect(source, state->epoch, time));
	return aggregate_deliver(table, sink, time);
}

struct sonde_error *aggregate_finish(struct probe_source *source, struct sink *sink)
{
	uint64_t now = clock_of_events();

	TRY(aggregate_collect(source, UINT64_MAX, now));
	return aggregate_deliver(source->table, sink, now);
}
