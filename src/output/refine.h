/* Values whose type depends on what they hold. */
#pragma once

#include "event/value.h"

static inline bool value_needs_refining(const struct value *value)
{
	enum show show = value->shape->show;

	return show == SHOW_ID || show == SHOW_SOCKET_OPTION || show == SHOW_CONTROL_MESSAGE ||
	       show == SHOW_NETWORK_ORDER || show == SHOW_CHOICE || value->shape->decoder;
}

/* The same data under a shape that is nearer to what every output can show. */
struct value value_refine(struct value value, struct arena *arena);

/* JSON and Python have what is named under the number's key and this. */
#define NAME_SUFFIX "_name"

/* An integer whose shape keeps its number, without its names. */
struct value value_bare(struct value value);

static inline bool shape_keeps_number(const struct shape *shape)
{
	return shape->keeps_number || (shape->kind == SHAPE_ARRAY && shape->element->keeps_number);
}

/* Whether the value, or the one element of it, is such a number and has a name. Gives it. */
bool value_find_name(const struct value *value, struct value *named);
