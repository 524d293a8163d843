/* Names from old manuals and one-liners, and what today's kernels call the same things. */
#pragma once

#include "base/macros.h"

#define RENAMED_PARAMETERS_MAX 4

/* Where a parameter of the old function is among those of its successor. */
struct renamed_parameter {
	const char *name;
	uint8_t index;
	const char *member; /* of the struct that the parameter points to, or NULL for itself */
};

struct renamed_function {
	const char *name, *successor;
	bool is_bypassed; /* the old symbol may remain, but its callers have it inlined */
	struct renamed_parameter parameters[RENAMED_PARAMETERS_MAX + 1]; /* none: the same ones */
};

/* The rows of a name in turn, from `after` = NULL on, until one fits the kernel. */
const struct renamed_function *linux_function_rename(const char *name,
						     const struct renamed_function *after);

/* "__kernel_timespec" for "timespec"; NULL if the struct has no successor. */
const char *linux_struct_rename(const char *name);

/*
 * What a member that is only a macro in the kernel's headers stands for, as a dotted path:
 * "__sk_common.skc_dport" for "sock" and "sk_dport". NULL for any other.
 */
const char *linux_member_alias(const char *record, const char *member);
