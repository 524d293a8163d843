/* Hash maps to pointers, from integers or from bytes. A zeroed map is empty. */
#pragma once

#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"

struct map_entry {
	uint64_t key; /* the integer, or the hash of the bytes */
	const void *bytes;
	size_t size;
	void *value; /* never NULL in an entry that is in use */
};

struct map {
	struct map_entry *entries;
	size_t count, capacity;
};

/* One map has one kind of key. Getting gives NULL for a missing key; putting replaces. */
void *map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, void *value);
void *map_remove(struct map *map, uint64_t key);

/* The map does not copy a key's bytes: they must live as long as the entry. */
void *map_get_bytes(const struct map *map, const void *bytes, size_t size);
void map_put_bytes(struct map *map, const void *bytes, size_t size, void *value);
void *map_remove_bytes(struct map *map, const void *bytes, size_t size);

static inline void *map_get_string(const struct map *map, const char *key)
{
	return map_get_bytes(map, key, strlen(key));
}

static inline void map_put_string(struct map *map, const char *key, void *value)
{
	map_put_bytes(map, key, strlen(key), value);
}

/* The first entry in use after `entry`, or from the start if that is NULL. */
struct map_entry *map_next(const struct map *map, const struct map_entry *entry);

/* In no particular order. The map must not change meanwhile. */
#define map_for_each(entry, map)                                                                   \
	for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))

void map_free(struct map *map);
#define AUTO_MAP CLEANUP(map_free)

uint64_t hash_bytes(const void *bytes, size_t size);
