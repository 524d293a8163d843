/* A script's named maps in the kernel: makes them, reads them out as rows, and resets them. */
#pragma once

#include "compiler/check/script.h"
#include "event/script_action.h"
#include "output/script_map.h"
#include "tracer/tracer.h"

/* A key and its value, or all CPUs' cells, as the kernel holds them. */
struct element {
	void *key, *bytes;
};

/* What a map held at one time. A zeroed snapshot is empty. */
struct snapshot {
	struct arena arena;
	VECTOR(struct element) elements;
};

void snapshot_free(struct snapshot *snapshot);

struct live_map {
	const struct script_map *map;
	uint32_t copies;	 /* of a value: one for each CPU, or 1 */
	int fds[2];		 /* the second only if the map alternates */
	int spills[2];		 /* likewise, if it spills */
	volatile uint64_t *side; /* which of them the programs use */
	struct tracer *tracer;
};

/* `side` is the map's word in the struct script_control. Close the map even if this fails. */
struct sonde_error *live_map_open(struct live_map *live, const struct script_map *map,
				  struct tracer *tracer, volatile uint64_t *side);
void live_map_close(struct live_map *live);

/* Reads the map, and resets it in the same step. */
struct sonde_error *live_map_read(struct live_map *live, enum map_reset reset,
				  struct snapshot *snapshot);

/* script_rows.c: gives an empty snapshot the zero of a map that is one value, and has no key. */
void snapshot_add_default(struct snapshot *snapshot, const struct live_map *live);

/* The `top` rows, or with 0 all, least value first. They live in the snapshot. */
struct map_listing live_map_list(const struct live_map *live, struct snapshot *snapshot,
				 uint64_t top, uint64_t divisor);

/* script_series.c: the number of the newest interval in a tseries(). */
uint64_t series_latest(const struct live_map *live, const struct snapshot *snapshot);

typedef VECTOR(const struct cell *) slot_vector;

/* Sorts the slots of one key, and gives the points of those intervals that are recent enough. */
struct value series_points(const struct script_map *map, struct arena *arena, slot_vector *slots,
			   uint64_t latest);
