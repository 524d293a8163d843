/* Which bucket counts a value. The kernel side and user space sort by the same code. */
#pragma once

#include "bpf/layout.h"

/*
 * A bucket is at most 1/64 as wide as its values are large, so its middle is within 0.8% of each.
 */
#define PERCENTILE_BITS 6

/* The bucket of zero. Negative values mirror the positive ones below it. */
#define PERCENTILE_ZERO LOGARITHMIC_INDEXES(PERCENTILE_BITS)

/*
 * The buckets of a sparse cell lie in a hash that all CPUs share, in runs that exist only once one
 * of their buckets has a count. Memory so grows with the spread of the values, and not with CPUs.
 */
#define RUN_BUCKETS 16

struct bucket_run_key {
	__u64 cell;  /* the id that the cell has as its `value` */
	__u64 first; /* bucket */
};

/* Without branches, each of which would double the paths that the verifier follows. */
static inline __u64 logarithmic_index(__u64 value, __u64 bits)
{
	__u64 rest = value >> bits, dropped = 0;

	for (__u32 width = 32; width; width /= 2) {
		__u64 high = rest >> width;

		asm("" : "+r"(high));
		__u64 shift = ((0 - high) >> 63) * width;

		rest >>= shift;
		dropped += shift;
	}
	return (dropped << bits) + (value >> dropped);
}

/* All ones for a negative value, or else 0. */
static inline __u64 sign_mask(__u64 value, __u64 is_signed)
{
	__u64 sign = value >> 63 & is_signed;

	asm("" : "+r"(sign));
	return 0 - sign;
}

static inline __u64 logarithmic_bucket(__u64 value, __u64 is_signed, __u64 bits)
{
	return (logarithmic_index(value, bits) + 1) * (1 + sign_mask(value, is_signed));
}

static inline __u64 percentile_bucket(__u64 value, __u64 is_signed)
{
	__u64 sign = sign_mask(value, is_signed);

	return PERCENTILE_ZERO +
	       ((logarithmic_index((value ^ sign) - sign, PERCENTILE_BITS) ^ sign) - sign);
}

/* 1 or 0, again without a branch. */
static inline __u64 signed_less(__u64 a, __u64 b)
{
	__u64 difference = a - b;

	asm("" : "+r"(difference));

	__u64 is_less = (difference ^ ((a ^ b) & (difference ^ a))) >> 63;

	asm("" : "+r"(is_less));
	return is_less;
}

static inline __u64 linear_bucket(__u64 value, __u64 is_signed, __s64 min, __s64 max, __u64 step)
{
	__u64 is_over = (1 - signed_less(value, max)) | (value >> 63 & (is_signed ^ 1));
	__u64 is_inside = (1 - is_over) * (1 - signed_less(value, min));

	asm("" : "+r"(is_over), "+r"(is_inside));
	return is_over * (((__u64)max - min - 1) / step + 2) +
	       is_inside * ((value - min) / step + 1);
}
