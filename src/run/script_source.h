/*
 * A script as the source and the output of a run.
 *
 *	struct script_run script = { .text = text, .input = { .positional = words } };
 *
 *	script_run_describe(&script, &spec);
 */
#pragma once

#include "run/source.h"
#include "sources/probes/script.h"

struct script_run {
	struct run_source source;
	const char *text;
	struct script_input input;
	struct script_style style;
	bool only_attaches; /* and then ends, with no probe run */

	/* Sees the script once it is compiled, as for listing it in a dry run. May be NULL. */
	struct sonde_error *(*inspect)(struct script_run *run, const struct script *script);

	/* Its own. */
	struct finder *finder;
	struct script *script;
	struct script_source *attached;
};

/* Makes it the description's source and output. It must outlive the run. */
void script_run_describe(struct script_run *run, struct run_spec *spec);
