/*
 * The one place where a description becomes a tracer with sources, stages and an output.
 *
 *	struct call_source calls = { CALL_SOURCE, .list = "%file" };
 *	struct run_spec spec = { .scope.command = argv, .sources = { &calls.source } };
 *
 *	run_open(&spec, &run), run_start(), run_poll() until run_over(), run_stop(), run_free()
 *
 * A new kind of event is a struct run_source. What a front end does with events is the
 * description's `stage`, its `sink`, or a format in `layout.sink_new`.
 */
#pragma once

#include "run/source.h"

struct run;

/*
 * Finds the target, checks and attaches the sources, and then opens the output, so that a run that
 * cannot start leaves an old file as it is. The description is copied. Nothing is traced yet.
 */
struct sonde_error *run_open(const struct run_spec *spec, struct run **run);

/* Events count from here on, and the command starts. */
struct sonde_error *run_start(struct run *run);

/* Waits for events, at most `timeout_ms` and less if a signal comes, and delivers them. */
struct sonde_error *run_poll(struct run *run, int timeout_ms);

/* Whether the target has ended, the time is up, or the output wants no more. */
bool run_over(const struct run *run);

/* After a failure: the output is still finished, but gets no more events. */
void run_abandon(struct run *run);

/* Ends tracing and finishes the output. A command runs on. `totals` may be NULL. */
struct sonde_error *run_stop(struct run *run, struct totals *totals);

void run_free(struct run *run);
DEFINE_CLEANUP(struct run *, run_free)
#define AUTO_RUN CLEANUP(run_free_pointer)

/* For the command's pid and status, and for sources that come later. NULL in a dry run. */
struct tracer *run_tracer(const struct run *run);

/* The descriptor that the output is written to, or -1. */
int run_output_fd(const struct run *run);
