/* Reads from the log of a failed system call where its error began. */
#pragma once

#include "sources/why/reach.h"

#define PATH_DEPTH_MAX 48

/* Why the error may have begun further down than the origin. */
enum doubt {
	DOUBT_NONE,
	DOUBT_UNPROBED,
	DOUBT_UNPROBED_YET, /* more probes can settle it, if the call fails again */
	DOUBT_UNFOLLOWED,
	DOUBT_MISSED,
	DOUBT_OVERFLOW,
	DOUBT_UNSEEN,
	DOUBT_LOST,
};

/* Its texts last as long as the reach. */
struct explanation {
	struct suspect *path[PATH_DEPTH_MAX]; /* from the outermost function to the origin */
	uint64_t places[PATH_DEPTH_MAX];      /* an address in each, for its line */
	unsigned depth;

	const char *last_call; /* the origin's, if it failed in another way; or NULL */
	int last_outcome;
	const char *capability, *denied_by; /* or NULL */
	enum doubt doubt;
	const char *unprobed; /* a callee that the doubt is about, or NULL */
};

/* `probed` has the functions by the indexes in their cookies. */
void log_explain(struct reach *reach, const suspect_vector *probed, const struct return_log *log,
		 struct explanation *explanation);
