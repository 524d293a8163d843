/* Marks events with where they come from, for output that is gathered from many machines. */
#pragma once

#include "event/sink.h"

enum origin_part {
	ORIGIN_HOST = 1 << 0,
	ORIGIN_BOOT = 1 << 1,
	ORIGIN_CONTAINER = 1 << 2, /* for events that have EXTRA_CGROUP */
};

/* Adds to a set of enum origin_part from a list such as "host,container". */
struct sonde_error *origin_parts_parse(const char *list, uint32_t *parts);

static inline uint32_t origin_extras(uint32_t parts)
{
	return parts & ORIGIN_CONTAINER ? EXTRA_CGROUP : 0;
}

/* Adds the parts as contexts. It takes `next` over, and with no parts returns it. */
struct sink *origin_stage_new(uint32_t parts, const struct warnings *warnings, struct sink *next);
