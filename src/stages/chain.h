/* Puts the stages before a sink in their one right order, for the command and the library alike. */
#pragma once

#include "output/output.h"
#include "stages/aggregate.h"
#include "stages/calls.h"

enum chain_calls {
	CHAIN_NO_CALLS,	   /* there are none, or they need nothing */
	CHAIN_CALLS_APART, /* entries and exits, for a recording */
	CHAIN_CALLS_JOINED,
	CHAIN_CALLS_BLOCKED_TOO,
	CHAIN_CALLS_STARTS_TOO, /* every call comes as blocked when it begins */
};

/* In the order that events pass. A zeroed member adds no stage. */
struct chain {
	enum chain_calls calls;
	struct call_selection call_selection; /* of joined calls */
	const char *filter;
	struct selection selection;
	bool summary, with_calls, errno_summary;
	bool tally;
	struct aggregation aggregation;
	const struct warnings *warnings;
};

/* Replaces `*sink` with the first stage. It is the caller's to free after a failure too. */
struct sonde_error *chain_build(const struct chain *chain, struct sink **sink);
