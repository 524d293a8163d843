/* Finds the programs and libraries that a path with wildcards stands for. */
#pragma once

#include <string.h>

#include "sites/site.h"

typedef VECTOR(const char *) path_vector;

static inline bool target_has_file_glob(const struct target *target)
{
	return target->kind != TARGET_TRACEPOINT && target->library && strchr(target->library, '*');
}

/*
 * A pattern with no folder is matched with the names of the target's programs and libraries. A file
 * with several names comes once. The paths live in the arena, and it fails if none match.
 */
struct sonde_error *files_glob(struct finder *finder, struct arena *arena, const char *pattern,
			       path_vector *paths);

/* Its work for a pattern with no folder, in user_processes.c. */
struct sonde_error *target_files_glob(struct finder *finder, struct arena *arena,
				      const char *pattern, path_vector *names);
