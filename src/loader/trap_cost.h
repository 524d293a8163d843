/* What a user probe's trap costs here. It differs tenfold between machines, so it is measured. */
#pragma once

#include "base/macros.h"
#include "bpf/placement.h"

struct loader;

/* In nanoseconds, without the probe's program. The first call takes a few milliseconds. */
uint64_t trap_cost(struct loader *loader, enum trap trap);
