/* A named recording whose channels, events and scope change by request. */
#pragma once

#include "session/service.h"

#define CHANNELS_MAX SERVICE_FDS_MAX

struct session_options {
	const char *name;
	const char *path; /* absolute; NULL for no output */
	bool is_snapshot; /* events stay in memory, and snapshots go below `path` */
};

/* Opening checks that this process may trace, and that it may record at the path. */
extern const struct service_ops session_ops;
