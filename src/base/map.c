/* Hash maps with open addressing and linear probing. */
#include "base/map.h"

#include "base/memory.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

uint64_t hash_bytes(const void *bytes, size_t size)
{
	uint64_t hash = size;

	for (size_t at = 0; at < size; at += 8) {
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + at, MIN(size - at, 8));
		hash = (hash ^ word) * GOLDEN_RATIO;
		hash ^= hash >> 32;
	}
	return hash;
}

static size_t home_of(const struct map *map, uint64_t key)
{
	return (key * GOLDEN_RATIO) >> (64 - __builtin_ctzll(map->capacity));
}

/* The entry that has this key, or the free one where it belongs. */
static inline struct map_entry *probe(const struct map *map, struct map_entry wanted)
{
	for (size_t at = home_of(map, wanted.key);; at = (at + 1) & (map->capacity - 1)) {
		struct map_entry *entry = &map->entries[at];

		if (!entry->value)
			return entry;
		if (entry->key == wanted.key && entry->size == wanted.size &&
		    (!wanted.size || !memcmp(entry->bytes, wanted.bytes, wanted.size)))
			return entry;
	}
}

static void put(struct map *map, struct map_entry added)
{
	if (map->count * 2 >= map->capacity) {
		struct map grown = { .count = map->count, .capacity = map->capacity * 2 ?: 16 };

		grown.entries = memory_alloc(grown.capacity * sizeof(*grown.entries));
		map_for_each(entry, map)
			*probe(&grown, *entry) = *entry;
		free(map->entries);
		*map = grown;
	}
	struct map_entry *entry = probe(map, added);

	map->count += !entry->value;
	*entry = added;
}

/* Later entries move back into the hole, so that no search stops short of them. */
static void *take(struct map *map, struct map_entry wanted)
{
	if (!map->count)
		return NULL;
	size_t mask = map->capacity - 1, hole = probe(map, wanted) - map->entries;
	void *value = map->entries[hole].value;

	if (!value)
		return NULL;
	for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
		if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole] = (struct map_entry){};
	map->count--;
	return value;
}

static struct map_entry bytes_entry(const void *bytes, size_t size, void *value)
{
	return (struct map_entry){ hash_bytes(bytes, size), bytes, size, value };
}

void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? probe(map, (struct map_entry){ .key = key })->value : NULL;
}

void map_put(struct map *map, uint64_t key, void *value)
{
	put(map, (struct map_entry){ .key = key, .value = value });
}

void *map_remove(struct map *map, uint64_t key)
{
	return take(map, (struct map_entry){ .key = key });
}

void *map_get_bytes(const struct map *map, const void *bytes, size_t size)
{
	return map->count ? probe(map, bytes_entry(bytes, size, NULL))->value : NULL;
}

void map_put_bytes(struct map *map, const void *bytes, size_t size, void *value)
{
	put(map, bytes_entry(bytes, size, value));
}

void *map_remove_bytes(struct map *map, const void *bytes, size_t size)
{
	return take(map, bytes_entry(bytes, size, NULL));
}

struct map_entry *map_next(const struct map *map, const struct map_entry *entry)
{
	for (size_t at = entry ? entry - map->entries + 1 : 0; at < map->capacity; at++) {
		if (map->entries[at].value)
			return &map->entries[at];
	}
	return NULL;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){};
}
