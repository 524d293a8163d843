/* Shows the summary of system calls as perf trace does. */
#pragma once

#include "base/buffer.h"
#include "event/schema.h"

void call_summary_row(struct buffer *out, const struct schema *schema, const struct record *record);
