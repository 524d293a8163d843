/* The insides of a source of system calls. */
#pragma once

#include "loader/attach.h"
#include "loader/maps.h"
#include "sources/syscalls/syscalls.h"
#include "sources/syscalls/table/plan.h"

#define PROGRAM_COUNT 4

/* What a plan was made from. */
struct plan_origin {
	uint32_t index;
	const struct syscall_row *row;
	const struct variant *variant;
	const struct capture_plan *capture_plan; /* once an event has needed it */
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
	bool has_lists;		  /* a selected call has an argument that is one */
	struct shared_data muted; /* a byte for each index, if it narrows */
	struct links links;
	struct record *expanded; /* the latest */
};

/* syscall_plans.c: makes the map of struct call_plans. `selected` is NULL for all calls. */
struct sonde_error *syscall_plans_make(struct syscall_source *source,
				       const struct syscall_set *selected,
				       struct call_settings *settings, int *fd);

/* Steps and schemas for one plan. They live as long as the source. */
const struct capture_plan *capture_plan_of(struct syscall_source *source, uint32_t plan);

/* syscall_raw.c: fills and returns `record`, which has RECORD_SIZE_MAX bytes, from a raw call. */
const struct record *raw_call_expand(const struct capture_plan *capture_plan, bool is_held,
				     const struct record *head, struct record *record);

/* syscall_counts.c: delivers the kernel's counts as the rows of a summary. */
struct sonde_error *syscall_counts_deliver(struct syscall_source *source, struct sink *sink);

/* syscall_presumed.c: delivers an entry for each traced thread that /proc shows inside a call. */
struct sonde_error *blocked_calls_deliver(struct syscall_source *source, struct sink *sink,
					  uint64_t time);
