/* The shapes and fields of the events of one look at threads. */
#include "event/thread.h"

static const struct shape shape_flag = { SHAPE_INT, SHOW_BOOL, .size = 1 };
static const struct shape shape_ids = { SHAPE_ARRAY, .element = &shape_u32 };

static const struct member wait_members[WAIT_MEMBERS] = {
	[WAIT_KIND] = { "kind", .shape = &shape_string },
	[WAIT_TYPE] = { "type", .shape = &shape_string },
	[WAIT_ADDRESS] = { "address", .shape = &shape_pointer },
	[WAIT_PATH] = { "path", .shape = &shape_string },
	[WAIT_PID] = { "pid", .shape = &shape_u32 },
	[WAIT_TID] = { "tid", .shape = &shape_u32 },
	[WAIT_COMM] = { "comm", .shape = &shape_string },
	[WAIT_PIDS] = { "pids", .shape = &shape_ids },
	[WAIT_TIMED] = { "timed", .shape = &shape_flag },
	[WAIT_OWNER_GONE] = { "owner_gone", .shape = &shape_flag },
};

const struct shape shape_wait = { SHAPE_GROUP, .members = wait_members,
				  .member_count = WAIT_MEMBERS };

const struct field thread_fields[THREAD_FIELDS] = {
	[THREAD_STATE] = { "state", &shape_string, .role = ROLE_CONTEXT },
	[THREAD_WAITS_FOR] = { "waits_for", &shape_wait, .role = ROLE_CONTEXT },
	[THREAD_FROZEN_FS] = { "frozen_fs", &shape_string, .role = ROLE_CONTEXT },
	[THREAD_KERNEL_STACK] = { "kstack", &shape_kernel_stack, .role = ROLE_STACK },
	[THREAD_USER_STACK] = { "ustack", &shape_user_stack, .role = ROLE_STACK },
};

static const struct field deadlock_fields[DEADLOCK_FIELDS] = {
	[DEADLOCK_NUMBER] = { "number", .shape = &shape_u32 },
	[DEADLOCK_WAITS_FOR] = { "waits_for", .shape = &shape_wait },
};

const struct schema deadlock_schema = { EVENT_PROBE, "deadlock", .fields = deadlock_fields,
					.field_count = DEADLOCK_FIELDS };

bool schema_is_of_thread(const struct schema *schema)
{
	return schema->field_count >= THREAD_FIELDS &&
	       schema->fields[thread_field_index(schema, THREAD_WAITS_FOR)].shape == &shape_wait;
}
