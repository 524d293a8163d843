/* How the entry and the exit of a system call make one event. It takes only their schemas. */
#pragma once

#include "event/schema.h"

#define CALL_TOKEN "call_token"
#define CALL_LATE_PREFIX "late_"
#define CALL_FROM_EXIT "from_exit" /* hidden: a mask of the fields that the exit brought */
#define CALL_UNKNOWN "unknown"
#define UNKNOWN_CALL_PREFIX "syscall_"

/* Fields of the two records, or -1. The exit's counts if it has data, or if the entry has none. */
struct field_origin {
	int8_t entry, exit;
};

struct call_join {
	struct schema schema; /* of kind EVENT_CALL */
	struct field_origin origins[RECORD_FIELDS_MAX];
	uint32_t result, duration, from_exit; /* in `schema` */
};

/* Either schema may be NULL, for a call of which only one half was seen. */
struct call_join *call_join_new(struct arena *arena, const struct schema *entry,
				const struct schema *exit);

/* Whether the call is one that never returns. */
bool call_is_final(const struct schema *entry);

/* The exit's field that repeats this input of the entry, or -1. */
int call_late_field(const struct schema *exit, const struct field *input);
