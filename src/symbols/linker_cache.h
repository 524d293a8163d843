/* The dynamic linker's list of the system's libraries, /etc/ld.so.cache. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

struct cached_library {
	const char *name, *path;
};

/* In the linker's order: higher versions first, and builds for particular processors first. */
struct linker_cache {
	struct buffer bytes;
	VECTOR(struct cached_library) list;
};

/* A cache that is absent or corrupt is empty, as it is to the linker. */
void linker_cache_read(const char *root, struct linker_cache *cache);
void linker_cache_free(struct linker_cache *cache);
