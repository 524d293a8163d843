/* Adds up system calls for each thread, be they counted by the kernel or seen one by one. */
#pragma once

#include "base/map.h"
#include "event/sink.h"

struct call_times {
	uint64_t calls, total, min, max;
	long double squares;
};

struct call_sample {
	uint64_t thread; /* any number that tells threads apart */
	uint32_t pid, tid;
	uint64_t time; /* the thread is shown under its latest name */
	const char *comm, *name;
	int error; /* or 0 */
	struct call_times times;
	/* It stands for a call that had not returned by the end, and has no `times`. */
	bool is_unfinished;
	uint64_t unfinished; /* how long that had lasted */

	/* The call, if it was seen as an event. Its host and boot go into the thread's rows. */
	const struct schema *schema;
	const struct record *record;
};

/* A zeroed summary is empty. */
struct call_summary {
	struct arena arena;
	struct map threads;
	bool has_origins;
};

void call_summary_add(struct call_summary *summary, const struct call_sample *sample);

/* As EVENT_CALL_SUMMARY rows: the busiest thread last, and its costliest call first. */
struct sonde_error *call_summary_deliver(struct call_summary *summary, bool errnos, uint64_t time,
					 struct sink *sink);
void call_summary_free(struct call_summary *summary);
