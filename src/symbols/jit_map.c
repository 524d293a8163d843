/* Reads perf's map files: lines of "START SIZE NAME", to which the process keeps adding. */
#include "symbols/jit_map.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"

#define JIT_MAP_LIMIT ((size_t)256 << 20)
#define LINE_SIZE_MAX 65536
#define OVERLAPS_MAX 16

struct jit_symbol {
	uint64_t address, size;
	const char *name;
	size_t line;
};

static int symbol_compare(const void *left, const void *right)
{
	const struct jit_symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return a->line < b->line ? -1 : 1;
}

/* Anybody can write in /tmp, so the file counts only if it is root's or the process's owner's. */
static int map_open(struct jit_map *map, int pid)
{
	AUTO_FREE char *process = memory_printf("/proc/%d", pid);
	AUTO_FREE char *root = memory_printf("%s/root", process);
	bool is_alive = !access(root, F_OK);
	struct stat owner, file;
	AUTO_CLOSE int fd = -1;

	if (!map->path)
		map->path = memory_printf("/tmp/perf-%d.map", process_inner_id(pid) ?: pid);

	AUTO_FREE char *whole = memory_printf("%s%s", is_alive ? root : "", map->path);

	/* Its own number means another process outside its namespace. */
	if (!is_alive && strtol(strchr(map->path, '-') + 1, NULL, 10) != pid)
		return -1;
	if (lstat(whole, &file) || !S_ISREG(file.st_mode) ||
	    file.st_size <= (off_t)map->size_read || (size_t)file.st_size > JIT_MAP_LIMIT ||
	    (file.st_uid && !stat(process, &owner) && owner.st_uid != file.st_uid))
		return -1;

	ino_t inode = file.st_ino;

	error_free(file_open_regular(AT_FDCWD, whole, &fd));
	return fd >= 0 && !fstat(fd, &file) && file.st_ino == inode ? fd_take(&fd) : -1;
}

static void map_read(struct jit_map *map, int pid)
{
	AUTO_CLOSE int fd = map_open(map, pid);
	AUTO_BUFFER struct buffer text = {};

	if (fd < 0 || lseek(fd, (off_t)map->size_read, SEEK_SET) < 0)
		return;
	error_free(fd_read_all(fd, map->path, JIT_MAP_LIMIT, &text));

	char *line = buffer_string(&text), *limit = line + text.size;

	for (char *end; (end = memchr(line, '\n', limit - line)); line = end + 1) {
		struct jit_symbol symbol = { .line = map->symbols.count };

		map->size_read += end + 1 - line;
		*end = '\0';
		symbol.address = strtoull(line, &line, 16);
		symbol.size = strtoull(line, &line, 16);
		line += strspn(line, " \t");
		if (symbol.size && *line) {
			symbol.name = code_name_limit(
				&map->arena,
				arena_strndup(&map->arena, line,
					      MIN(strcspn(line, "\r"), CODE_NAME_MAX + 1UL)));
			vector_push(&map->symbols, symbol);
		}
	}
	/* A last line without its newline is still being written. A huge one is read only once. */
	if (limit - line > LINE_SIZE_MAX)
		map->size_read += limit - line;
	vector_sort(&map->symbols, symbol_compare);
}

struct code_name jit_map_name(struct jit_map *map, int pid, uint64_t time, uint64_t address)
{
	const struct jit_symbol *best = NULL;
	size_t low = 0;

	if (time >= map->read_at) {
		map->read_at = clock_of_events();
		map_read(map, pid);
	}
	for (size_t high = map->symbols.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (map->symbols.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	/* Memory is used again for new code, so the later line wins. */
	for (size_t i = 1; i <= MIN(low, OVERLAPS_MAX); i++) {
		const struct jit_symbol *symbol = &map->symbols.items[low - i];

		if (address - symbol->address < symbol->size &&
		    (!best || symbol->line > best->line))
			best = symbol;
	}
	return best ? (struct code_name){ best->name, address - best->address }
		    : (struct code_name){};
}

void jit_map_free(struct jit_map *map)
{
	vector_free(&map->symbols);
	arena_free(&map->arena);
	free(map->path);
}
