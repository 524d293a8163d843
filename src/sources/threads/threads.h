/* One look at every thread in the scope, as a source. event/thread.h describes its events. */
#pragma once

#include "tracer/tracer.h"

struct threads_options {
	bool at_once;	      /* the run ends as it starts; the look is always taken at its end */
	uint32_t string_size; /* bytes of a call's buffer; 0 for the default */
};

struct sonde_error *threads_add(struct tracer *tracer, const struct threads_options *options);
