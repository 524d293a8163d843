/*
 * The events of one look at threads. First comes a DEADLOCK_EVENT for each thread in a deadlock, in
 * the order of its cycle; such a thread may lie outside the target. Then each thread of the target
 * has one event: the entry of its call, or else a THREAD_EVENT. Both end with the thread's fields.
 */
#pragma once

#include "event/value.h"

#define THREAD_EVENT "thread"

enum thread_field {
	THREAD_STATE,
	THREAD_WAITS_FOR, /* a shape_wait */
	THREAD_FROZEN_FS, /* where the file system that holds it up is mounted, or its device */
	THREAD_KERNEL_STACK,
	THREAD_USER_STACK,
	THREAD_FIELDS
};

enum deadlock_field {
	DEADLOCK_NUMBER, /* from 1 */
	DEADLOCK_WAITS_FOR,
	DEADLOCK_FIELDS
};

/* The members of a shape_wait. All but the first may be absent. */
enum wait_member {
	WAIT_KIND,    /* mutex, join, file-lock, pipe, socket or child */
	WAIT_TYPE,    /* of a mutex or file lock; for a pipe or socket, whether to read or write */
	WAIT_ADDRESS, /* of a mutex */
	WAIT_PATH,
	WAIT_PID,
	WAIT_TID,
	WAIT_COMM,
	WAIT_PIDS, /* all processes, where they are several; WAIT_PID is the first */
	WAIT_TIMED,
	WAIT_OWNER_GONE,
	WAIT_MEMBERS
};

extern const struct shape shape_wait;
extern const struct field thread_fields[THREAD_FIELDS];
extern const struct schema deadlock_schema;

static inline uint32_t thread_field_index(const struct schema *schema, enum thread_field field)
{
	return schema->field_count - THREAD_FIELDS + field;
}

static inline struct value thread_field(const struct schema *schema, const struct record *record,
					enum thread_field field)
{
	return record_field(schema, record, thread_field_index(schema, field));
}

/* Whether the event is one of those that this file describes, other than a deadlock's. */
bool schema_is_of_thread(const struct schema *schema);
