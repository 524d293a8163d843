/* Finds the recordings in and below folders, and loads their catalogs. */
#pragma once

#include "base/map.h"
#include "recording/cursor.h"
#include "recording/reader.h"

#define GAP_DAMAGED "damaged"

struct found_gap {
	struct gap gap;
	const struct trace *trace; /* whose clock its times are on; NULL if it has none */
};

/* A zeroed library is empty. */
struct library {
	struct arena arena;
	VECTOR(struct trace *) traces;
	VECTOR(struct cursor) cursors; /* one for each stream file, not yet opened */
	struct map schemas, frames;    /* by their lines: the archives of a recording share them */
	struct sonde_error *damage;    /* a line for each file */
	size_t damage_count;
	VECTOR(struct found_gap) gaps; /* damage is among them */
};

/* Fails if there is no recording to read. One that is only damaged adds to `damage`. */
struct sonde_error *library_add(struct library *library, const char *path,
				const struct reader_options *options);

/* Takes the error over. */
void library_add_damage(struct library *library, struct sonde_error *error);

void library_free(struct library *library);
