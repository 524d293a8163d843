/* Does what a script's cat() and system() ask for. `output` is a script_output_new(). */
#pragma once

#include "event/sink.h"

/* A file that cannot be read, or a shell that cannot be run, is only complained of. */
struct sonde_error *script_cat(struct sink *output, const struct schema *schema,
			       const struct record *record, size_t limit);
struct sonde_error *script_system(struct sink *output, const struct schema *schema,
				  const struct record *record);
