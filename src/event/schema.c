/* The shapes that every source shares, and the fields of the extras. */
#include "event/schema.h"

#include "event/context.h"

const struct shape shape_s32 = { .kind = SHAPE_INT, .size = 4, .is_signed = true };
const struct shape shape_u32 = { .kind = SHAPE_INT, .size = 4 };
const struct shape shape_s64 = { .kind = SHAPE_INT, .size = 8, .is_signed = true };
const struct shape shape_u64 = { .kind = SHAPE_INT, .size = 8 };
const struct shape shape_hex64 = { .kind = SHAPE_INT, .show = SHOW_HEX, .size = 8 };
const struct shape shape_pointer = { .kind = SHAPE_INT, .show = SHOW_POINTER, .size = 8 };
const struct shape shape_duration = { .kind = SHAPE_INT, .show = SHOW_DURATION, .size = 8 };
const struct shape shape_string = { .kind = SHAPE_STRING };
const struct shape shape_wide = { SHAPE_BYTES, SHOW_WIDE, .size = sizeof(__int128) };
const struct shape shape_bytes = { .kind = SHAPE_BYTES };
const struct shape shape_kernel_stack = { .kind = SHAPE_ARRAY,
					  .show = SHOW_KERNEL_STACK,
					  .element = &shape_hex64 };
const struct shape shape_user_stack = { .kind = SHAPE_ARRAY,
					.show = SHOW_USER_STACK,
					.element = &shape_hex64 };

/* In the order of the bits of enum extra. */
static const struct field extra_fields[] = {
	{ .name = "ppid", .shape = &shape_s32, .role = ROLE_CONTEXT },
	{ .name = "vpid", .shape = &shape_s32, .role = ROLE_CONTEXT },
	{ .name = "vtid", .shape = &shape_s32, .role = ROLE_CONTEXT },
	{ .name = "prio", .shape = &shape_s32, .role = ROLE_CONTEXT },
	{ .name = "nice", .shape = &shape_s32, .role = ROLE_CONTEXT },
	{ .name = "uid", .shape = &shape_u32, .role = ROLE_CONTEXT },
	{ .name = "gid", .shape = &shape_u32, .role = ROLE_CONTEXT },
	{ .name = "cgroup", .shape = &shape_u64, .role = ROLE_CONTEXT },
	{}, /* EXTRA_CONTEXTS */
	{ .name = "kstack", .shape = &shape_kernel_stack, .role = ROLE_STACK },
	{ .name = "ustack", .shape = &shape_user_stack, .role = ROLE_STACK },
};

uint32_t extras_describe(uint32_t extras, const struct context_set *contexts, struct field *fields)
{
	uint32_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(extra_fields); i++)
		if (extras & BIT(i) & EXTRA_CONTEXTS)
			count += context_set_describe(contexts, fields + count);
		else if (extras & BIT(i))
			fields[count++] = extra_fields[i];
	return count;
}
