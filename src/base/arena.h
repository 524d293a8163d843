/* Many small allocations that are freed at once. A zeroed arena is empty. */
#pragma once

#include "base/cleanup.h"
#include "base/macros.h"

struct arena {
	struct arena_block *blocks;
	char *next, *end;
};

/* Zeroed, and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF(2);
void arena_free(struct arena *arena);

#define arena_array(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (size_t)(count)))
#define arena_new(arena, type) arena_array(arena, type, 1)
#define AUTO_ARENA CLEANUP(arena_free)
