/* What the users of jansson share. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/memory.h"

DEFINE_CLEANUP(json_t *, json_decref)
#define AUTO_JSON CLEANUP(json_decref_pointer)

/* Takes `value` over, which is NULL if memory ran out. */
static inline void json_put(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value))
		memory_exhausted();
}

/* The same for an array. Returns `value`. */
static inline json_t *json_push(json_t *array, json_t *value)
{
	if (json_array_append_new(array, value))
		memory_exhausted();
	return value;
}

/* Appends a value as a line, and releases it. */
static inline void json_add_line(struct buffer *out, json_t *value)
{
	AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);

	json_decref(value);
	buffer_add_string(out, memory_checked(text));
	buffer_add_char(out, '\n');
}
