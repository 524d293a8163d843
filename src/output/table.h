/* Shows the rows of an aggregate as an aligned table, or as histograms. */
#pragma once

#include "base/vector.h"
#include "output/call_summary.h"
#include "output/printer.h"

/* Holds the rows' text until the widths are known. A zeroed table is empty. */
struct table {
	const struct view *view; /* of the first row */
	bool has_several_events;
	char clock[sizeof("HH:MM:SS")];
	struct buffer text;
	VECTOR(size_t) ends; /* of each row's event name, its cells, and the lines under it */
	bool addresses;	     /* of frames */
	struct call_total call_total;
};

/*
 * Takes the event being shown, and writes the table to `out` if that was its last row. `clock` is
 * the time of day that its title starts with, or "".
 */
void table_row(struct table *table, struct printer *printer, struct buffer *out,
	       const struct view *view, const char *clock);
void table_flush(struct table *table, struct buffer *out);
void table_free(struct table *table);

/* A line with a bar for each bucket, from the first that has a count to the last. */
void histogram_show(struct buffer *out, struct value value);
