/* An aggregate's table in user space: its rows by their keys, and their way to a sink. */
#pragma once

#include "compiler/check/probe.h"
#include "event/sink.h"

struct row {
	const struct probe_event *event; /* has the schema and the columns */
	const struct record *key;
	const void *id; /* bytes that are equal for equal keys */
	size_t id_size;
	__int128 rank; /* the first column's value; larger comes first */
	struct total totals[];
};

/* A zeroed table is empty. */
struct rows {
	uint64_t top; /* how many are delivered, or 0 for all */
	bool is_periodic;
	struct arena arena;
	struct map by_id;
	struct builder builder;
	struct map schemas;   /* of delivered rows */
	struct arena lasting; /* holds those, since sinks remember them */
};

void rows_free(struct rows *rows);

static inline struct row *rows_find(const struct rows *rows, const void *id, size_t size)
{
	return map_get_bytes(&rows->by_id, id, size);
}

/* Copies the key and the id, which may be the key itself. */
struct row *rows_add(struct rows *rows, const struct probe_event *event, const struct record *key,
		     const void *id, size_t size);

/* Takes in one hit, as a column_operand() for each column. */
void row_take(struct row *row, const __u64 *operands);

/*
 * Sends the rows, largest first, and empties the table. A row goes out once for each column, as
 * the same record: the schema has that column as its ROLE_AGGREGATE, and the others hidden.
 */
struct sonde_error *rows_deliver(struct rows *rows, struct sink *sink, uint64_t time);
