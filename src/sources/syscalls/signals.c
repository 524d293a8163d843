/*
 * Makes the event of a signal from its siginfo. Which members that has depends on the signal and on
 * its code, so a schema is made for each set of members that turns up.
 */
#include "base/parallel.h"
#include "event/call.h"
#include "event/decode.h"
#include "sources/syscalls/source.h"

#define SIGNAL_FIELDS_MAX 16

static const struct shape shape_bool = { SHAPE_INT, SHOW_BOOL, .size = 1 };

static bool fields_equal(const struct schema *schema, const struct field *fields, uint32_t count)
{
	for (uint32_t i = 0; i < count && schema->field_count == count; i++)
		if (schema->fields[i].shape != fields[i].shape ||
		    strcmp(schema->fields[i].name, fields[i].name) != 0)
			return false;
	return schema->field_count == count;
}

/* Returns its position among the source's. */
static uint32_t schema_intern(struct syscall_source *source, const struct field *fields,
			      uint32_t count)
{
	TAKE_TURN;

	for (uint32_t i = 0; i < source->signal_schemas.count; i++)
		if (fields_equal(source->signal_schemas.items[i], fields, count))
			return i;

	struct schema schema = { EVENT_SIGNAL, "signal_deliver",
				 .fields = arena_copy(&source->arena, fields,
						      count * sizeof(*fields)),
				 .field_count = count };

	vector_push(&source->signal_schemas, arena_copy(&source->arena, &schema, sizeof(schema)));
	return source->signal_schemas.count - 1;
}

const struct record *signal_expand(struct syscall_source *source, const struct record *head,
				   struct record *record)
{
	const struct raw_signal *raw = (const void *)head->slots;
	struct value info = { layout_siginfo.shapes[ABI_NATIVE], .data = (const uint8_t *)raw->info,
			      .size = raw->has_info ? sizeof(raw->info) : sizeof(int) };
	AUTO_ARENA struct arena arena = {};
	struct parts parts = { .whole = value_decode(info, &arena) };
	struct field fields[SIGNAL_FIELDS_MAX];
	uint32_t count = 0;
	struct value part;
	const char *name;

	*record = *head;
	for (; count < SIGNAL_FIELDS_MAX - 1 && parts_next(&parts, &part, &name); count++) {
		fields[count] = (struct field){ count ? name : "signal", .shape = part.shape };
		record->slots[count] = part.bits;
	}
	if (raw->is_ignored) {
		fields[count] = (struct field){ SIGNAL_IGNORED, .shape = &shape_bool };
		record->slots[count++] = true;
	}
	record->size = offsetof(struct record, slots[count]);
	record->event = EVENT_OF_EXIT(PLANS_MAX + schema_intern(source, fields, count));
	return record;
}
