/* Takes a probe from the parser to a listing of its code. */
#pragma once

#include "fuzz.h"
#include "sources/probes/probes.h"

/* A finder takes a while to open its files, but holds all that it ever made. */
#define RUNS_FOR_EACH_FINDER 200

static inline struct finder *shared_finder(void)
{
	static struct finder *finder;
	static unsigned runs;

	if (runs++ % RUNS_FOR_EACH_FINDER == 0) {
		finder_free(finder);
		finder = finder_new(&(struct finder_options){});
	}
	return finder;
}

static inline void compile(const char *text, const struct probe_options *options)
{
	CLEANUP(probe_free_pointer) struct probe *probe = NULL;
	AUTO_BUFFER struct buffer listing = {};

	error_consume(probe_compile(shared_finder(), text, options, NULL, &probe)
			      ?: probe_generate(probe, &listing));
}
