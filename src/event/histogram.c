/* Says which values each bucket of a histogram counts. */
#include "event/histogram.h"

uint32_t scale_buckets(const struct scale *scale)
{
	if (scale->step)
		return ((uint64_t)scale->max - scale->min - 1) / scale->step + 3;
	return 1 + LOGARITHMIC_INDEXES(scale->bits);
}

__int128 logarithmic_start(uint32_t index, uint32_t bits)
{
	uint32_t shift = (index >> bits ?: 1) - 1;

	return (__int128)(index - (shift << bits)) << shift;
}

const struct scale *histogram_scale(const struct value *histogram)
{
	static const struct scale powers_of_two;

	return histogram->shape->scale ?: &powers_of_two;
}

/* `index` may be the one after the last bucket. */
static __int128 bucket_start(const struct value *histogram, uint32_t index)
{
	const struct scale *scale = histogram_scale(histogram);

	if (!index)
		return INT64_MIN;
	if (!scale->step)
		return logarithmic_start(index - 1, scale->bits);
	if (index == scale_buckets(scale))
		return (__int128)1 << (histogram->shape->element->is_signed ? 63 : 64);
	return MIN(scale->min + (__int128)(index - 1) * scale->step, (__int128)scale->max);
}

struct bucket histogram_bucket(const struct value *histogram, uint32_t index)
{
	struct bucket bucket = { bucket_start(histogram, index),
				 bucket_start(histogram, index + 1) - 1, 0 };

	if (index < histogram->size / sizeof(bucket.count))
		memcpy(&bucket.count, histogram->data + index * sizeof(bucket.count),
		       sizeof(bucket.count));
	return bucket;
}
