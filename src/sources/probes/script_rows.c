/* Turns a snapshot of a script's map into rows: sums the CPUs' cells, sorts, and keeps the top. */
#include "sources/probes/script_maps.h"
#include "sources/probes/script_stacks.h"

struct row {
	struct listing_row shown;
	struct total total; /* of an aggregate */
	void *bytes;	    /* of any other value */
	slot_vector slots;  /* of a series */
	__int128 rank;
};

/* A value as the locals hold it. */
static struct value stored_value(const struct shape *shape, const void *bytes)
{
	struct value value = { shape, .data = bytes, .size = shape->size };

	if (shape_is_scalar(shape))
		memcpy(&value.bits, bytes, sizeof(value.bits));
	else if (shape->kind == SHAPE_STRING)
		value.size = strnlen(bytes, value.size);
	return value;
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
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

	return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
				  : value_compare(a->shown.key, b->shown.key);
}

static bool is_number(const struct shape *shape)
{
	return shape->kind == SHAPE_INT && shape->show != SHOW_BOOL && shape->show != SHOW_POINTER;
}

/* A key has several elements in a series, or if it holds a stack that has several ids. */
static void row_take(const struct live_map *live, struct row *row, char *bytes)
{
	const struct script_map *map = live->map;

	if (map->series.slots) {
		for (size_t i = 0; i < live->copies; i++)
			vector_push(&row->slots,
				    (const struct cell *)(bytes + i * map->value_size));
	} else if (map->columns) {
		for (size_t i = 0; i < live->copies; i++)
			total_merge(&row->total, map->columns, bytes + i * map->value_size);
	} else if (row->bytes) {
		*(uint64_t *)row->bytes += *(uint64_t *)bytes;
	} else {
		row->bytes = bytes;
	}
}

static struct value wide_value(struct arena *arena, __int128 number)
{
	return (struct value){ &shape_wide, .data = arena_copy(arena, &number, sizeof(number)),
			       .size = sizeof(number) };
}

/* Of stats(), bpftrace divides the average alone. */
static void average_divide(struct value stats, uint64_t divisor)
{
	const struct member *member = &stats.shape->members[1];
	uint64_t *average = (uint64_t *)(stats.data + member->bit_offset / 8);

	*average = (uint64_t)(value_integer(stored_value(member->shape, average)) / divisor);
}

static void series_complete(const struct script_map *map, struct arena *arena, struct row *row,
			    uint64_t latest)
{
	struct value points = row->shown.value = series_points(map, arena, &row->slots, latest);

	if (points.size)
		row->rank = ((const struct series_point *)(points.data + points.size))[-1].time;
	vector_free(&row->slots);
}

static void row_complete(const struct script_map *map, struct arena *arena, struct row *row,
			 uint64_t divisor)
{
	struct value *value = &row->shown.value;

	if (!map->columns) {
		*value = stored_value(map->value_shape, row->bytes);
		row->rank = is_number(value->shape) ? value_integer(*value) : 0;
		if (is_number(value->shape) && divisor > 1)
			*value = wide_value(arena, row->rank / divisor);
		return;
	}
	row->rank = total_result(&row->total, map->columns);
	*value = shape_is_scalar(map->value_shape)
			 ? wide_value(arena, row->rank / divisor)
			 : total_data(&row->total, map->columns, map->value_shape);
	if (map->columns->kind == AGGREGATE_STATS)
		average_divide(*value, divisor);
}

static enum listing_kind listing_kind_of(const struct script_map *map)
{
	const struct map_column *column = map->columns;

	if (map->series.slots)
		return LISTING_TSERIES;
	if (!column)
		return LISTING_MAP;
	if (column_buckets(column))
		return LISTING_HIST;
	return column->kind == AGGREGATE_AVG || column->kind == AGGREGATE_STATS ? LISTING_STATS
										: LISTING_MAP;
}

void snapshot_add_default(struct snapshot *snapshot, const struct live_map *live)
{
	const struct script_map *map = live->map;
	enum listing_kind kind = listing_kind_of(map);

	if (snapshot->elements.count || !map->is_keyless || kind == LISTING_HIST ||
	    kind == LISTING_TSERIES)
		return;

	size_t size = (size_t)live->copies * map->value_size;

	vector_push(&snapshot->elements,
		    (struct element){ arena_array(&snapshot->arena, char, map->key_size),
				      arena_array(&snapshot->arena, char, size) });
}

struct map_listing live_map_list(const struct live_map *live, struct snapshot *snapshot,
				 uint64_t top, uint64_t divisor)
{
	const struct script_map *map = live->map;
	struct arena *arena = &snapshot->arena;
	AUTO_VECTOR VECTOR(struct row *) rows = {};
	uint64_t latest = map->series.slots ? series_latest(live, snapshot) : 0;
	AUTO_MAP struct map by_key = {};

	vector_for_each(element, &snapshot->elements) {
		stored_stacks_unify(map->key_shape, element->key);

		struct row *row = map_get_bytes(&by_key, element->key, map->key_size);

		if (!row || map->is_overwritten) {
			row = *vector_push(&rows, arena_new(arena, struct row));
			row->shown.key = stored_value(map->key_shape, element->key);
			if (map->columns)
				row->total = total_new(arena, map->columns);
			map_put_bytes(&by_key, element->key, map->key_size, row);
		}
		row_take(live, row, element->bytes);
	}
	vector_for_each(row, &rows) {
		if (map->series.slots)
			series_complete(map, arena, *row, latest);
		else
			row_complete(map, arena, *row, divisor ?: 1);
	}
	vector_sort(&rows, row_compare);

	size_t count = top ? MIN(top, rows.count) : rows.count;
	struct listing_row *shown = arena_array(arena, struct listing_row, count);

	for (size_t i = 0; i < count; i++)
		shown[i] = rows.items[rows.count - count + i]->shown;
	return (struct map_listing){ map->name,
				     listing_kind_of(map),
				     map->is_keyless,
				     shown,
				     count,
				     divisor ?: 1,
				     .interval = map->series.interval };
}
