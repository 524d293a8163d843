/* A script's named maps in the kernel: makes them, and reads them out as rows. */
#pragma once

#include "compiler/check/script.h"
#include "event/sink.h"

/* A row's fields. Without a key, that field is absent. */
enum map_field {
	MAP_FIELD_KEY,
	MAP_FIELD_VALUE,
	MAP_FIELDS
};

struct live_map {
	const struct script_map *map;
	int fd;
	struct schema schema; /* of its rows; the name is the map's */
	struct field fields[MAP_FIELDS];
};

/* `live` must stay where it is. The caller closes its descriptor. */
struct sonde_error *live_map_open(struct live_map *live, const struct script_map *map);

/* Hands the rows to a sink, least value first. */
struct sonde_error *live_map_deliver(const struct live_map *live, uint32_t cpu_count,
				     struct sink *sink);
