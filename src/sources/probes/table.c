/* Gathers an aggregate's rows, from the kernel's table or records, and hands them to a sink. */
#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"
#include "event/value.h"
#include "loader/kernel.h"
#include "sources/probes/source.h"
#include "stages/rows.h"

/* How long programs get to finish with the old epoch's rows before those are taken. */
#define EPOCH_SETTLE_NS (20 * NS_PER_MS)

struct aggregate {
	const struct probe *probe;
	struct symbolizer *symbolizer;
	uint16_t *namesakes; /* for each event, the first of its name */
	uint64_t interval, next_turn;
	uint64_t settled; /* when the rows of the last epoch are due; 0 if none wait */
	struct rows rows;
	struct builder builder;
};

/* The inlined copies of a function, or the sites of a USDT probe, are one event to the user. */
struct aggregate *aggregate_new(const struct probe *probe, struct symbolizer *symbolizer,
				const struct attach_options *options)
{
	struct aggregate *table = memory_new(struct aggregate);

	AUTO_MAP struct map names = {};

	table->probe = probe;
	table->symbolizer = symbolizer;
	table->interval = options->interval;
	table->rows = (struct rows){ options->top, .is_periodic = options->interval };
	table->namesakes = memory_alloc(probe->events.count * sizeof(*table->namesakes));
	vector_for_each(event, &probe->events) {
		const char *name = event->schema.may_be ?: event->schema.name;
		struct probe_event *first = map_get_string(&names, name) ?: event;

		map_put_string(&names, name, first);
		/*
		 * Buckets and masks depend on a value's sign, which may differ between two sites.
		 */
		for (uint32_t i = 0; i < event->column_count; i++) {
			if (!column_same(&event->columns[i], &first->columns[i]))
				first = event;
		}
		table->namesakes[event - probe->events.items] = first - probe->events.items;
	}
	return table;
}

void aggregate_free(struct aggregate *table)
{
	if (!table)
		return;
	rows_free(&table->rows);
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

	return rows_find(&table->rows, key, key->size)
		       ?: rows_add(&table->rows, event_of(table, key), key, key, key->size);
}

void aggregate_absorb(struct aggregate *table, const struct record *record)
{
	row_take(row_of(table, record, record->time),
		 &record->slots[schema_find_role(schema_of(table, record), ROLE_AGGREGATE)]);
}

/* Moves the buckets of sparse cells out of the kernel. `totals` has the cells by their ids. */
static struct sonde_error *runs_collect(int map, const struct map *totals)
{
	AUTO_VECTOR VECTOR(struct bucket_run_key) keys = {};
	struct bucket_run_key key;
	__u64 counts[RUN_BUCKETS];

	for (void *last = NULL; !bpf_map_get_next_key(map, last, &key); last = &key) {
		if (map_get(totals, key.cell))
			vector_push(&keys, key);
	}
	vector_for_each(run, &keys) {
		if (bpf_map_lookup_and_delete_elem(map, run, counts))
			return error_errno(errno, "cannot read an aggregate's buckets");
		total_merge_buckets(map_get(totals, run->cell), run->first, counts, RUN_BUCKETS);
	}
	return NULL;
}

/* A table of the kernel's, and how many copies it has of each row. */
struct kernel_table {
	int fd;
	uint32_t copies;
};

/* Moves the rows of the epochs before `epoch` out, and adds their sparse cells to `sparse`. */
static struct sonde_error *rows_collect(struct probe_source *source, struct kernel_table from,
					uint64_t epoch, uint64_t time, struct map *sparse)
{
	struct aggregate *table = source->table;
	size_t key_size = source->config.key_size, cell_size = aggregate_cell_size(table->probe);
	AUTO_FREE struct record *key =
		memory_alloc(MAX(key_size, offsetof(struct record, slots[1])));
	AUTO_FREE char *cells = memory_alloc(cell_size * from.copies);
	AUTO_BUFFER struct buffer keys = {};

	if (from.fd < 0)
		return NULL;
	/* Deleting a key would send the walk back to its start. */
	for (void *last = NULL; !bpf_map_get_next_key(from.fd, last, key); last = key) {
		if (key->time < epoch && key->source == source->source.id)
			buffer_add(&keys, key, key_size);
	}
	for (size_t at = 0; at < keys.size; at += key_size) {
		memcpy(key, keys.bytes + at, key_size);
		if (bpf_map_lookup_and_delete_elem(from.fd, key, cells))
			return error_errno(errno, "cannot read an aggregate's table");

		const struct probe_event *event = event_of(table, key);
		struct row *row = row_of(table, key, time);

		for (uint32_t i = 0; i < event->column_count; i++) {
			const struct map_column *column = &event->columns[i];
			const struct cell *first = (const struct cell *)(cells + column->offset);

			if (column->twin_distance)
				continue;
			for (uint32_t cpu = 0; cpu < from.copies; cpu++)
				total_merge(&row->totals[i], column, cells + cpu * cell_size);
			if (column->is_sparse && first->value)
				map_put(sparse, first->value, &row->totals[i]);
		}
	}
	return NULL;
}

static struct sonde_error *aggregate_collect(struct probe_source *source, uint64_t epoch,
					     uint64_t time)
{
	const int *maps = source->family->maps;
	struct kernel_table table = { maps[MAP_TABLE], tracer_cpu_count(source->tracer) };
	AUTO_MAP struct map sparse = {};

	TRY(rows_collect(source, table, epoch, time, &sparse));
	TRY(rows_collect(source, (struct kernel_table){ maps[MAP_TABLE_SPILL], 1 }, epoch, time,
			 &sparse));
	return sparse.count ? runs_collect(maps[MAP_BUCKET_RUNS], &sparse) : NULL;
}

/* Programs move on to a new epoch first, so that no update falls between reading and deleting. */
struct sonde_error *aggregate_tick(struct probe_source *source, struct sink *sink, uint64_t time)
{
	struct aggregate *table = source->table;
	volatile struct probe_state *state = source->state;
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
	return rows_deliver(&table->rows, sink, time);
}

struct sonde_error *aggregate_finish(struct probe_source *source, struct sink *sink)
{
	uint64_t now = clock_of_events();

	TRY(aggregate_collect(source, UINT64_MAX, now));
	return rows_deliver(&source->table->rows, sink, now);
}
