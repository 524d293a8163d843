/* The inside of a finder, for the files that find each kind of site. */
#pragma once

#include "resolve/site.h"

struct finder {
	struct finder_options options;
	struct arena arena; /* holds the sites and all that they point to */

	/* Each part is made when it is first needed. */
	struct kernel *kernel;
};

/* These do finder_sites()'s work for one kind of target each. */
struct sonde_error *kernel_sites(struct finder *finder, const struct target *target,
				 site_vector *sites, size_t *left_out);
struct sonde_error *tracepoint_sites(struct finder *finder, const struct target *target,
				     site_vector *sites, size_t *left_out);
struct sonde_error *syscall_sites(struct finder *finder, const struct target *target,
				  site_vector *sites);
