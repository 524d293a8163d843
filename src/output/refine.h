/* Values whose type depends on what they hold. */
#pragma once

#include "event/value.h"

static inline bool value_needs_refining(const struct value *value)
{
	enum show show = value->shape->show;

	return show == SHOW_ID || show == SHOW_SOCKET_OPTION || show == SHOW_CONTROL_MESSAGE ||
	       show == SHOW_NETWORK_ORDER || value->shape->decoder;
}

/* The same data under a shape that is nearer to what every output can show. */
struct value value_refine(struct value value, struct arena *arena);
