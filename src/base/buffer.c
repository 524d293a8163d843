/* A byte buffer that grows. */
#include "base/buffer.h"

#include "base/memory.h"

void buffer_grow(struct buffer *buffer, size_t more)
{
	if (more > PTRDIFF_MAX / 2)
		memory_exhausted();
	size_t capacity = MAX(buffer->capacity * 2, buffer->size + more + 64);

	buffer->bytes = memory_resize(buffer->bytes, capacity, 1);
	buffer->capacity = capacity;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = memory_vprintf(format, arguments);
	va_end(arguments);
	buffer_add_string(buffer, text);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){};
}
