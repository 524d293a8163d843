/* Turns a copy of a user stack into return addresses, with no need of frame pointers. */
#pragma once

#include "symbols/spaces.h"
#include "symbols/stack_pages.h"

/* Reads the memory of a thread that still stands where its stack was copied. */
struct stack_reader {
	bool (*read)(void *context, uint64_t address, void *out, size_t size);
	void *context;
};

struct copied_stack {
	const void *bytes; /* a struct stack_copy and what follows it, at any alignment */
	size_t size;
	page_vector pages;
	const struct stack_reader *reader; /* for what the copy lacks, or NULL */
};

struct unwound {
	uint64_t *addresses; /* the caller's, innermost first */
	uint32_t capacity, count;
	bool is_cut;		/* the outermost frame was not reached */
	bool met_unknown;	/* for an address in no known mapping */
	bool ends_in_generated; /* code that is in no file */
};

/* `space` may be NULL. */
void stack_unwind(struct space *space, uint64_t time, const struct copied_stack *stack,
		  struct unwound *result);
