/* A flight recorder: keeps a run's newest events in memory, and writes them out at a trigger. */
#pragma once

#include "recording/recording.h"
#include "run/rate_policy.h"

/* The label of the probes whose events are triggers. */
#define FLIGHT_TRIGGER "trigger"

struct flight_options {
	uint64_t memory_size; /* for each CPU */
	uint64_t keep;	      /* nanoseconds before a trigger that are enough; 0 for all there is */
	struct rate_policy policy;
	uint32_t max_snapshots; /* then the run ends */
	bool at_exit;		/* a system call is a trigger when it returns, not when it starts */
	const struct warnings *warnings;
};

/* Makes the recording, which must outlive the sink. Snapshots go into folders below `path`. */
struct sonde_error *flight_open(const struct flight_options *options, const char *path,
				const struct channel_options *channel, struct recording **recording,
				struct sink **sink);

#define STAMP_SIZE sizeof("YYYYmmdd-HHMMSS")

/* The local time, as the names of sessions and snapshots have it. */
const char *stamp_format(char stamp[STAMP_SIZE]);
