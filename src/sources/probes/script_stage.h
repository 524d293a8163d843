/* The stage that carries out a script's actions on maps, files and commands, in their order. */
#pragma once

#include "sources/probes/script_maps.h"

struct script_maps {
	struct live_map *items;
	size_t count;
};

/* Takes over `output`, a script_output_new(). The maps must outlive the stage's last event. */
struct sink *script_stage_new(const struct script *script, const struct script_maps *maps,
			      struct sink *output);

/* Carries out all that still waits, and then prints every map unless the script says not to. */
struct sonde_error *script_stage_conclude(struct sink *stage);
