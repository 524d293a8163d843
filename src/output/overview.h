/* The sink that says what a stream holds, in place of its events. */
#pragma once

#include "output/output.h"

/* `hosts` names the machine of each recording that is merged, and must outlive the sink. */
struct overview_options {
	bool is_json;
	const char *const *hosts;
	size_t host_count;
};

struct sink *overview_sink_new(struct destination destination,
			       const struct overview_options *options);
