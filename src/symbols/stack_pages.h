/* Holds the pages that were sent ahead of a copied stack, until its record is delivered. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "bpf/stack_copy.h"

typedef VECTOR(struct stack_page) page_vector;

/* A zeroed store is empty. */
struct stack_pages {
	struct map recent, older; /* a copy's serial -> page_vector */
	size_t recent_count;
};

void stack_pages_add(struct stack_pages *pages, const struct stack_page *page);

/* Gives the caller those of a copy, to free. */
page_vector stack_pages_take(struct stack_pages *pages, uint64_t serial);
void stack_pages_free(struct stack_pages *pages);
