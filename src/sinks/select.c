/* The stage that passes events by their thread's name or their message, up to a limit. */
#include "base/memory.h"
#include "sinks/writer.h"

struct select_stage {
	struct sink sink;
	struct selection selection;
	uint64_t passed;
	struct printer printer;
};

static struct sonde_error *select_start(struct sink *sink, const struct stream *stream)
{
	((struct select_stage *)sink)->printer.namer = stream->namer;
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

	if (selection->name && !contains(record->comm, comm_size(record), selection->name))
		return false;
	if (!selection->message)
		return true;
	message->size = 0;
	show_message(&stage->printer, message, printer_begin(&stage->printer, schema, record));
	return contains(message->bytes, message->size, selection->message);
}

static struct sonde_error *select_event(struct sink *sink, const struct schema *schema,
					const struct record *record)
{
	struct select_stage *stage = (struct select_stage *)sink;

	if (kind_is_row(schema->kind))
		return sink_event(sink->next, schema, record);
	if (sink->done || !is_selected(stage, schema, record))
		return NULL;
	/* A blocked call counts when it ends. */
	if (schema->kind != EVENT_CALL_BLOCKED && ++stage->passed == stage->selection.max_events)
		sink->done = true;
	return sink_event(sink->next, schema, record);
}

static void select_free(struct sink *sink)
{
	printer_free(&((struct select_stage *)sink)->printer);
	sink_free(sink->next);
	free(sink);
}

struct sink *select_stage_new(const struct selection *selection, struct sink *next)
{
	static const struct sink_ops ops = {
		.start = select_start,
		.event = select_event,
		.free = select_free,
	};

	if (!selection->name && !selection->message && !selection->max_events)
		return next;

	struct select_stage *stage = memory_new(struct select_stage);
	struct arena *arena = &stage->printer.arena;

	stage->sink = (struct sink){ .ops = &ops, .next = next };
	stage->selection = (struct selection){
		.name = selection->name ? arena_strdup(arena, selection->name) : NULL,
		.message = selection->message ? arena_strdup(arena, selection->message) : NULL,
		.max_events = selection->max_events,
	};
	return &stage->sink;
}
