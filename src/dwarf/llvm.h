/* Where code from LLVM has its values, when no convention says: Rust fixes none. */
#pragma once

#include "dwarf/scope.h"

/* spills.c: whether the function is for x86-64, the only machine whose code it can read. */
bool spills_are_followed(struct scope *scope);

/*
 * spills.c: locates, at a function's entry, a parameter that DWARF has only in the stack slot to
 * which the function copies it. Leaves `found` alone unless the code shows where all of it comes
 * from.
 */
void spill_locate(struct scope *scope, Dwarf_Die *parameter, struct variable *found);

/* spills.c: whether a parameter's slot is the one in which the caller has passed it. */
bool spill_is_needless(struct scope *scope, Dwarf_Die *parameter);

/* spills.c: registers whose values at the entry the function surely uses, a bit for each. */
uint32_t spill_registers_used(struct scope *scope);

/* rust_result.c: locates a result that is no plain scalar. False if the place is not certain. */
bool rust_result_locate(struct scope *scope, struct variable *found);
