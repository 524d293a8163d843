/* Shows a script's map as bpftrace does, in text or in JSON. */
#pragma once

#include "output/printer.h"

/* Each is also the "type" of the map's object in JSON. */
enum listing_kind {
	LISTING_MAP,
	LISTING_STATS, /* avg() and stats() */
	LISTING_HIST,
	LISTING_TSERIES, /* a value's data is an array of struct series_point */
};

struct series_point {
	uint64_t time; /* at which its interval starts, since the Epoch */
	__int128 value;
};

struct listing_row {
	struct value key, value;
};

struct map_listing {
	const char *name;
	enum listing_kind kind;
	bool is_keyless;
	const struct listing_row *rows;
	size_t row_count;
	uint64_t divisor;  /* of a histogram's counts; at least 1 */
	uint64_t interval; /* between the points of a series */
};

void script_map_text(struct printer *printer, struct buffer *out, const struct map_listing *map);
void script_map_json(struct printer *printer, struct buffer *out, const struct map_listing *map);

/* A line of JSON whose keys and values keep their types, as docs/c-api.md describes it. */
void script_map_exact(struct printer *printer, struct buffer *out, const struct map_listing *map);
