/* Notices that a probed program or library changes on disk while it is traced. */
#pragma once

#include "sites/site.h"
#include "tracer/tracer.h"

/* Watches the file of a user point. `probe` is removed from the tracer if it is overwritten. */
struct sonde_error *file_watch_add(struct tracer *tracer, const struct point *point,
				   struct source *probe);

/* The same for a file that the user has not named. A new file under its name is no gap. */
struct sonde_error *file_watch_add_aside(struct tracer *tracer, const struct point *point,
					 struct source *probe);
