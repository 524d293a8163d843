/* A byte buffer that grows. A zeroed buffer is empty. */
#pragma once

#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"

struct buffer {
	char *bytes;
	size_t size, capacity;
};

void buffer_grow(struct buffer *buffer, size_t more);

/* Room for `more` bytes at the end. The caller adds to `size` what it writes there. */
static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
	if (unlikely(buffer->capacity - buffer->size <= more))
		buffer_grow(buffer, more);
	return buffer->bytes + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(buffer_reserve(buffer, size), bytes, size);
	buffer->size += size;
}

static inline void buffer_add_string(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char byte)
{
	*buffer_reserve(buffer, 1) = byte;
	buffer->size++;
}

static inline void buffer_fill(struct buffer *buffer, char byte, size_t count)
{
	memset(buffer_reserve(buffer, count), byte, count);
	buffer->size += count;
}

/* The contents with a NUL after them, valid until the buffer next changes. */
static inline char *buffer_string(struct buffer *buffer)
{
	*buffer_reserve(buffer, 1) = '\0';
	return buffer->bytes;
}

/* Not for the per-event path. */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2);

void buffer_free(struct buffer *buffer);
#define AUTO_BUFFER CLEANUP(buffer_free)
