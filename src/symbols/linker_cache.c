/* Reads /etc/ld.so.cache. */
#include "symbols/linker_cache.h"

#include "base/file.h"
#include "symbols/elf_file.h"

#define CACHE_PATH "/etc/ld.so.cache"
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define CACHE_SIZE_MAX (16 << 20)

struct cache_header {
	char magic[sizeof(CACHE_MAGIC) - 1];
	uint32_t count, unused[6];
};

struct cache_entry {
	uint32_t flags, name, path, unused; /* strings are offsets from the header */
	uint64_t capabilities;
};

void linker_cache_read(const char *root, struct linker_cache *cache)
{
	AUTO_CLOSE int fd = -1;
	AUTO_ERROR struct sonde_error *error =
		file_open_in_root(root, CACHE_PATH, &fd)
			?: fd_read_all(fd, CACHE_PATH, CACHE_SIZE_MAX, &cache->bytes);
	struct cache_header header;
	struct cache_entry entry;

	/* Before glibc 2.32, a table in an older format comes first. */
	const char *start = memmem(buffer_string(&cache->bytes), cache->bytes.size, CACHE_MAGIC,
				   sizeof(header.magic));
	size_t size = start ? cache->bytes.bytes + cache->bytes.size - start : 0;

	if (error || size < sizeof(header))
		return;
	memcpy(&header, start, sizeof(header));
	for (size_t i = 0; i < MIN(header.count, (size - sizeof(header)) / sizeof(entry)); i++) {
		memcpy(&entry, start + sizeof(header) + i * sizeof(entry), sizeof(entry));
		if (entry.name < size && entry.path < size)
			vector_push(&cache->list, (struct cached_library){ start + entry.name,
									   start + entry.path });
	}
}

void linker_cache_free(struct linker_cache *cache)
{
	buffer_free(&cache->bytes);
	vector_free(&cache->list);
}
