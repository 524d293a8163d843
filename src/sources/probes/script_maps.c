/* A script's named maps in the kernel: makes them, and reads them out as rows. */
#include "sources/probes/script_maps.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"
#include "event/value.h"
#include "loader/maps.h"
#include "sources/probes/script_stacks.h"

struct map_row {
	struct value key, value;
	__int128 rank;
	struct total total;
};

/* The kernel keeps little per-CPU memory at hand for programs, so CPUs share a large histogram. */
static bool is_per_cpu(const struct script_map *map)
{
	return map->columns && column_buckets(map->columns) <= HISTOGRAM_BUCKETS;
}

struct sonde_error *live_map_open(struct live_map *live, const struct script_map *map)
{
	struct map_spec spec = { "map",
				 is_per_cpu(map) ? BPF_MAP_TYPE_PERCPU_HASH : BPF_MAP_TYPE_HASH,
				 map->key_size,
				 map->value_size,
				 map->is_keyless ? 1 : map->max_keys,
				 map->is_keyless || map->is_lru ? 0 : BPF_F_NO_PREALLOC };
	const struct shape *value = map->value_shape;

	if (map->is_lru && !map->is_keyless)
		spec.type = is_per_cpu(map) ? BPF_MAP_TYPE_LRU_PERCPU_HASH : BPF_MAP_TYPE_LRU_HASH;
	if (map->columns && shape_is_scalar(value))
		value = &shape_wide;
	*live = (struct live_map){
		map,
		.schema = { EVENT_AGGREGATE, map->name, .fields = live->fields,
			    .field_count = MAP_FIELDS },
		.fields = { [MAP_FIELD_KEY] = { "key", .shape = map->key_shape },
			    [MAP_FIELD_VALUE] = { "value", value, .role = ROLE_AGGREGATE } },
	};
	return error_prefix(kernel_map_new(&spec, &live->fd), "%s", map->name);
}

/* A value as the locals hold it. */
static struct value stored_value(const struct shape *shape, const void *bytes)
{
	struct value value = { shape, .data = bytes, .size = shape->size };

	if (shape_is_scalar(shape))
		memcpy(&value.bits, bytes, sizeof(value.bits));
	return value;
}

static void cells_sum(struct arena *arena, const struct live_map *live, const char *cells,
		      uint32_t cpu_count, struct map_row *row)
{
	const struct map_column *column = live->map->columns;

	if (!row->total.arena)
		row->total = total_new(arena, column);
	for (size_t cpu = 0; cpu < cpu_count; cpu++)
		total_merge(&row->total, column, cells + cpu * live->map->value_size);
	row->rank = total_result(&row->total, column);
	row->value = (struct value){ live->fields[MAP_FIELD_VALUE].shape,
				     .data = arena_copy(arena, &row->rank, sizeof(row->rank)),
				     .size = sizeof(row->rank) };
	if (row->value.shape != &shape_wide)
		row->value = total_data(&row->total, column, row->value.shape);
}

static int value_compare(struct value a, struct value b)
{
	struct parts left = { .whole = a }, right = { .whole = b };
	const char *name;
	int order = 0;

	if (a.shape->kind == SHAPE_INT)
		return (value_integer(a) > value_integer(b)) -
		       (value_integer(a) < value_integer(b));
	if (a.shape->kind == SHAPE_STRING || a.shape->kind == SHAPE_BYTES)
		return memcmp(a.data, b.data, MIN(a.size, b.size)) ?: (int)a.size - (int)b.size;
	while (!order && parts_next(&left, &a, &name) && parts_next(&right, &b, &name))
		order = value_compare(a, b);
	return order;
}

static int row_compare(const void *left, const void *right)
{
	const struct map_row *a = left, *b = right;

	return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
				  : value_compare(a->key, b->key);
}

typedef VECTOR(struct map_row) map_row_vector;

/* Equal stacks may have several ids. What was counted or added under those goes into one row. */
static struct map_row *row_find(struct arena *arena, const struct script_map *map, const void *key,
				struct map *numbers, map_row_vector *rows)
{
	void *unified = arena_copy(arena, key, map->key_size);

	if (stored_stacks_unify(map->key_shape, unified) && !map->is_overwritten) {
		size_t *number = map_get_bytes(numbers, unified, map->key_size);

		if (number)
			return &rows->items[*number];
		map_put_bytes(numbers, unified, map->key_size,
			      arena_copy(arena, &rows->count, sizeof(rows->count)));
	}
	return vector_push(rows, (struct map_row){ .key = stored_value(map->key_shape, unified) });
}

static struct sonde_error *rows_read(struct arena *arena, const struct live_map *live,
				     uint32_t cpu_count, map_row_vector *rows)
{
	const struct script_map *map = live->map;
	AUTO_FREE char *bytes = memory_resize(NULL, map->columns ? cpu_count : 1, map->value_size);
	AUTO_MAP struct map numbers = {};

	for (const void *last = NULL;;) {
		void *key = arena_alloc(arena, map->key_size);
		int failure = bpf_map_get_next_key(live->fd, last, key) ? errno : 0;

		if (failure == ENOENT)
			return NULL;
		if (!failure && bpf_map_lookup_elem(live->fd, key, bytes))
			failure = errno;
		last = key;
		if (failure == ENOENT)
			continue;
		if (failure)
			return error_errno(failure, "cannot read %s", map->name);

		struct map_row *row = row_find(arena, map, key, &numbers, rows);

		if (map->columns) {
			cells_sum(arena, live, bytes, is_per_cpu(map) ? cpu_count : 1, row);
			continue;
		}
		if (row->value.shape)
			*(uint64_t *)bytes += row->value.bits;
		row->value =
			stored_value(map->value_shape, arena_copy(arena, bytes, map->value_size));
		row->rank = map->value_shape->kind == SHAPE_INT ? value_integer(row->value) : 0;
	}
}

static void builder_free(struct builder *builder)
{
	free(builder->record);
}

struct sonde_error *live_map_deliver(const struct live_map *live, uint32_t cpu_count,
				     struct sink *sink)
{
	CLEANUP(builder_free) struct builder builder = {};
	AUTO_VECTOR map_row_vector rows = {};
	AUTO_ARENA struct arena arena = {};
	struct record header = { .time = clock_of_events() };

	TRY(rows_read(&arena, live, cpu_count, &rows));
	vector_sort(&rows, row_compare);
	vector_for_each(row, &rows) {
		builder_start(&builder, &live->schema, &header);
		if (!live->map->is_keyless)
			builder_set(&builder, MAP_FIELD_KEY, row->key);
		builder_set(&builder, MAP_FIELD_VALUE, row->value);
		builder.record->flags = row == vector_last(&rows) ? RECORD_LAST_ROW : 0;
		TRY(sink_event(sink, &live->schema, builder.record));
	}
	return NULL;
}
