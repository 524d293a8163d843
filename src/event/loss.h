/*
 * What a stream of events lacks. A loss is a known number of events. A gap is a span of time in
 * which hits may have gone by uncounted, and it makes the stream incomplete.
 */
#pragma once

#include "base/error.h"
#include "bpf/loss.h"

#define GAPS_KEPT 32

/* `count` more events of this CPU were lost, by `time`. */
struct loss {
	enum loss_cause cause;
	uint32_t cpu;
	uint64_t time, count;
};

struct gap {
	char cause[32];	     /* a word for programs, listed in docs/output.md */
	uint64_t begin, end; /* as in records; 0 for the start or the end of the stream */
	uint64_t hits;	     /* how many it concerns, or 0 if nobody knows */
	char message[400];
};

/* A zeroed one says that nothing is missing. */
struct totals {
	uint64_t lost, lost_by[LOST_CAUSES];
	uint64_t begin, end; /* the times that a report was limited to, or 0 */
	size_t gap_count;    /* of all, although only the first are kept */
	struct gap gaps[GAPS_KEPT];
};

/* The name is a word for programs. One that this release does not know is LOST_UNKNOWN. */
const char *loss_cause_name(enum loss_cause cause);
enum loss_cause loss_cause_find(const char *name);

void totals_add_loss(struct totals *totals, enum loss_cause cause, uint64_t count);
void totals_add_gap(struct totals *totals, const struct gap *gap);

/*
 * Says how many events each cause has cost, and what to do about it. `buffer_advice` is that for
 * full buffers, since each front end has its own option for their size.
 */
void totals_warn_losses(const struct totals *totals, const struct warnings *warnings,
			const char *buffer_advice);
