/* Many small allocations that are freed at once. */
#include "base/arena.h"

#include <string.h>

#include "base/memory.h"

#define BLOCK_SIZE ((size_t)16 * 1024)

/* ASan sees an overflow only at the end of a block, so under it nothing shares one. */
#ifdef __SANITIZE_ADDRESS__
#define SHARED_SIZE_MAX 0
#else
#define SHARED_SIZE_MAX (BLOCK_SIZE / 4)
#endif

struct arena_block {
	struct arena_block *next;
	_Alignas(max_align_t) char bytes[];
};

static char *block_add(struct arena *arena, size_t size)
{
	struct arena_block *block = memory_alloc(sizeof(*block) + size);

	block->next = arena->blocks;
	arena->blocks = block;
	return block->bytes;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size > PTRDIFF_MAX)
		memory_exhausted();
	if (size > SHARED_SIZE_MAX)
		return block_add(arena, size);
	size = ALIGN_UP(size ?: 1, _Alignof(max_align_t));
	if (size > (size_t)(arena->end - arena->next)) {
		arena->next = block_add(arena, BLOCK_SIZE);
		arena->end = arena->next + BLOCK_SIZE;
	}
	arena->next += size;
	return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_alloc(arena, size);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
	length = strnlen(text, length);
	return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text) + 1);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = memory_vprintf(format, arguments);
	va_end(arguments);
	return arena_strdup(arena, text);
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->next;
		free(block);
	}
	*arena = (struct arena){};
}
