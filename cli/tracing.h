/*
 * What the tracing commands share: their options, and the run from start to exit status.
 *
 *	AUTO_TRACING struct tracing tracing = {};
 *
 *	TRY(tracing_begin(&tracing, invocation, &settings->tracing));
 *	...compile probes, with tracing.program...
 *	TRY(tracing_prepare(&tracing, &tracer_options));
 *	...add sources to tracing.tracer...
 *	TRY(tracing_open_output(&tracing, &output_options));
 *	TRY(chain_build(&chain, &tracing.sink));
 *	return tracing_run(&tracing);
 *
 * Whatever the sources refer to must be declared before `tracing`, so that it is freed after.
 */
#pragma once

#include "command.h"
#include "output.h"
#include "recording/recording.h"
#include "spool.h"
#include "stages/origin.h"
#include "tracer/tracer.h"

enum call_graph {
	CALL_GRAPH_DWARF,
	CALL_GRAPH_FP
};

extern const char *const call_graphs[];

struct tracing_settings {
	struct output_settings output;
	const char *user;
	uint64_t buffer_size;
	uint32_t origin; /* enum origin_part */
};

extern const struct option_row tracing_rows[];

/* The option groups for a struct tracing_settings that is `member` of a command's settings. */
#define TRACING_GROUPS(type, member)                                                               \
	{ "Output", output_rows, offsetof(type, member.output) },                                  \
	{                                                                                          \
		"Running", tracing_rows, offsetof(type, member)                                    \
	}

struct tracing {
	struct invocation *invocation;
	const struct tracing_settings *settings;
	char *program; /* the path of the command to trace, or NULL */
	struct tracer *tracer;
	struct output output;
	struct spool spool;
	struct dump_scope dump;
	struct sink *sink;
};

/* Finds the command. If it cannot be run, the exit status becomes 126 or 127. */
struct sonde_error *tracing_begin(struct tracing *tracing, struct invocation *invocation,
				  const struct tracing_settings *settings);

/* Makes the tracer. Fills in the command, its user, the warnings and any --buffer-size itself. */
struct sonde_error *tracing_prepare(struct tracing *tracing, const struct tracer_options *options);

/* Comes after attaching, so that a run that cannot start leaves an old file as it is. */
struct sonde_error *tracing_open_output(struct tracing *tracing,
					const struct output_options *options);

/* Traces until the end or a signal, finishes the output, and sets the exit status. */
struct sonde_error *tracing_run(struct tracing *tracing);

void tracing_free(struct tracing *tracing);
#define AUTO_TRACING CLEANUP(tracing_free)
