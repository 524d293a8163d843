/* Appends numbers and ready-made text to a buffer, without printf. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#define SNIPPET_STRIDE 32

/* Text with at least SNIPPET_STRIDE readable bytes, so a short one is copied without a call. */
struct snippet {
	const char *bytes;
	size_t size;
};

/* Keeps the contents of a buffer, and empties it. */
struct snippet snippet_take(struct arena *arena, struct buffer *text);

static inline void put_snippet(struct buffer *out, struct snippet snippet)
{
	char *at = buffer_reserve(out, snippet.size + SNIPPET_STRIDE);

	out->size += snippet.size;
	if (likely(snippet.size <= SNIPPET_STRIDE))
		memcpy(at, snippet.bytes, SNIPPET_STRIDE);
	else
		memcpy(at, snippet.bytes, snippet.size);
}

#define put_literal(out, text) buffer_add(out, "" text, sizeof(text) - 1)

/* How many characters were written since `start`. */
static inline size_t put_characters(const struct buffer *out, size_t start)
{
	size_t count = 0;

	for (size_t i = start; i < out->size; i++)
		count += (out->bytes[i] & 0xc0) != 0x80;
	return count;
}

void put_unsigned(struct buffer *out, uint64_t number);

static inline void put_integer(struct buffer *out, uint64_t bits, bool is_signed)
{
	if (is_signed && (int64_t)bits < 0) {
		buffer_add_char(out, '-');
		bits = -bits;
	}
	put_unsigned(out, bits);
}

void put_wide(struct buffer *out, __int128 number);
void put_wide_unsigned(struct buffer *out, unsigned __int128 number);

/* Exactly `width` digits. */
void put_digits(struct buffer *out, uint64_t number, unsigned width);

/* `number` / 10^`decimals`, as %*.*f prints it. */
void put_fixed(struct buffer *out, int64_t number, unsigned width, unsigned decimals);

/* In base 8 or 16, with no prefix. */
void put_radix(struct buffer *out, uint64_t number, unsigned bits_per_digit, bool upper);

static inline void put_hex(struct buffer *out, uint64_t number)
{
	put_literal(out, "0x");
	put_radix(out, number, 4, false);
}

/* With a unit and up to three decimals: 250ns, 1.5ms, 2s. */
void put_duration(struct buffer *out, uint64_t nanoseconds);

/* Inserts `count` times `byte` at `offset`. */
void put_insert(struct buffer *out, size_t offset, char byte, size_t count);

/* Pads what was written since `start` to `width` characters, and adds a space. */
void put_column_end(struct buffer *out, size_t start, size_t width);
