/* Hears from perf of every fork, exec, exit and mapping of code. */
#pragma once

#include "base/process.h"
#include "symbols/spaces.h"

/* A zeroed one hears nothing. */
struct sideband {
	VECTOR(struct sideband_ring) rings; /* by CPU */
	VECTOR(int) fds;		    /* of the events that write to the ring of another */
	uint64_t heard_until;
	bool has_lost;
};

#define SIDEBAND_EVERYONE (-1)
#define SIDEBAND_NEXT_COMMAND 0 /* whatever a child that this thread forks from now on executes */

/* Listens to a thread and its future descendants, or to one of the above. */
struct sonde_error *sideband_listen(struct sideband *sideband, int tid, uint32_t cpu_count);

/* For one that listens to everyone: listens to the CPUs that have come online, and appends them. */
struct sonde_error *sideband_renew(struct sideband *sideband, struct spaces *spaces,
				   id_vector *arrived);

/* Applies all that has happened so far. */
void sideband_drain(struct sideband *sideband, struct spaces *spaces);
void sideband_free(struct sideband *sideband);
