/* A script while it runs: the maps that its probes share, and what it says at the end. */
#pragma once

#include "compiler/check/script.h"
#include "output/script_output.h"
#include "sources/probes/probes.h"

/*
 * Fails if the code of one of its probes cannot be generated. Appends it, unless `listing` is NULL.
 */
struct sonde_error *script_generate(const struct script *script, struct buffer *listing);

struct script_source;

/*
 * Makes the maps, and attaches each probe as a source of its own. With `only_attaches` the run ends
 * as it starts. The script must outlive the tracer and its sink; the source is the tracer's.
 */
struct sonde_error *script_attach(const struct script *script, struct tracer *tracer,
				  bool only_attaches, struct script_source **source);

/*
 * The sink that the tracer must be started with. It carries out the script's actions, and prints.
 */
struct sink *script_sink_new(struct script_source *source, struct destination destination,
			     struct script_style style);
