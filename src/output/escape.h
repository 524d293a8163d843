/* Makes untrusted bytes safe to show. What comes out is always valid UTF-8. */
#pragma once

#include "base/buffer.h"

/*
 * For what a user wrote, such as a format or the name of a field. Control characters, those that
 * reorder text, and bytes that are not UTF-8 become C escapes.
 */
void escape_source(struct buffer *out, const void *bytes, size_t size);

/* For traced text. Backslashes are doubled too, so that different bytes never look the same. */
void escape_bare(struct buffer *out, const void *bytes, size_t size);

/* The same between double quotes, where quotes are escaped too. */
void escape_quoted(struct buffer *out, const void *bytes, size_t size);

/* Turns each `delimiter` in what was escaped since `start` into \xNN. */
void escape_delimiter(struct buffer *out, size_t start, char delimiter);

/*
 * A JSON string with its quotes. A byte that is not UTF-8 becomes the lone surrogate \udcNN, as in
 * Python's surrogateescape. No UTF-8 text holds one, so the bytes can always be recovered.
 */
void escape_json(struct buffer *out, const void *bytes, size_t size);

static inline void escape_name(struct buffer *out, const char *name)
{
	escape_source(out, name, strlen(name));
}

static inline void escape_json_name(struct buffer *out, const char *name)
{
	escape_json(out, name, strlen(name));
}
