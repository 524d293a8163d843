/* One-line probes as the source of a run. */
#pragma once

#include "run/source.h"
#include "sources/probes/probes.h"

struct probe_list {
	struct run_source source; /* PROBE_LIST */

	const char *const *texts; /* ends with NULL, or is NULL */
	const char *const *files; /* of probes, the same; "-" is standard input */
	const char *filter;	  /* a predicate that each must pass too */
	const char *label;	  /* for the schemas of all, or NULL */
	bool binary_compare;
	struct finder_options finder; /* the target and the warnings are filled in */
	struct attach_options attach; /* `calls` is filled in */
	int listing;		      /* a descriptor for the generated programs, or 0 */

	struct probes *compiled;
	struct arena arena;
};

extern const struct run_source_ops probe_list_ops;
#define PROBE_LIST .source = { &probe_list_ops }
