/* Shows the summary of system calls as perf trace does. */
#pragma once

#include "base/buffer.h"
#include "event/schema.h"

/* What the rows so far add up to. It is shown after the last. */
struct call_total {
	uint64_t threads, calls, errors, time;
};

void call_summary_row(struct call_total *total, struct buffer *out, const struct schema *schema,
		      const struct record *record);
