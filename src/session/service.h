/* What lives in a background process and answers requests: a session or a trigger. */
#pragma once

#include <poll.h>

#include "session/protocol.h"

#define SERVICE_FDS_MAX 32

struct service_ops {
	/* The options and the warnings outlive what this makes. */
	struct sonde_error *(*open)(const void *options, const struct warnings *warnings,
				    void **made);
	/*
	 * Appends what the command is to print, even if it fails. After VERB_DESTROY comes `free`.
	 */
	struct sonde_error *(*handle)(void *self, const struct request *request,
				      struct buffer *out);
	/*
	 * Writes what to wait for, at most SERVICE_FDS_MAX entries, and returns how many they are.
	 */
	size_t (*fds)(const void *self, struct pollfd *fds);
	/* Does the work that is due. A failure ends the process. */
	struct sonde_error *(*poll)(void *self);
	void (*free)(void *self);
};

struct service {
	const struct service_ops *ops;
	const void *options;
	const char *name;
	const char *output; /* where it records, or NULL */
};
