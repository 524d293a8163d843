/* Reads an event for a caller of the library. */
#include <assert.h>

#include "api/handle.h"
#include "output/output.h"

static_assert((int)SONDE_WHOLE == VALUE_WHOLE && (int)SONDE_FAULT == VALUE_FAULT &&
		      (int)SONDE_CUT == VALUE_CUT && (int)SONDE_ABSENT == VALUE_ABSENT,
	      "states are passed on as they are");

const char *sonde_event_name(const struct sonde_event *event)
{
	return schema_event_name(event->schema);
}

const char *sonde_event_may_be(const struct sonde_event *event)
{
	return event->schema->may_be;
}

const char *sonde_event_comm(const struct sonde_event *event)
{
	return event_record(event)->comm;
}

uint64_t sonde_event_time(const struct sonde_event *event)
{
	return event_record(event)->time + event->keeper->stream.epoch_offset;
}

int sonde_event_cpu(const struct sonde_event *event)
{
	return (int)event_record(event)->cpu;
}

int sonde_event_pid(const struct sonde_event *event)
{
	return (int)event_record(event)->pid;
}

int sonde_event_tid(const struct sonde_event *event)
{
	return (int)event_record(event)->tid;
}

static int field_find(const struct schema *schema, const char *name)
{
	static const char *const role_names[ROLE_HIDDEN + 1] = {
		[ROLE_RESULT] = "ret", [ROLE_DURATION] = "duration_ns", [ROLE_AGGREGATE] = "value"
	};

	for (uint32_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];

		if (field->role != ROLE_HIDDEN &&
		    !strcmp(role_names[field->role] ?: field->name, name))
			return (int)i;
	}
	return schema->kind == EVENT_AGGREGATE ? schema_find(schema, name) : NO_FIELD;
}

/* `kinds` has a bit for each enum shape_kind that will do. */
static struct value value_find(const struct sonde_event *event, const char *name, uint64_t kinds)
{
	int index = field_find(event->schema, name);

	if (index == NO_FIELD || !(kinds & BIT(event->schema->fields[index].shape->kind)))
		return (struct value){ .state = VALUE_ABSENT };
	return record_field(event->schema, event_record(event), index);
}

enum sonde_state sonde_event_double(const struct sonde_event *event, const char *field,
				    double *value)
{
	struct value found = value_find(event, field, BIT(SHAPE_FLOAT));

	*value = value_has_data(found) ? value_double(found) : 0;
	return (enum sonde_state)found.state;
}

enum sonde_state sonde_event_int(const struct sonde_event *event, const char *field, int64_t *value)
{
	struct value found = value_find(event, field, BIT(SHAPE_INT));

	*value = value_has_data(found) ? (int64_t)found.bits : 0;
	return (enum sonde_state)found.state;
}

enum sonde_state sonde_event_bytes(const struct sonde_event *event, const char *field,
				   const void **bytes, size_t *size)
{
	struct value found = value_find(event, field,
					BIT(SHAPE_STRING) | BIT(SHAPE_BYTES) | BIT(SHAPE_ARRAY) |
						BIT(SHAPE_STRUCT));

	*bytes = found.data;
	*size = found.size;
	return (enum sonde_state)found.state;
}

struct rendering {
	const struct sonde_event *event;
	const char *field;
	const char **text;
};

static struct sonde_error *text_render(void *context)
{
	const struct rendering *rendering = context;
	struct keeper *keeper = rendering->event->keeper;
	const struct view *view = event_show(rendering->event);

	keeper->text.size = 0;
	if (rendering->field) {
		int index = field_find(view->schema, rendering->field);

		if (printer_field(&keeper->printer, view, index).state == VALUE_ABSENT)
			return error_new(ERROR_NOT_FOUND, "this event of %s has no field '%s'",
					 view->name, rendering->field);
		show_field_bare(&keeper->printer, &keeper->text, view, index);
	} else {
		show_message(&keeper->printer, &keeper->text, view);
	}
	*rendering->text = buffer_string(&keeper->text);
	return NULL;
}

struct sonde_error *sonde_event_text(const struct sonde_event *event, const char *field,
				     const char **text)
{
	*text = NULL;
	return api_guard(text_render, &(struct rendering){ event, field, text });
}

static struct sonde_error *json_render(void *context)
{
	const struct rendering *rendering = context;
	const struct sonde_event *event = rendering->event;
	struct keeper *keeper = event->keeper;

	if (!keeper->json) {
		keeper->json = json_sink_new((struct destination){ .fd = -1 });
		TRY(sink_start(keeper->json, &keeper->stream));
	}
	keeper->shown = event;
	*rendering->text = json_sink_render(keeper->json, event->schema, event_record(event));
	return NULL;
}

struct sonde_error *sonde_event_json(const struct sonde_event *event, const char **json)
{
	*json = NULL;
	return api_guard(json_render, &(struct rendering){ .event = event, .text = json });
}
