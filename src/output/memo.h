/* Remembers the text of recent flags and enums, which takes a search of a table to make. */
#pragma once

#include "event/schema.h"
#include "output/put.h"

#define MEMO_COUNT 128

struct memo {
	const struct shape *shape;
	uint64_t bits;
	uint32_t size;
	char text[76];
};

/* The one place among MEMO_COUNT where this value may be. */
static inline struct memo *memo_find(struct memo *memos, const struct shape *shape, uint64_t bits)
{
	uint64_t hash = (bits + (uintptr_t)shape * 31) * 0x9e3779b97f4a7c15ULL;

	return &memos[hash / (UINT64_MAX / MEMO_COUNT + 1)];
}

/* Appends the text, if it is that of this value. */
static inline bool memo_put(const struct memo *memo, struct buffer *out, const struct shape *shape,
			    uint64_t bits)
{
	if (unlikely(memo->shape != shape || memo->bits != bits))
		return false;
	put_snippet(out, (struct snippet){ memo->text, memo->size });
	return true;
}

/* Keeps what was written since `start`, if it fits. */
static inline void memo_keep(struct memo *memo, const struct buffer *out, size_t start,
			     const struct shape *shape, uint64_t bits)
{
	if (out->size - start > sizeof(memo->text))
		return;
	*memo = (struct memo){ .shape = shape, .bits = bits, .size = out->size - start };
	memcpy(memo->text, out->bytes + start, memo->size);
}
