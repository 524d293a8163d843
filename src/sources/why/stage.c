/* The stage that adds its explanation to each failed call, and drops all other events. */
#include <errno.h>

#include "base/text.h"
#include "event/call.h"
#include "event/value.h"
#include "event/why.h"
#include "linux/constants.h"
#include "sources/why/why.h"
#include "symbols/interpreter.h"

struct why_stage {
	struct sink sink;
	struct why *why;
	struct map schemas; /* the explained one for each call's */
	struct arena arena;
	struct builder builder;
	struct buffer text;
};

static const struct shape shape_names = { SHAPE_LIST, .element = &shape_string };

static const struct field why_fields[WHY_FIELDS] = {
	[WHY_ORIGIN] = { "origin", &shape_string, .role = ROLE_WHY },
	[WHY_PATH] = { "path", &shape_names, .role = ROLE_WHY },
	[WHY_LAST_CALL] = { "last_call", &shape_string, .role = ROLE_WHY },
	[WHY_LAST_RESULT] = { "last_result", &shape_string, .role = ROLE_WHY },
	[WHY_CAPABILITY] = { "capability", &shape_string, .role = ROLE_WHY },
	[WHY_DENIED_BY] = { "denied_by", &shape_string, .role = ROLE_WHY },
	[WHY_INTERPRETER] = { "missing_interpreter", &shape_string, .role = ROLE_WHY },
	[WHY_UNSURE] = { "unsure", &shape_string, .role = ROLE_WHY },
	[WHY_PLACES] = { "places", &shape_kernel_stack, .role = ROLE_HIDDEN },
};

static const char *const doubts[] = {
	[DOUBT_UNPROBED] = "had no probe",
	[DOUBT_UNPROBED_YET] = "had no probe yet; the failure must be seen again",
	[DOUBT_UNFOLLOWED] =
		"a function that it called gave the same error, which could not be followed",
	[DOUBT_MISSED] = "the kernel missed a probe",
	[DOUBT_OVERFLOW] = "more happened during the call than could be kept",
	[DOUBT_UNSEEN] = "the call began before tracing did",
	[DOUBT_LOST] = "the record of what happened during the call was lost",
};

static const struct schema *schema_extend(struct why_stage *stage, const struct schema *call)
{
	struct schema *schema = arena_copy(&stage->arena, call, sizeof(*call));
	uint32_t kept = MIN(call->field_count, RECORD_FIELDS_MAX - WHY_FIELDS);
	struct field *fields = arena_array(&stage->arena, struct field, kept + WHY_FIELDS);

	memcpy(fields, call->fields, kept * sizeof(*fields));
	memcpy(fields + kept, why_fields, sizeof(why_fields));
	schema->fields = fields;
	schema->field_count = kept + WHY_FIELDS;
	map_put(&stage->schemas, (uintptr_t)call, schema);
	return schema;
}

static void text_set(struct why_stage *stage, uint32_t index, const char *text)
{
	if (text)
		builder_set_data(&stage->builder, index, text, strlen(text));
}

static void path_set(struct why_stage *stage, uint32_t first, const struct explanation *explanation)
{
	stage->text.size = 0;
	for (unsigned i = 0; i < explanation->depth; i++) {
		const char *name = explanation->path[i]->name;

		buffer_add(&stage->text, &(struct item){ strlen(name), VALUE_WHOLE },
			   sizeof(struct item));
		buffer_add_string(&stage->text, name);
	}
	builder_set_data(&stage->builder, first + WHY_PATH, stage->text.bytes, stage->text.size);
	builder_set_data(&stage->builder, first + WHY_PLACES, explanation->places,
			 explanation->depth * sizeof(*explanation->places));
	text_set(stage, first + WHY_ORIGIN, explanation->path[explanation->depth - 1]->name);
}

static const char *outcome_text(struct why_stage *stage, int outcome)
{
	if (outcome >= 0)
		return outcome == OUTCOME_NULL ? "NULL" : "false";
	stage->text.size = 0;
	if (errno_name(-outcome))
		buffer_printf(&stage->text, "-%s", errno_name(-outcome));
	else
		buffer_printf(&stage->text, "%d", outcome);
	return buffer_string(&stage->text);
}

