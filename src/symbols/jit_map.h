/* The names that a just-in-time compiler gives its code in /tmp/perf-PID.map. */
#pragma once

#include "symbols/mapped_file.h"

/* A zeroed map is empty. */
struct jit_map {
	VECTOR(struct jit_symbol) symbols; /* by address */
	struct arena arena;
	char *path; /* as the process sees it */
	uint64_t size_read, read_at;
};

/* `time` is that of the event. The file is read again if it may have grown since. */
struct code_name jit_map_name(struct jit_map *map, int pid, uint64_t time, uint64_t address);
void jit_map_free(struct jit_map *map);
