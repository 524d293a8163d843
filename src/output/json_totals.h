/* What a stream lacks, as JSON. */
#pragma once

#include "base/buffer.h"
#include "event/loss.h"

/* Adds members with no braces around them: "lost", and then those that have something to say. */
void json_totals(struct buffer *out, const struct totals *totals, int64_t epoch_offset);

/* Adds ,"key":"2026-12-25T11:17:01.500000000Z" for nanoseconds since the Epoch. */
void json_time_member(struct buffer *out, const char *key, uint64_t real);
