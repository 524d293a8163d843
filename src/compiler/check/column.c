/* What each kind of aggregate keeps in a cell, and how cells add up to its value. */
#include "compiler/check/column.h"

static __int128 result_count(const struct total *total)
{
	return total->count;
}

static __int128 result_value(const struct total *total)
{
	return total->value;
}

static __int128 result_average(const struct total *total)
{
	return total->count ? total->value / total->count : 0;
}

static const struct {
	enum cell_update unsigned_update, signed_update;
	uint32_t buckets;
	__int128 (*result)(const struct total *total);
} kinds[] = {
	[AGGREGATE_COUNT] = { CELL_COUNT, CELL_COUNT, 0, result_count },
	[AGGREGATE_SUM] = { CELL_ADD_UNSIGNED, CELL_ADD_SIGNED, 0, result_value },
	[AGGREGATE_AVG] = { CELL_ADD_UNSIGNED, CELL_ADD_SIGNED, 0, result_average },
	[AGGREGATE_MIN] = { CELL_RAISE, CELL_RAISE, 0, result_value },
	[AGGREGATE_MAX] = { CELL_RAISE, CELL_RAISE, 0, result_value },
	[AGGREGATE_HIST] = { CELL_SORT_UNSIGNED, CELL_SORT_SIGNED, HISTOGRAM_BUCKETS,
			     result_count },
};

uint32_t column_buckets(const struct map_column *column)
{
	return kinds[column->kind].buckets;
}

enum cell_update column_update(const struct map_column *column)
{
	return column->is_signed ? kinds[column->kind].signed_update
				 : kinds[column->kind].unsigned_update;
}

uint64_t column_mask(const struct map_column *column)
{
	if (column_update(column) != CELL_RAISE)
		return 0;
	return (column->is_signed ? BIT(63) : 0) ^ (column->kind == AGGREGATE_MIN ? UINT64_MAX : 0);
}

struct total total_new(struct arena *arena, const struct map_column *column)
{
	return (struct total){ .buckets = arena_array(arena, uint64_t, column_buckets(column)) };
}

static void value_merge(struct total *total, const struct map_column *column,
			const struct cell *cell)
{
	uint64_t bits = cell->value ^ column_mask(column);
	__int128 value = column->is_signed ? (__int128)(int64_t)bits : bits;

	if (!cell->count)
		return;
	if (column_update(column) != CELL_RAISE)
		total->value += value + cell->wraps * ((__int128)1 << 64);
	else if (!total->count || (value < total->value) == (column->kind == AGGREGATE_MIN))
		total->value = value;
	total->count += cell->count;
}

void total_add(struct total *total, const struct map_column *column, uint64_t value)
{
	value_merge(total, column, &(struct cell){ .count = 1, .value = value });
	if (column_buckets(column))
		total->buckets[histogram_bucket(value, column->is_signed)]++;
}

void total_merge(struct total *total, const struct map_column *column, const void *row)
{
	const struct cell *cell = (const struct cell *)((const char *)row + column->offset);

	value_merge(total, column, cell);
	for (uint32_t i = 0; i < column_buckets(column); i++)
		total->buckets[i] += cell->buckets[i];
}

__int128 total_result(const struct total *total, const struct map_column *column)
{
	return kinds[column->kind].result(total);
}
