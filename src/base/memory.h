/*
 * Allocation that never returns NULL.
 *
 * When memory runs out, control returns to the innermost memory_guard() of the thread. Every
 * front end runs under one, so no other code checks an allocation. Temporaries of the frames
 * that were left are leaked, and the objects that they were changing are fit only to be freed.
 */
#pragma once

#include <stdarg.h>

#include "base/macros.h"

struct sonde_error;

/* Returns what `body` returns, or an ERROR_MEMORY if an allocation inside it failed. */
struct sonde_error *memory_guard(struct sonde_error *(*body)(void *context), void *context);

/* Leaves for the guard. For allocations that a library failed to make. */
void memory_exhausted(void) __attribute__((noreturn));

/* Returns what a library has allocated, or leaves for the guard if that is NULL. */
void *memory_checked(void *memory) __attribute__((returns_nonnull));

/* All are released with free(). memory_alloc() gives zeroed bytes. */
void *memory_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *memory_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *memory_strdup(const char *text) __attribute__((returns_nonnull));
char *memory_printf(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));
char *memory_vprintf(const char *format, va_list arguments) __attribute__((returns_nonnull));

#define memory_new(type) ((type *)memory_alloc(sizeof(type)))
