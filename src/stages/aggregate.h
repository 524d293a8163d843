/* The stage that computes a probe's aggregates over events that were recorded. */
#pragma once

#include "event/sink.h"

struct aggregation {
	const char *text;	/* "count(), p99($latency) by $comm" */
	uint64_t interval, top; /* 0 for one table, and for all its rows */
};

/* Fails just as making the stage would. Tells whether each row is a single number. */
struct sonde_error *aggregation_check(const char *text, bool *gives_one_number);

/*
 * Events that lack one of the text's names are left out; if all did, finishing fails with the
 * reason. The stage takes `next` over, unless the text is refused.
 */
struct sonde_error *aggregate_stage_new(const struct aggregation *aggregation,
					const struct warnings *warnings, struct sink *next,
					struct sink **stage);
