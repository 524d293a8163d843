/* Where code from LLVM has its values, when no convention says: Rust fixes none. */
#pragma once

#include "dwarf/scope.h"

static inline bool scope_is_llvms(struct scope *scope)
{
	return !unit_is_gcc(&scope->unit) && dwarf_srclang(&scope->unit) != DW_LANG_Go;
}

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

enum slot_content {
	SLOT_AS_DESCRIBED,
	SLOT_ADDRESS,
	SLOT_DOUBTFUL
};

/*
 * spills.c: where the caller passes the address of a value on the stack, LLVM's DWARF says that the
 * value itself is there. This tells what the slot of a variable really holds.
 */
enum slot_content slot_content(struct scope *scope, Dwarf_Die *variable, const struct type *type);

/* spills.c: registers whose values at the entry the function surely uses, a bit for each. */
uint32_t spill_registers_used(struct scope *scope);

/* rust_result.c: locates a result that is no plain scalar. False if the place is not certain. */
bool rust_result_locate(struct scope *scope, struct variable *found);
