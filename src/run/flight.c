/* The stage of a flight recorder, which watches for triggers on the way to the recording. */
#include "run/flight.h"

#include <inttypes.h>
#include <time.h>

#include "base/memory.h"

/* Events are dropped a block at a time, so a block spans only a part of the time to be kept. */
#define BLOCKS_IN_SPAN 8

struct flight {
	struct sink sink;
	struct flight_options options;
	struct recording *recording;
	char *path;
	struct rate rate;
	uint64_t triggered_at; /* the first match that no snapshot has yet, or 0 */
	uint64_t flushed_at, passed_over;
	uint32_t snapshots;
};

const char *stamp_format(char stamp[STAMP_SIZE])
{
	time_t now = time(NULL);
	struct tm local;

	strftime(stamp, STAMP_SIZE, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
	return stamp;
}

static struct sonde_error *blocks_close(struct flight *flight, uint64_t time)
{
	uint64_t keep = flight->options.keep;

	if (likely(!keep || time <= flight->flushed_at + keep / BLOCKS_IN_SPAN))
		return NULL;
	flight->flushed_at = time;
	return recording_flush(flight->recording);
}

/* The run may record the same system call too, so a trigger's own copy of one goes no further. */
static struct sonde_error *flight_event(struct sink *sink, const struct schema *schema,
					const struct record *record)
{
	struct flight *flight = container_of(sink, struct flight, sink);
	bool is_call = schema->kind == EVENT_CALL_ENTRY || schema->kind == EVENT_CALL_EXIT;

	TRY(blocks_close(flight, record->time));
	if (likely(!schema->label) || strcmp(schema->label, FLIGHT_TRIGGER) != 0)
		return sink_event(sink->next, schema, record);
	if (is_call && flight->options.at_exit != (schema->kind == EVENT_CALL_EXIT))
		return NULL;
	if (rate_takes(&flight->rate, record->time) && !sink->done)
		flight->triggered_at = flight->triggered_at ?: record->time;
	else
		flight->passed_over++;
	return is_call ? NULL : sink_event(sink->next, schema, record);
}

static struct sonde_error *snapshot_write(struct flight *flight)
{
	const struct flight_options *options = &flight->options;
	uint64_t at = flight->triggered_at;
	struct snapshot_limits limits = { .since =
						  options->keep ? at - MIN(options->keep, at) : 0 };
	char stamp[STAMP_SIZE];

	if (!at)
		return NULL;

	AUTO_FREE char *path = memory_printf("%s/snapshot-%s-%u", flight->path, stamp_format(stamp),
					     flight->snapshots);

	flight->triggered_at = 0;
	TRY(recording_snapshot(flight->recording, path, limits));
	warn_user(options->warnings, "wrote %s", path);
	flight->sink.done = ++flight->snapshots == options->max_snapshots;
	return NULL;
}

/* A snapshot waits for a tick, by which the events of the other CPUs have arrived too. */
static struct sonde_error *flight_tick(struct sink *sink, uint64_t time)
{
	struct flight *flight = container_of(sink, struct flight, sink);

	TRY(sink_tick(sink->next, time));
	return time > flight->triggered_at ? snapshot_write(flight) : NULL;
}

static struct sonde_error *flight_finish(struct sink *sink, const struct totals *totals)
{
	struct flight *flight = container_of(sink, struct flight, sink);
	const struct warnings *warnings = flight->options.warnings;

	TRY(sink_finish(sink->next, totals));
	TRY(snapshot_write(flight));
	if (!flight->rate.matches)
		warn_user(warnings, "the trigger never matched, so nothing was written");
	if (flight->snapshots == flight->options.max_snapshots)
		warn_user(warnings, "ended at --max-snapshots %u", flight->snapshots);
	if (flight->passed_over)
		warn_user(warnings,
			  "%" PRIu64 " of %" PRIu64 " matches took no snapshot; see --rate-policy",
			  flight->passed_over, flight->rate.matches);
	return NULL;
}

static void flight_free(struct sink *sink)
{
	struct flight *flight = container_of(sink, struct flight, sink);

	sink_free(sink->next);
	free(flight->path);
	free(flight);
}

struct sonde_error *flight_open(const struct flight_options *options, const char *path,
				const struct channel_options *given, struct recording **recording,
				struct sink **sink)
{
	static const struct sink_ops ops = { .event = flight_event,
					     .tick = flight_tick,
					     .finish = flight_finish,
					     .free = flight_free };
	struct channel_options in_memory = *given;
	struct channel *channel;

	/* A folder that cannot be written is to show now, and not when the rare event has come. */
	TRY(recording_new(&(struct recording_options){ .path = path }, recording));
	recording_free(TAKE(*recording));

	in_memory.memory_size = options->memory_size;
	TRY(recording_new(&(struct recording_options){}, recording));
	TRY(recording_add_channel(*recording, &in_memory, &channel));

	struct flight *flight = memory_new(struct flight);

	*flight = (struct flight){ { &ops, .next = channel_sink_new(channel, NULL) },
				   *options,
				   *recording,
				   memory_strdup(path),
				   .rate.policy = options->policy };
	*sink = &flight->sink;
	return NULL;
}
