/* Runs a predicate over events in user space, as the kernel would have: for replayed recordings. */
#pragma once

#include "event/sink.h"

/*
 * A stage that passes the events for which `predicate` holds. Its names are an event's fields, and
 * `retval` and `$latency` a call's result and duration. Events that lack one are left out; if all
 * did, finishing fails with the reason. The stage takes `next` over, unless the text is refused.
 */
struct sonde_error *filter_stage_new(const char *predicate, const struct warnings *warnings,
				     struct sink *next, struct sink **stage);

/* Fails just as making the stage would. */
struct sonde_error *filter_check(const char *predicate);
