/* What each kind of aggregate keeps in a cell, and how cells add up to its value. */
#include "compiler/check/column.h"

#include <stdlib.h>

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

static uint64_t bucket_count(const struct total *total, uint32_t bucket)
{
	const uint64_t *run = total->runs[bucket / RUN_BUCKETS];

	return run ? run[bucket % RUN_BUCKETS] : 0;
}

/* The value in the middle of a percentile's bucket. */
static __int128 bucket_middle(uint32_t bucket)
{
	uint32_t index = abs((int)bucket - PERCENTILE_ZERO);
	__int128 middle = (logarithmic_start(index, PERCENTILE_BITS) +
			   logarithmic_start(index + 1, PERCENTILE_BITS) - 1) /
			  2;

	return bucket < PERCENTILE_ZERO ? MAX(-middle, (__int128)INT64_MIN) : middle;
}

/* By nearest rank: the least value that the column's share of all values does not exceed. */
static __int128 result_percentile(const struct total *total, const struct map_column *column)
{
	__int128 all = 0, below = 0;

	for (uint32_t i = 0; i < 2 * PERCENTILE_ZERO; i++) {
		if (total->runs[i / RUN_BUCKETS])
			all += bucket_count(total, i);
		else
			i += RUN_BUCKETS - 1;
	}
	for (uint32_t i = 0; i < 2 * PERCENTILE_ZERO; i++) {
		if (total->runs[i / RUN_BUCKETS])
			below += bucket_count(total, i);
		else
			i += RUN_BUCKETS - 1;
		if (below && below * MILLION >= all * column->millionths)
			return bucket_middle(i);
	}
	return 0;
}

static const struct {
	enum cell_update unsigned_update, signed_update;
	__int128 (*result)(const struct total *total);
} kinds[] = {
	[AGGREGATE_COUNT] = { CELL_COUNT, CELL_COUNT, result_count },
	[AGGREGATE_SUM] = { CELL_ADD_UNSIGNED, CELL_ADD_SIGNED, result_value },
	[AGGREGATE_AVG] = { CELL_ADD_UNSIGNED, CELL_ADD_SIGNED, result_average },
	[AGGREGATE_MIN] = { CELL_RAISE, CELL_RAISE, result_value },
	[AGGREGATE_MAX] = { CELL_RAISE, CELL_RAISE, result_value },
	[AGGREGATE_STATS] = { CELL_ADD_UNSIGNED, CELL_ADD_SIGNED, result_average },
	[AGGREGATE_LHIST] = { CELL_SORT, CELL_SORT, result_count },
	[AGGREGATE_HIST] = { CELL_SORT, CELL_SORT, result_count },
	[AGGREGATE_PERCENTILE] = { CELL_SORT, CELL_SORT, NULL },
};

/* The value of stats(). */
struct stats {
	uint64_t count, average;
	__int128 total;
};

bool column_same(const struct map_column *a, const struct map_column *b)
{
	return a->kind == b->kind && a->is_signed == b->is_signed && a->scale.min == b->scale.min &&
	       a->scale.max == b->scale.max && a->scale.step == b->scale.step &&
	       a->scale.bits == b->scale.bits && a->twin_distance == b->twin_distance;
}

uint32_t column_buckets(const struct map_column *column)
{
	bool is_histogram = column->kind == AGGREGATE_HIST || column->kind == AGGREGATE_LHIST;

	return is_histogram ? scale_buckets(&column->scale) : 0;
}

enum cell_update column_update(const struct map_column *column)
{
	if (column->is_sparse)
		return CELL_COUNT;
	return column->is_signed || column->adds_signed ? kinds[column->kind].signed_update
							: kinds[column->kind].unsigned_update;
}

uint64_t column_mask(const struct map_column *column)
{
	if (column_update(column) != CELL_RAISE)
		return 0;
	return (column->is_signed ? BIT(63) : 0) ^ (column->kind == AGGREGATE_MIN ? UINT64_MAX : 0);
}

uint64_t column_operand(const struct map_column *column, uint64_t value)
{
	const struct scale *scale = &column->scale;

	switch (column->kind) {
	case AGGREGATE_HIST:
		return logarithmic_bucket(value, column->is_signed, scale->bits);
	case AGGREGATE_LHIST:
		return linear_bucket(value, column->is_signed, scale->min, scale->max, scale->step);
	case AGGREGATE_PERCENTILE:
		return percentile_bucket(value, column->is_signed);
	default:
		return value ^ column_mask(column);
	}
}

