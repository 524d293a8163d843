/* Does two jobs at once. The kernel takes milliseconds of the caller's CPU to set tracing up. */
#pragma once

#include "base/error.h"

struct job {
	struct sonde_error *(*run)(void *context);
	void *context;
};

/* Returns when both have ended. `aside` gets a thread, which takes none of the caller's signals. */
struct sonde_error *parallel_run(struct job aside, struct job here);
