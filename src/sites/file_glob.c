/* Finds the programs and libraries that a path with wildcards stands for. */
#include "sites/file_glob.h"

#include <glob.h>
#include <sys/stat.h>

#include "base/map.h"
#include "symbols/elf_file.h"

/* Each file stays open while the script is compiled. */
#define FILES_MAX 256

static bool is_elf(const char *path)
{
	struct elf_file *file = NULL;
	AUTO_ERROR struct sonde_error *error = elf_file_open(NULL, path, &file);

	elf_file_close(file);
	return !error;
}

static struct sonde_error *elf_files_glob(struct arena *arena, const char *pattern,
					  path_vector *paths)
{
	CLEANUP(globfree) glob_t matches = {};
	CLEANUP(map_free) struct map seen = {};
	size_t count = glob(pattern, 0, NULL, &matches) ? 0 : matches.gl_pathc;

	for (size_t i = 0; i < count; i++) {
		const char *path = matches.gl_pathv[i];
		struct stat status;

		if (stat(path, &status) || !S_ISREG(status.st_mode))
			continue;

		/* A library and its links would otherwise count every hit several times. */
		uint64_t identity[] = { status.st_dev, status.st_ino };

		if (map_get_bytes(&seen, identity, sizeof(identity)) || !is_elf(path))
			continue;
		if (paths->count == FILES_MAX)
			return error_new(ERROR_PROBE, "'%s' matches more than %d files", pattern,
					 FILES_MAX);
		map_put_bytes(&seen, arena_copy(arena, identity, sizeof(identity)),
			      sizeof(identity), paths);
		vector_push(paths, arena_strdup(arena, path));
	}
	return paths->count
		       ? NULL
		       : error_new(ERROR_NOT_FOUND, "no program or library matches '%s'", pattern);
}

struct sonde_error *files_glob(struct finder *finder, struct arena *arena, const char *pattern,
			       path_vector *paths)
{
	return strchr(pattern, '/') ? elf_files_glob(arena, pattern, paths)
				    : target_files_glob(finder, arena, pattern, paths);
}
