/* Stands in for the tracer, by the linker's --wrap: a fuzzed session loads and traces nothing. */
#include "base/clock.h"
#include "base/memory.h"
#include "fuzz.h"
#include "recording/writer.h"
#include "sources/probes/probes.h"
#include "sources/syscalls/syscalls.h"

/* So that there are refusals to take back. */
#define SOURCES_MAX 6

struct tracer {
	struct tracer_options options;
	struct stream stream;
	struct sink *sink;
	VECTOR(struct source *) sources; /* NULL where one was removed */
	size_t attached;
};

STAND_IN(struct sonde_error *, tracer_new, const struct tracer_options *options,
	 struct tracer **made)
{
	*made = memory_new(struct tracer);
	(*made)->options = *options;
	return NULL;
}

STAND_IN(void, tracer_free, struct tracer *tracer)
{
	if (!tracer)
		return;
	vector_for_each(source, &tracer->sources)
		free(*source);
	vector_free(&tracer->sources);
	free(tracer);
}

STAND_IN(const struct tracer_options *, tracer_options, const struct tracer *tracer)
{
	return &tracer->options;
}

STAND_IN(struct sonde_error *, tracer_track, struct tracer *tracer, enum tracked kind, uint32_t id,
	 bool add)
{
	return NULL;
}

STAND_IN(void, tracer_track_all, struct tracer *tracer, enum tracked kind, bool all)
{
}

STAND_IN(struct sonde_error *, syscalls_add, struct tracer *tracer,
	 const struct syscall_options *options, struct source **source)
{
	if (tracer->attached == SOURCES_MAX)
		return error_new(ERROR_SYSTEM, "the kernel refuses");
	tracer->attached++;
	*source = memory_new(struct source);
	(*source)->id = tracer->sources.count;
	vector_push(&tracer->sources, *source);
	return NULL;
}

STAND_IN(void, syscalls_narrow, struct source *source, const struct syscall_set *calls)
{
}

STAND_IN(struct sonde_error *, probe_attach, const struct probe *probe, struct tracer *tracer,
	 const struct attach_options *options, struct source **source)
{
	return probe_generate((struct probe *)probe, NULL)
		       ?: stand_in_syscalls_add(tracer, NULL, source);
}

STAND_IN(void, tracer_remove_source, struct tracer *tracer, struct source *source)
{
	tracer->attached--;
	tracer->sources.items[source->id] = NULL;
	free(source);
}

STAND_IN(void, tracer_gap, struct tracer *tracer, struct gap gap, const char *format, ...)
{
}

STAND_IN(struct sonde_error *, tracer_start, struct tracer *tracer, struct sink *sink)
{
	tracer->stream = (struct stream){ clock_now(), .cpu_count = 2, "host", "boot" };
	tracer->sink = sink;
	return sink_start(sink, &tracer->stream);
}

STAND_IN(struct sonde_error *, tracer_poll, struct tracer *tracer, int timeout_ms)
{
	return sink_lost(tracer->sink, &(struct loss){ LOST_BUFFER_FULL, 1, clock_now(), 1 })
		       ?: sink_tick(tracer->sink, clock_now());
}

STAND_IN(struct sonde_error *, tracer_stop, struct tracer *tracer, struct totals *totals)
{
	return tracer->sink ? sink_finish(TAKE(tracer->sink), totals) : NULL;
}

typeof(dump_threads) real_dump_threads asm("__real_dump_threads");

STAND_IN(struct sonde_error *, dump_threads, const struct dump_scope *scope, uint64_t time,
	 struct sonde_error *(*emit)(void *, const struct schema *, const struct record *),
	 void *context)
{
	return real_dump_threads(&(struct dump_scope){ .nobody = true }, time, emit, context);
}
