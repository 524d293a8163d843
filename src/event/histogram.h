/*
 * The buckets of a SHOW_HISTOGRAM, whose data is a count for each. Zeros at its end may be left
 * out.
 */
#pragma once

#include "event/value.h"

/*
 * With a `step`, buckets of that width run from `min` to `max`, between one for all that is below
 * and one for all the rest. Without, each power of two has 2^`bits`, after one for negative values.
 */
struct scale {
	int64_t min, max;
	uint64_t step;
	uint32_t bits;
};

struct bucket {
	__int128 min, max; /* the least and the greatest value that it counts */
	uint64_t count;
};

uint32_t scale_buckets(const struct scale *scale);

/* Undoes logarithmic_index(): the least value that has this index. */
__int128 logarithmic_start(uint32_t index, uint32_t bits);

const struct scale *histogram_scale(const struct value *histogram);

static inline uint32_t histogram_size(const struct value *histogram)
{
	return scale_buckets(histogram_scale(histogram));
}

struct bucket histogram_bucket(const struct value *histogram, uint32_t index);
