/* Turns a row of the table into the steps that capture the call, and the schemas that they fill. */
#pragma once

#include "linux/syscall_table.h"
#include "linux/syscalls.h"

struct recipe {
	struct plan plan; /* all but `first_step` */
	struct capture_step steps[2 * PLAN_STEPS_MAX];
	struct syscall_schemas schemas;
};

struct recipe_request {
	uint32_t index;
	const struct syscall_row *row; /* NULL for a number that the table lacks */
	const struct variant *variant; /* or NULL */
	const struct syscall_schema_options *options;
	uint32_t string_size;
};

/* Without an arena there are no schemas. */
void recipe_make(const struct recipe_request *request, struct arena *arena, struct recipe *recipe);

static inline uint8_t abi_word_size(enum syscall_abi abi)
{
	return abi == ABI_COMPAT ? 4 : 8;
}

/* With its shape set, and as a plain pointer if this ABI's layout is not known. */
struct parameter parameter_for_abi(const struct parameter *parameter, enum syscall_abi abi);

const struct shape *result_shape(enum result result);
