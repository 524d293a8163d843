/* The sinks for one look at threads. They take the events of event/thread.h, and skip others. */
#pragma once

#include "output/output.h"

/* Deadlocks in plain words, and then the threads, grouped by their stacks. */
struct sink *threads_text_sink_new(struct destination destination,
				   const struct text_options *options);

/* An object for each thread, and a summary with the deadlocks. */
struct sink *threads_json_sink_new(struct destination destination);
