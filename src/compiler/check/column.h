/* Aggregates as columns: a row of a map has one cell for each, side by side under one key. */
#pragma once

#include "base/arena.h"
#include "bpf/probe.h"
#include "compiler/parse/syntax.h"
#include "event/histogram.h"

struct map_column {
	enum aggregate_kind kind;
	bool is_signed;	     /* the values that it takes */
	uint32_t offset;     /* of its struct cell in a row */
	struct scale scale;  /* of a histogram */
	uint32_t millionths; /* the share of the values that a percentile lies above */

	/*
	 * Only in a script, where a function's result is unsigned even if it is an error: a value
	 * with its top bit set takes away from a sum, and a sum below 0 is given modulo 2^64.
	 */
	bool adds_signed;

	/* Only in a one-liner's table. */
	bool is_sparse;		 /* its buckets lie outside its cell; see bpf/buckets.h */
	uint32_t twin_distance;	 /* so many columns back, one has the cell for it; or 0 */
	const char *text, *name; /* the call as it was written; the user's name for it, or NULL */
};

bool column_same(const struct map_column *a, const struct map_column *b);

/* Of a histogram, or else 0. */
uint32_t column_buckets(const struct map_column *column);

enum cell_update column_update(const struct map_column *column);

/* What a value is XORed with, so that the one for min() or max() to keep is the largest. */
uint64_t column_mask(const struct map_column *column);

/* What a cell takes in for a value: the value XORed with the mask, or the number of its bucket. */
uint64_t column_operand(const struct map_column *column, uint64_t value);

static inline uint32_t column_cell_buckets(const struct map_column *column)
{
	return column->is_sparse ? 0 : column_buckets(column);
}

/* Where the next column's cell starts. For the last one, this is the size of a row. */
static inline uint32_t column_end(const struct map_column *column)
{
	if (column->twin_distance)
		return column->offset;
	return column->offset + offsetof(struct cell, buckets[column_cell_buckets(column)]);
}

/* Of the aggregate's value. `show` is that of the values that it takes. */
const struct shape *column_value_shape(struct arena *arena, const struct map_column *column,
				       enum show show);

/* What user space has gathered for one cell. 128 bits hold any sum of 2^63 values. */
struct total {
	__int128 value;
	uint64_t count;
	uint64_t **runs; /* of RUN_BUCKETS counts each; NULL where all are 0 */
	struct arena *arena;
};

struct total total_new(struct arena *arena, const struct map_column *column);

/* Takes in one column_operand(); all that one CPU has in a row; or a run of a sparse cell. */
void total_add(struct total *total, const struct map_column *column, uint64_t operand);
void total_merge(struct total *total, const struct map_column *column, const void *row);
void total_merge_buckets(struct total *total, uint32_t first, const __u64 *counts, uint32_t count);

/* The aggregate's value; for a histogram its count, and for stats() the average. */
__int128 total_result(const struct total *total, const struct map_column *column);

/* The value of a column whose shape is not a scalar, in the total's arena. */
struct value total_data(const struct total *total, const struct map_column *column,
			const struct shape *shape);
