/*
 * The ring buffers, and their merge into one stream in time order.
 *
 * Records stay where the kernel put them: only their times and positions are sorted, and a ring's
 * space is given back once they are delivered.
 */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/vector.h"
#include "bpf/config.h"

#define RINGS_MAX 256

struct ring_entry {
	uint64_t time, position;
};

struct ring {
	int fd;
	uint64_t *consumer;
	const uint64_t *producer; /* the start of the read-only mapping */
	const char *data;
	size_t size, mapped; /* of the data */
	uint64_t cursor;     /* everything before this is sorted or delivered */
	uint64_t latest;     /* of the times seen */
	VECTOR(struct ring_entry) sorted;
	size_t delivered; /* of `sorted`, in this round */
	char apart[64];	  /* the next ring may be another thread's, so they share no cache line */
};

/* A zeroed set has no rings. */
struct rings {
	struct ring list[RINGS_MAX];
	uint32_t count, begun;
	int table; /* the map of them, if there are more than NAMED_RINGS; or of the grown ones */
	size_t size, first_size, page_size;
	struct growth *growth; /* if they begin smaller than `size`; see ring_growth.h */
};

/*
 * `size` is for each CPU, or 0 for the default. Default rings begin small if they `fill_slowly`.
 * Sets the rings' part of `config`.
 */
struct sonde_error *rings_plan(struct rings *rings, size_t size, bool fill_slowly,
			       struct config *config);

/* After a failure too, the ring must be freed. */
struct sonde_error *ring_create(const struct rings *rings, struct ring *ring, size_t size);
void ring_free(const struct rings *rings, struct ring *ring);

/* Makes those of the plan that nobody has begun. Several threads may share the work. */
struct sonde_error *rings_create(struct rings *rings);

/* Once they are all made, makes their table if they need one. */
struct sonde_error *rings_tabulate(struct rings *rings);
void rings_free(struct rings *rings);

/* The merge of some rings, which one thread does at a time. The rest starts as zeros. */
struct merge {
	struct ring *first, *end;
	struct sonde_error *(*deliver)(void *context, const struct record *record);
	/* For a RECORD_STACK_PAGE, which has no time: it comes before the record that needs it. */
	void (*deliver_page)(void *context, const struct stack_page *page);
	void *context;
	uint64_t time; /* everything before this is delivered */

	bool everything;	  /* no more will come, so nothing need wait in the sort window */
	bool behind;		  /* set if another round would find more at once */
	struct record *restamped; /* to be freed */
};

/* One round: delivers a bounded number of the records that are due, and none later than `limit`. */
struct sonde_error *rings_deliver(struct rings *rings, struct merge *merge, uint64_t limit);

/* How many bytes wait in its rings. */
uint64_t merge_backlog(const struct merge *merge);
