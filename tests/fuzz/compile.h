/* Takes a probe from the parser to a listing of its code. */
#pragma once

#include "fuzz.h"
#include "sources/probes/probes.h"

/* A finder takes a while to open its files, but holds all that it ever made. */
#define RUNS_FOR_EACH_FINDER 200

static inline void compile(const char *text, const struct probe_options *options)
{
	static struct finder *finder;
	static unsigned runs;
	CLEANUP(probe_free_pointer) struct probe *probe = NULL;
	AUTO_BUFFER struct buffer listing = {};

	if (runs++ % RUNS_FOR_EACH_FINDER == 0) {
		finder_free(finder);
		finder = finder_new(&(struct finder_options){});
	}
	error_consume(probe_compile(finder, text, options, NULL, &probe)
			      ?: probe_generate(probe, &listing));
}
