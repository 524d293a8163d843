/* The contexts that only sessions record, which follow the other extras as EXTRA_CONTEXTS. */
#pragma once

#include "bpf/context_layout.h"
#include "event/schema.h"

#define CONTEXT_FIELDS_MAX (CONTEXT_KINDS + PERF_COUNTERS_MAX)

/* As perf_event_open() takes it. */
struct perf_counter {
	const char *name;
	uint32_t type;
	uint64_t config;
};

struct context_set {
	uint32_t kinds; /* a bit for each enum session_context */
	uint32_t counter_count;
	struct perf_counter counters[PERF_COUNTERS_MAX];
};

extern const struct field context_fields[CONTEXT_KINDS];

/* The enum session_context of this name, or -1. */
int context_kind_find(const char *name);

/* How many fields the set has. `set` may be NULL, here and below. */
uint32_t context_set_size(const struct context_set *set);

/* Writes them, and returns how many they are. */
uint32_t context_set_describe(const struct context_set *set, struct field *fields);
