/* Finds the processes that had moved their program's code before it was probed. */
#pragma once

#include "base/process.h"

struct tracer;

/* A zeroed one has nothing to look for. */
struct earlier_copies {
	VECTOR(struct probed_place) places; /* that have not been looked for */
	id_vector pids;			    /* that are still to be looked at */
};

/* `fd` is the probed file, and `name` must last. */
void earlier_copies_add(struct earlier_copies *copies, int fd, const char *name, uint64_t offset);

/* The next such process of the target, and the name of its file; or 0. A place is sought once. */
int earlier_copies_next(struct earlier_copies *copies, const struct tracer *tracer,
			const char **name);
void earlier_copies_free(struct earlier_copies *copies);
