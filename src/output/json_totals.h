/* What a stream lacks, as JSON. */
#pragma once

#include "base/buffer.h"
#include "event/loss.h"

/* Adds members with no braces around them: "lost", and then those that have something to say. */
void json_totals(struct buffer *out, const struct totals *totals, int64_t epoch_offset);