const struct shape *column_value_shape(struct arena *arena, const struct map_column *column,
				       enum show show)
{
	struct shape shape = { SHAPE_INT, show, sizeof(uint64_t), .is_signed = column->is_signed };
	const struct shape *value = arena_copy(arena, &shape, sizeof(shape));
	const struct member stats[] = {
		{ "count", &shape_u64, .bit_offset = offsetof(struct stats, count) * 8 },
		{ "average", value, .bit_offset = offsetof(struct stats, average) * 8 },
		{ "total", &shape_wide, .bit_offset = offsetof(struct stats, total) * 8 },
	};

	if (column->kind == AGGREGATE_STATS)
		shape = (struct shape){ SHAPE_STRUCT, .size = sizeof(struct stats),
					.members = arena_copy(arena, stats, sizeof(stats)),
					.member_count = ARRAY_SIZE(stats) };
	else if (column_buckets(column))
		shape = (struct shape){ SHAPE_ARRAY, SHOW_HISTOGRAM, .element = value,
					.scale = arena_copy(arena, &column->scale,
							    sizeof(column->scale)) };
	else
		return value;
	return arena_copy(arena, &shape, sizeof(shape));
}

struct total total_new(struct arena *arena, const struct map_column *column)
{
	uint32_t buckets =
		column->kind == AGGREGATE_PERCENTILE ? 2 * PERCENTILE_ZERO : column_buckets(column);
	uint32_t runs = column->twin_distance ? 0 : (buckets + RUN_BUCKETS - 1) / RUN_BUCKETS;

	return (struct total){ .runs = runs ? arena_array(arena, uint64_t *, runs) : NULL,
			       .arena = arena };
}

void total_merge_buckets(struct total *total, uint32_t first, const __u64 *counts, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (!counts[i])
			continue;

		uint64_t **run = &total->runs[(first + i) / RUN_BUCKETS];

		*run = *run ?: arena_array(total->arena, uint64_t, RUN_BUCKETS);
		(*run)[(first + i) % RUN_BUCKETS] += counts[i];
	}
}

static void value_merge(struct total *total, const struct map_column *column,
			const struct cell *cell)
{
	uint64_t bits = cell->value ^ column_mask(column);
	bool is_signed = column->is_signed || column_update(column) == CELL_ADD_SIGNED;
	__int128 value = is_signed ? (__int128)(int64_t)bits : bits;

	if (!cell->count)
		return;
	if (column_update(column) != CELL_RAISE)
		total->value += value + cell->wraps * ((__int128)1 << 64);
	else if (!total->count || (value < total->value) == (column->kind == AGGREGATE_MIN))
		total->value = value;
	total->count += cell->count;
}

void total_add(struct total *total, const struct map_column *column, uint64_t operand)
{
	value_merge(total, column, &(struct cell){ .count = 1, .value = operand });
	if (total->runs)
		total_merge_buckets(total, operand, &(__u64){ 1 }, 1);
}

void total_merge(struct total *total, const struct map_column *column, const void *row)
{
	const struct cell *cell = (const struct cell *)((const char *)row + column->offset);

	value_merge(total, column, cell);
	total_merge_buckets(total, 0, cell->buckets, column_cell_buckets(column));
}

/* See `adds_signed`. */
static struct total total_in_range(const struct total *total, const struct map_column *column)
{
	struct total copy = *total;

	if (!column->is_signed && copy.value < 0)
		copy.value = (uint64_t)copy.value;
	return copy;
}

__int128 total_result(const struct total *total, const struct map_column *column)
{
	struct total whole = total_in_range(total, column);

	return column->kind == AGGREGATE_PERCENTILE ? result_percentile(total, column)
						    : kinds[column->kind].result(&whole);
}

struct value total_data(const struct total *total, const struct map_column *column,
			const struct shape *shape)
{
	struct total whole = total_in_range(total, column);
	struct stats stats = { whole.count, result_average(&whole), whole.value };
	uint32_t used = column_buckets(column);

	if (column->kind == AGGREGATE_STATS)
		return (struct value){ shape,
				       .data = arena_copy(total->arena, &stats, sizeof(stats)),
				       .size = sizeof(stats) };
	while (used > 1 && !bucket_count(total, used - 1))
		used--;

	uint64_t *counts = arena_array(total->arena, uint64_t, used);

	for (uint32_t i = 0; i < used; i++)
		counts[i] = bucket_count(total, i);
	return (struct value){ shape, .data = (const uint8_t *)counts,
			       .size = used * sizeof(*counts) };
}
