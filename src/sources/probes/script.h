/* A script while it runs: the maps that its probes share, and what it says at the end. */
#pragma once

#include "compiler/check/script.h"
#include "sources/probes/probes.h"

/* Fails if the code of one of its probes cannot be generated. Appends it, unless `listing` is NULL.
 */
struct sonde_error *script_generate(const struct script *script, struct buffer *listing);

/*
 * Makes the maps, and attaches each probe as a source of its own. At the end the sink gets each
 * map's rows, least value first. The script must outlive the tracer and its sink.
 */
struct sonde_error *script_attach(const struct script *script, struct tracer *tracer,
				  const struct attach_options *options);
