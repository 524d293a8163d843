/* Small operations on strings. */
#pragma once

#include <string.h>

#include "base/arena.h"

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* As arena_strdup(), but NULL stays NULL. */
static inline const char *text_keep(struct arena *arena, const char *text)
{
	return text ? arena_strdup(arena, text) : NULL;
}

/* For sorting an array of strings. */
static inline int string_compare(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

#define LIST_SEPARATORS ", \t\r\n"

/*
 * Splits a list as people type it, at commas and blanks. Gives the items that are not empty, and
 * then NULL. `text` may be NULL.
 */
static inline const char **list_split(struct arena *arena, const char *text)
{
	char *rest = arena_strdup(arena, text ?: "");
	const char **items = arena_array(arena, const char *, strlen(rest) / 2 + 2);

	for (const char **item = items; (*item = strtok_r(rest, LIST_SEPARATORS, &rest));)
		item++;
	return items;
}
