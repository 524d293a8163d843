/* Which of the events that match a trigger make it act. */
#pragma once

#include "base/buffer.h"

/* A zeroed one takes every match. */
struct rate_policy {
	enum {
		RATE_EVERY,	 /* the matches whose number is a multiple of `value` */
		RATE_ONCE_AFTER, /* the one with that number */
		RATE_ONCE_PER,	 /* none within so many nanoseconds of the last that it took */
	} kind;
	uint64_t value;
};

extern const char *const rate_policy_names[]; /* ends with NULL */

/* Starts as zeros but for the policy. */
struct rate {
	struct rate_policy policy;
	uint64_t matches, taken_at;
};

/* Counts a match, and returns whether the policy takes it. */
bool rate_takes(struct rate *rate, uint64_t time);

/* As --rate-policy has it. */
void rate_policy_format(struct rate_policy policy, struct buffer *out);
