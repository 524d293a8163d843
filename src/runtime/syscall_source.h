/* The insides of a source of system calls. */
#pragma once

#include "linux/syscall_recipe.h"
#include "runtime/attach.h"
#include "runtime/syscalls.h"

#define PROGRAM_COUNT 4

/* What a plan was made from. */
struct plan_origin {
	uint32_t index;
	const struct syscall_row *row;
	const struct variant *variant;
	const struct schema *schemas[2]; /* of the entry and the exit, once either was needed */
};

struct syscall_source {
	struct source source;
	struct tracer *tracer;
	struct arena arena;
	struct syscall_schema_options schema_options;
	uint32_t string_size;
	bool errno_summary;
	bool presumes; /* it has still to look for calls that were under way at the start */

	VECTOR(struct plan_origin) plans; /* by number */
	int programs[PROGRAM_COUNT];
	int counts; /* the map */
	bool has_counts;
	bool has_lists; /* a selected call has an argument that is one */
	struct links links;
};

/* Steps and schemas for one plan. */
void plan_recipe(struct syscall_source *source, uint32_t plan, struct arena *arena,
		 struct recipe *recipe);

/* syscall_counts.c: delivers the kernel's counts as the rows of a summary. */
struct sonde_error *syscall_counts_deliver(struct syscall_source *source, struct sink *sink);

/* syscall_presumed.c: delivers an entry for each traced thread that /proc shows inside a call. */
struct sonde_error *syscall_presumed_deliver(struct syscall_source *source, struct sink *sink,
					     uint64_t time);
