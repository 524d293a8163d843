/* The schemas of a profile's events. */
#include "event/sample.h"

#include <string.h>

#define CATEGORY "profile"

/* clang-format off */
#define WEIGHT { SAMPLE_WEIGHT, .shape = &shape_u64 }
#define WAKEUP { SAMPLE_WAKEUP_ID, .shape = &shape_u64 }
#define STACKS \
	{ "kstack", &shape_kernel_stack, .role = ROLE_STACK }, \
	{ "ustack", &shape_user_stack, .role = ROLE_STACK }
#define SCHEMA(name, list) \
	{ EVENT_TRACEPOINT, name, CATEGORY, .fields = (list), .field_count = ARRAY_SIZE(list) }
/* clang-format on */

static const struct field plain_fields[] = { WEIGHT, STACKS };
static const struct field sleep_fields[] = { WEIGHT, WAKEUP, STACKS };
static const struct field wakeup_fields[] = { WAKEUP, STACKS };

const struct schema sample_schemas[SAMPLE_KINDS] = {
	[SAMPLE_RUNNING] = SCHEMA("running", plain_fields),
	[SAMPLE_ASLEEP] = SCHEMA("asleep", sleep_fields),
	[SAMPLE_RUNNABLE] = SCHEMA("runnable", plain_fields),
	[SAMPLE_WAKEUP] = SCHEMA("wakeup", wakeup_fields),
};

enum sample_kind schema_sample_kind(const struct schema *schema)
{
	if (schema->kind != EVENT_TRACEPOINT || strcmp(schema->category ?: "", CATEGORY) != 0)
		return SAMPLE_NONE;
	for (enum sample_kind kind = SAMPLE_RUNNING; kind < SAMPLE_KINDS; kind++)
		if (!strcmp(schema->name, sample_schemas[kind].name))
			return kind;
	return SAMPLE_NONE;
}
