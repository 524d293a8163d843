/* Arrays that grow. A zeroed vector is empty. */
#pragma once

#include "base/arena.h"
#include "base/memory.h"

#define VECTOR(type)                                                                               \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

/* Appends a value, which may be a compound literal, and yields its address. */
#define vector_push(vector, ...)                                                                   \
	({                                                                                         \
		__auto_type vector_ = (vector);                                                    \
		typeof(*vector_->items) item_ = __VA_ARGS__;                                       \
		if (vector_->count == vector_->capacity) {                                         \
			size_t grown_ = vector_->capacity * 2 ?: 8;                                \
			vector_->items = memory_resize(vector_->items, grown_, sizeof(item_));     \
			vector_->capacity = grown_;                                                \
		}                                                                                  \
		vector_->items[vector_->count] = item_;                                            \
		&vector_->items[vector_->count++];                                                 \
	})

/* `item` points to each element in turn. */
#define vector_for_each(item, vector)                                                              \
	for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count; \
	     item++)

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_sort(vector, compare)                                                               \
	((vector)->count                                                                           \
		 ? qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare)      \
		 : (void)0)

/* A copy of the elements that lives as long as an arena. */
#define vector_keep(vector, arena)                                                                 \
	((typeof((vector)->items))arena_copy(arena, (vector)->items,                               \
					     (vector)->count * sizeof(*(vector)->items)))

#define vector_free(vector) (free((vector)->items), *(vector) = (typeof(*(vector))){})

/* `items` is the first member, so freeing the pointer at a vector's address frees the vector. */
#define AUTO_VECTOR AUTO_FREE
