/* Where a function of Rust has its parameters and its result. The language fixes no convention. */
#pragma once

#include "dwarf/scope.h"

/*
 * spills.c: locates, at a function's entry, a parameter that DWARF has only in the stack slot to
 * which the function copies it. Leaves `found` alone unless the code shows where all of it comes
 * from.
 */
void spill_locate(struct scope *scope, Dwarf_Die *parameter, struct variable *found);

/* rust_result.c: locates a result that is no plain scalar. False if the place is not certain. */
bool rust_result_locate(struct scope *scope, struct variable *found);
