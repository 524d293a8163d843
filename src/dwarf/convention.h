/* Where a function's parameters are at its first instruction, and its result at its return. */
#pragma once

#include "base/error.h"
#include "dwarf/variable.h"

enum convention {
	CONVENTION_C,	 /* this machine's, for programs and the kernel */
	CONVENTION_I386, /* C in a 32-bit x86 program */
	CONVENTION_GO, /* Go's, with registers; its results are located at the return instruction */
};

#define FLOAT_REGISTER_REASON "in a floating-point register, which BPF cannot read"
#define UNKNOWN_PASSING_REASON                                                                     \
	"in an unknown place, since the debug data does not say how a type in the prototype is passed"

/*
 * argN, for N - 1: that parameter of `function`, with its name and type. If `function` is NULL,
 * or past the named parameters of a variadic one, a word of unknown type. Fails if there is none.
 */
struct sonde_error *convention_argument(struct arena *arena, enum convention convention,
					const struct type *function, uint32_t index,
					struct variable *found);

/* retval. If `function` is NULL, a register of unknown type. Fails if it returns nothing. */
struct sonde_error *convention_result(struct arena *arena, enum convention convention,
				      const struct type *function, struct variable *found);
