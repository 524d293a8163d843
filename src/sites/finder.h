/* The inside of a finder, for the files that find each kind of site. */
#pragma once

#include "base/map.h"
#include "sites/site.h"

struct finder {
	struct finder_options options;
	struct arena arena; /* holds the sites and all that they point to */

	/* Each part is made when it is first needed. */
	struct kernel *kernel;
	struct user *user;
	struct address_spaces *spaces;
	struct headers *headers;
	struct map said; /* the warnings that were given */
};

/* Gives a warning, unless the same one was given before. */
void finder_warn(struct finder *finder, const char *format, ...) PRINTF(2);

/* These do finder_sites()'s work for one kind of target each. */
struct sonde_error *kernel_sites(struct finder *finder, const struct target *target,
				 site_vector *sites, size_t *left_out);
struct sonde_error *tracepoint_sites(struct finder *finder, const struct target *target,
				     site_vector *sites, size_t *left_out);
struct sonde_error *syscall_sites(struct finder *finder, const struct target *target,
				  site_vector *sites);
struct sonde_error *script_sites(struct finder *finder, const struct target *target,
				 site_vector *sites);
struct sonde_error *user_sites(struct finder *finder, const struct target *target,
			       site_vector *sites, size_t *left_out);

/* The traced program or the library of it, or else libc, that defines a function; or NULL. */
const char *user_function_home(struct finder *finder, const char *name);

/* user_sites() for each file that the library's name means to some process of the target. */
struct sonde_error *user_sites_in_target(struct finder *finder, const struct target *target,
					 site_vector *sites, size_t *left_out);
void address_spaces_free(struct address_spaces *spaces);
