/* Turns a row of the table into the steps that capture the call, and the schemas that they fill. */
#pragma once

#include "sources/syscalls/table/lookup.h"
#include "sources/syscalls/table/rows.h"

#define PLAN_SLOTS_MAX 16 /* before the extras */
#define PLAN_POINTEES_MAX 16

/*
 * An entry's last slot before the extras is the token that pairs it with its exit. An exit's first
 * is the result, its last before any extras the token, and the one before that the duration, if
 * calls can be held.
 */
struct capture_plan {
	struct kernel_plan kernel; /* all but `first_step` */
	struct capture_step steps[2 * PLAN_STEPS_MAX];
	struct capture_step integers[SYSCALL_ARGUMENTS]; /* the entry's CAPTURE_INT steps */
	struct pointee pointees[PLAN_POINTEES_MAX];
	bool overflows; /* the row has more pointers than that, or than a step can follow */
	uint8_t pointee_count, integer_count, entry_slots, exit_slots;
	uint8_t pollfds_slot, registers_slot; /* of the entry, or NO_SLOT */
	uint32_t block_call; /* unless 0, the entry's first slot has this and is in no register */
	struct syscall_schemas schemas;
};

/* What a plan is made from. */
struct plan_source {
	uint32_t index;
	const struct syscall_row *row; /* NULL for a number that the table lacks */
	const struct variant *variant; /* or NULL */
	/* If the arguments are those in the variant's block: their row, and its variant or NULL. */
	const struct syscall_row *inner_row;
	const struct variant *inner_variant;
};

struct capture_plan_request {
	struct plan_source from;
	const struct syscall_schema_options *options;
	uint32_t string_size;
};

/* Without an arena there are no schemas. */
void capture_plan_make(const struct capture_plan_request *request, struct arena *arena,
		       struct capture_plan *capture_plan);

static inline uint8_t abi_word_size(enum syscall_abi abi)
{
	return abi == ABI_COMPAT ? 4 : 8;
}

/* With its shape set, and as a plain pointer if this ABI's layout is not known. */
struct call_parameter parameter_for_abi(const struct call_parameter *parameter,
					enum syscall_abi abi);

/* lookup.c: the row of the arguments in a variant's block, or NULL if it has none. */
const struct syscall_row *syscall_block_row(const struct variant *variant);

const struct shape *result_shape(enum result result);

/* pointees.c: the most bytes that are captured of a shape. */
uint32_t capture_limit(const struct shape *shape, uint32_t string_size);

/* A bit for each int among the first 64 of a shape that may be a descriptor. */
uint64_t shape_descriptors_find(const struct shape *shape);

void pointee_keep(struct capture_plan *capture_plan, struct capture_step *step,
		  struct pointee pointee);

/* Makes the step one that follows the pointers of its shape. */
void pointees_add(struct capture_plan *capture_plan, struct capture_step *step,
		  const struct shape *shape, uint32_t string_size);
