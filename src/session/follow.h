/*
 * Shows a running session's events to `view --follow`.
 *
 * The viewer makes a file in the registry, and the session appends lines of text to it. The viewer
 * frees what it has read. So no viewer can hold the session up, and each can read to the end after
 * the session is gone. Each side locks one byte, by which the other knows that it lives.
 */
#pragma once

#include "event/sink.h"
#include "session/registry.h"

#define FOLLOWERS_MAX 8

struct follower {
	uint64_t serial; /* 0 for a free place */
	int fd;
	uint32_t pid; /* its own events are not shown, as each would cause another */
};

/* Starts as zeros. */
struct followers {
	struct follower places[FOLLOWERS_MAX];
	uint64_t latest;
};

struct sonde_error *followers_add(struct followers *followers, const char *path, uint32_t pid);
void followers_free(struct followers *followers);

/* A stage for one channel, which takes `next` over and passes everything on to it. */
struct sink *follow_stage_new(const struct followers *followers, struct sink *next);

/* The viewer's side: copies the events to `out` until the session ends or nobody reads them. */
struct sonde_error *session_follow(struct registry *registry, const char *name, int out,
				   struct arena *arena, const struct warnings *warnings);
