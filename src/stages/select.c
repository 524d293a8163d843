/* The stage that passes events by their thread's name or their message, up to a limit. */
#include "base/memory.h"
#include "event/call.h"
#include "output/writer.h"

struct select_stage {
	struct sink sink;
	struct selection selection;
	uint64_t passed;
	bool name_matched;
	char other_name[COMM_SIZE]; /* of a thread that did not match */
	struct map in_call; /* the threads whose entry has passed, and whose exit is to come */
	struct printer printer;
};

static struct sonde_error *select_start(struct sink *sink, const struct stream *stream)
{
	((struct select_stage *)sink)->printer.symbolizer = stream->symbolizer;
	return sink_start(sink->next, stream);
}

static bool contains(const char *bytes, size_t size, const char *text)
{
	return !*text || (size && memmem(bytes, size, text, strlen(text)));
}

static bool is_selected(struct select_stage *stage, const struct schema *schema,
			const struct record *record)
{
	const struct selection *selection = &stage->selection;
	struct buffer *message = &stage->printer.scratch;

	if (selection->name && !contains(record->comm, comm_size(record), selection->name)) {
		memcpy(stage->other_name, record->comm, COMM_SIZE - 1);
		return false;
	}
	stage->name_matched = true;
	if (!selection->message)
		return true;
	message->size = 0;
	show_message(&stage->printer, message, printer_begin(&stage->printer, schema, record));
	return contains(message->bytes, message->size, selection->message);
}

/* Where the halves of a call are apart, an entry that passes takes its exit with it. */
static bool passes(struct select_stage *stage, const struct schema *schema,
		   const struct record *record)
{
	uint64_t thread = record_key(record, record->tid);

	if (schema->kind != EVENT_CALL_ENTRY && schema->kind != EVENT_CALL_EXIT)
		return is_selected(stage, schema, record);

	bool entry_passed = map_remove(&stage->in_call, thread);

	if (schema->kind == EVENT_CALL_EXIT)
		return entry_passed || is_selected(stage, schema, record);
	if (!is_selected(stage, schema, record))
		return false;
	if (!call_is_final(schema))
		map_put(&stage->in_call, thread, stage);
	return true;
}

/* A call counts once, when it ends. */
static bool counts(const struct schema *schema)
{
	return schema->kind == EVENT_CALL_ENTRY ? call_is_final(schema)
						: schema->kind != EVENT_CALL_BLOCKED;
}

static bool select_admits(struct sink *sink, const struct schema *schema,
			  const struct record *record)
{
	struct select_stage *stage = (struct select_stage *)sink;

	if (sink->done || !passes(stage, schema, record))
		return false;
	if (counts(schema) && ++stage->passed == stage->selection.max_events)
		sink->done = true;
	return true;
}

static struct sonde_error *select_event(struct sink *sink, const struct schema *schema,
					const struct record *record)
{
	if (!kind_is_row(schema->kind) && !select_admits(sink, schema, record))
		return NULL;
	return sink_event(sink->next, schema, record);
}

static struct sonde_error *select_finish(struct sink *sink, const struct totals *totals)
{
	struct select_stage *stage = (struct select_stage *)sink;

	if (!stage->name_matched && *stage->other_name)
		warn_user(
			stage->selection.warnings,
			"there were events, but none of a thread whose name contains '%s'; the last was "
			"of '%s'",
			stage->selection.name, stage->other_name);
	return sink_finish(sink->next, totals);
}

static void select_free(struct sink *sink)
{
	struct select_stage *stage = (struct select_stage *)sink;

	printer_free(&stage->printer);
	map_free(&stage->in_call);
	sink_free(sink->next);
	free(sink);
}

struct sink *select_stage_new(const struct selection *selection, struct sink *next)
{
	static const struct sink_ops ops = {
		.start = select_start,
		.event = select_event,
		.admits = select_admits,
		.finish = select_finish,
		.free = select_free,
	};

	if (!selection_is_set(selection))
		return next;

	struct select_stage *stage = memory_new(struct select_stage);
	struct arena *arena = &stage->printer.arena;

	stage->sink = (struct sink){ .ops = &ops, .next = next };
	stage->selection = (struct selection){
		.name = selection->name ? arena_strdup(arena, selection->name) : NULL,
		.message = selection->message ? arena_strdup(arena, selection->message) : NULL,
		.max_events = selection->max_events,
		.warnings = selection->warnings,
	};
	return &stage->sink;
}
