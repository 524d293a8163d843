/* Lists as people type them: items between commas, with or without blanks around them. */
#pragma once

#include <string.h>

#include "base/arena.h"

/* The items that are not empty, and then NULL. `text` may be NULL. */
static inline const char **list_split(struct arena *arena, const char *text)
{
	char *rest = arena_strdup(arena, text ?: "");
	const char **items = arena_array(arena, const char *, strlen(rest) / 2 + 2);

	for (const char **item = items; (*item = strtok_r(rest, ", \t\r\n", &rest));)
		item++;
	return items;
}
