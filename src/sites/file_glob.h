/* Finds the programs and libraries that a path with wildcards stands for. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

typedef VECTOR(const char *) path_vector;

/* A file with several names comes once. The paths live in the arena, and it fails if none match. */
struct sonde_error *elf_files_glob(struct arena *arena, const char *pattern, path_vector *paths);

/* The same among the programs and libraries of the target, whose names alone must match. */
struct finder;
struct sonde_error *target_files_glob(struct finder *finder, struct arena *arena,
				      const char *pattern, path_vector *names);
