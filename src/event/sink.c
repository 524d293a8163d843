/* Passes each operation to the first sink of a chain that has it. */
#include "event/sink.h"

#define SINK_CALL(sink, operation, ...)                                                            \
	({                                                                                         \
		while ((sink) && !(sink)->ops->operation)                                          \
			(sink) = (sink)->next;                                                     \
		(sink) ? (sink)->ops->operation(sink, __VA_ARGS__) : NULL;                         \
	})

struct sonde_error *sink_start(struct sink *sink, const struct stream *stream)
{
	return SINK_CALL(sink, start, stream);
}

struct sonde_error *sink_lost(struct sink *sink, const struct loss *loss)
{
	return SINK_CALL(sink, lost, loss);
}

struct sonde_error *sink_gap(struct sink *sink, const struct gap *gap)
{
	return SINK_CALL(sink, gap, gap);
}

struct sonde_error *sink_tick(struct sink *sink, uint64_t time)
{
	return SINK_CALL(sink, tick, time);
}

struct sonde_error *sink_finish(struct sink *sink, const struct totals *totals)
{
	return SINK_CALL(sink, finish, totals);
}

bool sink_admits(struct sink *sink, const struct schema *schema, const struct record *hit)
{
	while (sink && (!sink->ops->admits || sink->ops->admits(sink, schema, hit)))
		sink = sink->next;
	return !sink;
}

bool sink_can_split(const struct sink *sink)
{
	while (sink && sink->ops->split)
		sink = sink->next;
	return !sink;
}

struct sink *sink_split(struct sink *sink)
{
	return sink->ops->split(sink);
}

bool sink_done(const struct sink *sink)
{
	while (sink && !sink->done)
		sink = sink->next;
	return sink;
}

void sink_free(struct sink *sink)
{
	if (sink)
		sink->ops->free(sink);
}
