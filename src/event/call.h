/* How the entry and the exit of a system call make one event. It takes only their schemas. */
#pragma once

#include "event/schema.h"

#define CALL_TOKEN "call_token"
#define CALL_TOKEN_STEP 2 /* from one call of a thread to its next that is captured */
#define CALL_LATE_PREFIX "late_"
#define CALL_PATH_SUFFIX "_path"
#define CALL_MEMBER_PATHS_SUFFIX "_paths"
#define CALL_MEMBER_FILES_SUFFIX "_files" /* the same for descriptors that select no call */
#define CALL_FROM_EXIT "from_exit"	  /* hidden: a mask of the fields that the exit brought */
#define CALL_REGISTERS "registers" /* hidden, and only if asked for: an array of the arguments */
#define SIGNAL_IGNORED "ignored"   /* the last field of a signal that the kernel dropped */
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

/* Whether the field names a descriptor's file or a relative path's start, be it shown or hidden. */
bool call_field_is_path(const struct field *field);

/*
 * Whether it names the files in a set for poll() or select(). If it is hidden, each has a NUL after
 * it. If it is shown, it is a list of groups of `fd` and `path`, as is any ROLE_PATH about a value
 * with descriptors inside. The value is cut if some may be missing.
 */
bool call_field_is_member_paths(const struct field *field);

/* The exit's field that repeats this input of the entry, or -1. */
int call_late_field(const struct schema *exit, const struct field *input);
