/* What a command would write, kept in memory in several formats for the library's caller. */
#pragma once

#include "base/buffer.h"
#include "run/spec.h"

#define REPORTS_MAX 5

struct report {
	const char *name;
	struct buffer bytes;

	/* Unless its source fills `bytes` itself, a sink writes to a file in memory. */
	bool has_file;
	struct destination file;
	enum output_format format;
	struct output_options layout;
	struct sink *sink;
};

/* A stage that gives each event to every report. Zeroed, it has none. */
struct reports {
	struct sink stage;
	struct report items[REPORTS_MAX];
	size_t count;
	bool withholds_events; /* from the sink that it feeds */
};

/* Adds what `layout` writes in this format, and makes the reports the description's stage. */
struct sonde_error *reports_add(struct reports *reports, const char *name,
				enum output_format format, const struct output_options *layout,
				struct run_spec *spec);

/* Adds a report that the caller writes. */
struct buffer *reports_add_buffer(struct reports *reports, const char *name);

/* After the stage has finished. A NUL follows the bytes. */
struct sonde_error *reports_read(struct reports *reports, const char *name, struct buffer **bytes);

/* After the run has been freed. */
void reports_free(struct reports *reports);
