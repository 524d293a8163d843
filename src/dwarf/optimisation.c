/* Tells optimised code by its debug data. */
#include "dwarf/scope.h"

#define SAMPLE_SIZE 1000

/* Unoptimised Rust has about one variable in fifty outside memory, and optimised Rust most. */
#define OPTIMISED_SHARE 5

struct census {
	size_t variables, outside_memory;
};

static bool is_in_memory(Dwarf_Attribute *location)
{
	Dwarf_Addr base, start, end;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_getlocations(location, 0, &base, &start, &end, &ops, &count) <= 0 || !count)
		return false;
	return (ops->atom == DW_OP_fbreg ||
		(ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31)) &&
	       ops[count - 1].atom != DW_OP_stack_value;
}

static void census_take(Dwarf_Die *parent, int depth, struct census *census)
{
	die_for_each_child(die, parent) {
		int tag = dwarf_tag(die);
		Dwarf_Attribute location;

		if (census->variables == SAMPLE_SIZE)
			return;
		if (tag != DW_TAG_formal_parameter && tag != DW_TAG_variable) {
			if (depth < DIE_DEPTH_MAX)
				census_take(die, depth + 1, census);
		} else if (dwarf_tag(parent) != DW_TAG_namespace && depth &&
			   dwarf_attr(die, DW_AT_location, &location)) {
			census->variables++;
			census->outside_memory += !is_in_memory(&location);
		}
	}
}

/* rustc does not say so, as clang does by describing a function's calls. */
bool scope_is_optimised(struct scope *scope)
{
	if (die_language(&scope->frame) != DW_LANG_Rust)
		return die_flag(&scope->frame, DW_AT_call_all_calls) ||
		       die_flag(&scope->frame, DW_AT_GNU_all_call_sites);

	struct census *census = map_get(&scope->debug->censuses, (uintptr_t)scope->unit.addr);

	if (!census) {
		census = arena_new(&scope->debug->index.arena, struct census);
		census_take(&scope->unit, 0, census);
		map_put(&scope->debug->censuses, (uintptr_t)scope->unit.addr, census);
	}
	return census->outside_memory * OPTIMISED_SHARE > census->variables;
}
