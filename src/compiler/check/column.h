/* Aggregates as columns: a row of a map has one cell for each, side by side under one key. */
#pragma once

#include "base/arena.h"
#include "bpf/probe.h"
#include "compiler/parse/syntax.h"

struct map_column {
	enum aggregate_kind kind;
	bool is_signed;	 /* the values that it takes */
	uint32_t offset; /* of its struct cell in a row */
};

uint32_t column_buckets(const struct map_column *column);
enum cell_update column_update(const struct map_column *column);

/* What a value is XORed with, so that the one for min() or max() to keep is the largest. */
uint64_t column_mask(const struct map_column *column);

/* Where the next column's cell starts. For the last one, this is the size of a row. */
static inline uint32_t column_end(const struct map_column *column)
{
	return column->offset + offsetof(struct cell, buckets[column_buckets(column)]);
}

/* What user space has gathered for one cell. 128 bits hold any sum of 2^63 values. */
struct total {
	__int128 value;
	uint64_t count;
	uint64_t *buckets;
};

struct total total_new(struct arena *arena, const struct map_column *column);

/* Takes in one value, already XORed with the mask; or all that one CPU has in a row. */
void total_add(struct total *total, const struct map_column *column, uint64_t value);
void total_merge(struct total *total, const struct map_column *column, const void *row);

/* The aggregate's value; for a histogram, its count. */
__int128 total_result(const struct total *total, const struct map_column *column);
