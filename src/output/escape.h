/* Makes untrusted bytes safe to show. What comes out is always valid UTF-8. */
#pragma once

#include "base/buffer.h"

/* Control characters, those that reorder text, and bytes that are not UTF-8 become C escapes. */
void escape_bare(struct buffer *out, const void *bytes, size_t size);

/* The same between double quotes, where quotes and backslashes are escaped too. */
void escape_quoted(struct buffer *out, const void *bytes, size_t size);

/* A JSON string with its quotes. A byte that is not UTF-8 becomes the four characters \xNN. */
void escape_json(struct buffer *out, const void *bytes, size_t size);

static inline void escape_name(struct buffer *out, const char *name)
{
	escape_bare(out, name, strlen(name));
}

static inline void escape_json_name(struct buffer *out, const char *name)
{
	escape_json(out, name, strlen(name));
}
