/* The contexts of a channel, by LTTng's names. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "event/context.h"

#define PLAIN_CONTEXTS 13

/* A zeroed one has none. */
struct channel_contexts {
	const char *names[PLAIN_CONTEXTS + CONTEXT_FIELDS_MAX + 1]; /* as added; ends with NULL */
	uint32_t extras;
	struct context_set set;
};

/* All names but those of raw counters, and NULL. */
const char **context_names(struct arena *arena);

/* Adding one twice does nothing. The name is copied into the arena. */
struct sonde_error *channel_contexts_add(struct channel_contexts *contexts, struct arena *arena,
					 const char *name);

/* Whether this names a perf counter. The counter's name is then `name` itself. */
bool perf_counter_parse(const char *name, struct perf_counter *counter);

/* What LTTng's XML calls a counter: perf_cpu_cache_misses. */
const char *perf_counter_field(struct arena *arena, const char *name);

/* The other way, for a counter that has such a name; NULL if there is no such counter. */
const char *perf_counter_context(struct arena *arena, const struct perf_counter *saved);