static const char *doubt_text(struct why_stage *stage, const struct explanation *explanation)
{
	if (explanation->doubt != DOUBT_UNPROBED && explanation->doubt != DOUBT_UNPROBED_YET)
		return doubts[explanation->doubt];
	stage->text.size = 0;
	buffer_printf(&stage->text, "%s %s", explanation->unprobed ?: "a function beneath it",
		      doubts[explanation->doubt]);
	return buffer_string(&stage->text);
}

static struct value field_named(const struct schema *call, const struct record *record,
				const char *name)
{
	int index = schema_find(call, name);

	return index < 0 ? (struct value){ .state = VALUE_ABSENT }
			 : record_field(call, record, index);
}

/* The kernel does not say which file it has missed, so this reads the program as it is now. */
static char *interpreter_seek(const struct schema *call, const struct record *record)
{
	struct value name = field_named(call, record, "filename"),
		     start = { .state = VALUE_ABSENT };
	AUTO_BUFFER struct buffer path = {};

	if (!starts_with(call->name, "execve") || name.state != VALUE_WHOLE)
		return NULL;
	for (uint32_t i = 0; i < call->field_count; i++)
		if (call_field_is_path(&call->fields[i]))
			start = record_field(call, record, i);
	if (!name.size || *name.data != '/') {
		if (start.state != VALUE_WHOLE)
			return NULL;
		buffer_add(&path, start.data, start.size);
		buffer_fill(&path, '/', name.size != 0);
	}
	buffer_add(&path, name.data, name.size);

	AUTO_FREE char *root = memory_printf("/proc/%u/root", record->pid);
	char *missing = interpreter_missing(root, buffer_string(&path));

	/* A process seldom outlives this failure, and its root goes with it. */
	return missing || !access(root, F_OK) ? missing
					      : interpreter_missing(NULL, buffer_string(&path));
}

static struct sonde_error *why_event(struct sink *sink, const struct schema *call,
				     const struct record *record)
{
	struct why_stage *stage = container_of(sink, struct why_stage, sink);
	int result = call->kind == EVENT_CALL ? schema_find_role(call, ROLE_RESULT) : -1;
	int error = result < 0 ? 0 : result_errno(record_field(call, record, result));

	if (!why_wants(stage->why, error))
		return NULL;

	/* A call whose start was not seen has no duration, and the time of its end. */
	int duration = schema_find_duration(call);
	struct failure failure = { record->tid, error, .end = record->time };

	if (duration >= 0 && record_state(record, duration) == VALUE_WHOLE) {
		failure.start = record->time;
		failure.end += record->slots[duration];
	}

	const struct explanation *explanation = why_take(stage->why, failure);
	const struct schema *schema =
		map_get(&stage->schemas, (uintptr_t)call) ?: schema_extend(stage, call);
	uint32_t first = schema_find_role(schema, ROLE_WHY);
	AUTO_FREE char *interpreter = error == ENOENT ? interpreter_seek(call, record) : NULL;

	builder_start(&stage->builder, schema, record);
	for (uint32_t i = 0; i < first; i++)
		builder_set(&stage->builder, i, record_field(call, record, i));
	if (explanation->depth)
		path_set(stage, first, explanation);
	text_set(stage, first + WHY_LAST_CALL, explanation->last_call);
	if (explanation->last_call)
		text_set(stage, first + WHY_LAST_RESULT,
			 outcome_text(stage, explanation->last_outcome));
	text_set(stage, first + WHY_CAPABILITY, explanation->capability);
	text_set(stage, first + WHY_DENIED_BY, explanation->denied_by);
	text_set(stage, first + WHY_INTERPRETER, interpreter);
	text_set(stage, first + WHY_UNSURE, doubt_text(stage, explanation));
	return sink_event(sink->next, schema, stage->builder.record);
}

static void why_stage_free(struct sink *sink)
{
	struct why_stage *stage = container_of(sink, struct why_stage, sink);

	sink_free(sink->next);
	map_free(&stage->schemas);
	arena_free(&stage->arena);
	buffer_free(&stage->text);
	free(stage->builder.record);
	free(stage);
}

struct sink *why_stage_new(struct why *why, struct sink *next)
{
	static const struct sink_ops ops = { .event = why_event, .free = why_stage_free };
	struct why_stage *stage = memory_new(struct why_stage);

	stage->sink = (struct sink){ &ops, .next = next };
	stage->why = why;
	return &stage->sink;
}
