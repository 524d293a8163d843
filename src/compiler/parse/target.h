/* The first word of a probe: where it goes. */
#pragma once

#include "base/arena.h"
#include "sites/target.h"

/* Parses the start of `text`, which must outlive the target. `span` ends where the rest begins. */
struct sonde_error *target_parse(struct arena *arena, const char *text, struct target *target);
