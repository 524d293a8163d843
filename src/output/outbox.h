/*
 * Writes from a thread of its own, so that a slow reader never holds up the one that drains the
 * rings. What waits is kept in memory, and past a limit in a temporary file that has no name.
 */
#pragma once

#include "base/error.h"

/* Runs on the outbox's thread. `address` is the caller's own, and tells its files apart. */
typedef struct sonde_error *outbox_deliver(void *context, uint64_t address, const char *bytes,
					   size_t size);

struct outbox;

struct sonde_error *outbox_new(outbox_deliver *deliver, void *context, struct outbox **outbox);

/*
 * Copies the bytes. It waits only if the temporary file has no more room. The first delivery that
 * failed is reported once, by a later call; nothing is delivered after it.
 */
struct sonde_error *outbox_put(struct outbox *outbox, uint64_t address, const char *bytes,
			       size_t size);

/* Waits until all is delivered. */
struct sonde_error *outbox_drain(struct outbox *outbox);

/* Drains it first. */
void outbox_free(struct outbox *outbox);
