/* Gives the calls that no table has their names: syscall_N. */
#pragma once

#include "base/map.h"
#include "event/value.h"

/* A zeroed one is ready. */
struct unknown_calls {
	struct arena arena;
	struct map schemas;
	struct builder builder;
};

/*
 * Replaces an entry with "id" and "args" by one that is named after its number and has arg1 to
 * arg6. The record lasts until the next call. After very many numbers, both stay as they are.
 */
void unknown_call_expand(struct unknown_calls *calls, const struct schema **schema,
			 const struct record **record);
void unknown_calls_free(struct unknown_calls *calls);
