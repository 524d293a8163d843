/* The options of triggers: when `sonde record` takes a snapshot, and how often any trigger acts. */
#pragma once

#include "options.h"
#include "run/flight.h"

struct flight_settings {
	const char *trigger;
	struct flight_options options;
};

extern const struct option_row flight_rows[];

/* every:N, once-after:N or once-per:TIME, into a struct rate_policy. */
struct sonde_error *option_parse_rate_policy(const struct option_argument *argument);
