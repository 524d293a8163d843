/*
 * Makes untrusted bytes safe to show. What comes out is always valid UTF-8. The functions that
 * return a bool tell whether they met a stray byte: one that is no part of a UTF-8 character.
 */
#pragma once

#include "base/buffer.h"

/* Control characters, those that reorder text, and bytes that are not UTF-8 become C escapes. */
bool escape_bare(struct buffer *out, const void *bytes, size_t size);

/* The same between double quotes, where quotes and backslashes are escaped too. */
void escape_quoted(struct buffer *out, const void *bytes, size_t size);

/* A JSON string with its quotes. A byte that is not UTF-8 becomes the four characters \xNN. */
bool escape_json(struct buffer *out, const void *bytes, size_t size);

/* A JSON string that is percent-encoded as in a URL, and so gives any bytes back. */
bool escape_percent(struct buffer *out, const void *bytes, size_t size);

static inline void escape_name(struct buffer *out, const char *name)
{
	escape_bare(out, name, strlen(name));
}

static inline void escape_json_name(struct buffer *out, const char *name)
{
	escape_json(out, name, strlen(name));
}
