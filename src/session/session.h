/* A named recording whose channels, events and scope change by request. */
#pragma once

#include <poll.h>

#include "session/protocol.h"

#define CHANNELS_MAX 32

/* The strings and the warnings must outlive the session. */
struct session_options {
	const char *name;
	const char *path; /* absolute */
	bool is_snapshot; /* events stay in memory, and snapshots go below `path` */
	const struct warnings *warnings;
};

struct session;

/* Checks that this process may trace, and that it may record at the path. */
struct sonde_error *session_new(const struct session_options *options, struct session **session);

/* Stops it first. */
void session_free(struct session *session);

/* Appends what the command is to print, even if it fails. */
struct sonde_error *session_handle(struct session *session, const struct request *request,
				   struct buffer *out);

/* Writes what to wait for, at most CHANNELS_MAX entries, and returns how many they are. */
size_t session_fds(const struct session *session, struct pollfd *fds);

/* Records the events that are due. A failure stops the session, which tells of it when asked. */
void session_poll(struct session *session);

#define STAMP_SIZE sizeof("YYYYmmdd-HHMMSS")

/* The local time, as the names of sessions and snapshots have it. */
const char *stamp_format(char stamp[STAMP_SIZE]);
