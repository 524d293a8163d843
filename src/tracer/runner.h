/* Takes the stacks of a thread that is on a CPU, where no iterator can see its registers. */
#pragma once

#include "event/value.h"
#include "tracer/sleepers.h"

/*
 * Has a timer interrupt the thread once, as a profiler does. Sets the kernel stack at field `first`
 * and the user stack after it, for sleeper_record_finish(). Returns false if the thread left its
 * CPU before that.
 */
bool runner_stacks_fill(struct tracer *tracer, const struct sleeper *thread,
			struct builder *builder, uint32_t first);
