/* Turns a copy of a user stack into return addresses, with no need of frame pointers. */
#pragma once

#include "symbols/spaces.h"

struct unwound {
	uint64_t *addresses; /* the caller's, innermost first */
	uint32_t capacity, count;
	bool is_cut;	  /* the outermost frame was not reached */
	bool met_unknown; /* for an address in no known mapping */
};

/* `bytes` is a struct stack_copy and what follows it, at any alignment. `space` may be NULL. */
void stack_unwind(const struct space *space, uint64_t time, const void *bytes, size_t size,
		  struct unwound *result);
