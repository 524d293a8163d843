/* Small macros that every part uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ALIGN_UP(value, to) (((value) + (to)-1) / (to) * (to))
#define BIT(n) (1ULL << (n))

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define MUST_CHECK __attribute__((warn_unused_result))

#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* The low `bits` bits (1 to 64) of a value, widened again by their sign or with zeros. */
static inline uint64_t bits_extend(uint64_t value, unsigned bits, bool is_signed)
{
	value <<= 64 - bits;
	return is_signed ? (uint64_t)((int64_t)value >> (64 - bits)) : value >> (64 - bits);
}
