/* Allocation that never returns NULL. */
#include "base/memory.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* Part of the thread's call stack rather than state: it is restored whenever a guard returns. */
static __thread jmp_buf *innermost_guard;

struct sonde_error *memory_guard(struct sonde_error *(*body)(void *context), void *context)
{
	jmp_buf *outer = innermost_guard;
	struct sonde_error *error;
	jmp_buf guard;

	innermost_guard = &guard;
	if (setjmp(guard))
		error = error_out_of_memory();
	else
		error = body(context);
	innermost_guard = outer;
	return error;
}

void memory_exhausted(void)
{
	if (!innermost_guard)
		abort();
	longjmp(*innermost_guard, 1);
}

void *memory_checked(void *memory)
{
	if (!memory)
		memory_exhausted();
	return memory;
}

void *memory_alloc(size_t size)
{
	return memory_checked(calloc(1, size ?: 1));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
	return memory_checked(reallocarray(memory, count ?: 1, size));
}

char *memory_strdup(const char *text)
{
	return memory_checked(strdup(text));
}

char *memory_vprintf(const char *format, va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		memory_exhausted();
	return text;
}

char *memory_printf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = memory_vprintf(format, arguments);
	va_end(arguments);
	return text;
}
