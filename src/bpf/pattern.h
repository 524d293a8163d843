/*
 * String tests as an automaton that runs in the kernel and over recordings alike.
 *
 * A pattern is a row of elements, each a set of bytes, with stars between them. Bit N of a state
 * says that the text so far can have matched the first N elements, so one step follows every
 * way at once and no text can make it backtrack.
 */
#pragma once

#include "bpf/layout.h"

#define PATTERN_WORDS 4
#define PATTERN_LENGTH_MAX (PATTERN_WORDS * 64 - 1)

struct pattern_state {
	__u64 words[PATTERN_WORDS];
};

struct pattern {
	struct pattern_state stars; /* a star follows so many elements */
	struct pattern_state end;
	struct pattern_state accepts[256]; /* bit N + 1: element N takes this byte */
};

enum match_result {
	MATCH_NO,
	MATCH_YES,
	MATCH_UNKNOWN
};

static inline void pattern_step(const struct pattern *pattern, struct pattern_state *state,
				__u8 byte)
{
	__u64 carry = 0;

	for (int i = 0; i < PATTERN_WORDS; i++) {
		__u64 word = state->words[i];

		state->words[i] = ((word << 1 | carry) & pattern->accepts[byte].words[i]) |
				  (word & pattern->stars.words[i]);
		carry = word >> 63;
	}
}

/* With `more` to come, only what no further byte could change is a verdict. */
static inline enum match_result pattern_result(const struct pattern *pattern,
					       const struct pattern_state *state, int more)
{
	__u64 ended = 0, settled = 0, open = 0;

	for (int i = 0; i < PATTERN_WORDS; i++) {
		ended |= state->words[i] & pattern->end.words[i];
		settled |= state->words[i] & pattern->end.words[i] & pattern->stars.words[i];
		open |= state->words[i] & ~pattern->end.words[i];
	}
	if (!more)
		return ended ? MATCH_YES : MATCH_NO;
	return settled ? MATCH_YES : open ? MATCH_UNKNOWN : MATCH_NO;
}
