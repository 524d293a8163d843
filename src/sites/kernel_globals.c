/* The kernel's global variables, and each CPU's copy of those that are per-CPU. */
#include "sites/kernel.h"

bool kernel_per_cpu_table(struct kernel *kernel, uint64_t *distances)
{
	const struct kernel_symbol *table = kallsyms_find(&kernel->kallsyms, "__per_cpu_offset");

	*distances = table ? table->address : 0;
	return *distances;
}

/* BTF types per-CPU variables only. Without DWARF, another needs a cast: `*(long *)&jiffies`. */
bool kernel_global(struct kernel *kernel, const char *module, const char *name,
		   struct variable *found, bool *is_per_cpu)
{
	const struct kallsyms *kallsyms = &kernel->kallsyms;
	bool has_rival;
	const struct kernel_symbol *symbol = kallsyms_variable(kallsyms, name, module, &has_rival);

	if (!symbol || !kallsyms->has_addresses)
		return false;

	struct btf_types *types = kernel_types(kernel, symbol->module);
	const struct type *type = types ? btf_types_per_cpu(types, name) : NULL;

	*is_per_cpu = kallsyms_is_per_cpu(kallsyms, symbol) || (type && symbol->module);
	if (!type || !*is_per_cpu) {
		struct scope whole = { .debug = kernel_module_debug(kernel, symbol->module) };

		type = whole.debug && scope_global(&whole, name, found, &(bool){ false }, NULL)
			       ? found->type
			       : &type_void;
	}
	*found = (struct variable){
		.name = symbol->name,
		.type = type,
		.address = operand_constant(&kernel->finder->arena, (int64_t)symbol->address),
	};
	if (has_rival)
		variable_lose(found, "one of several globals of this name");
	return true;
}

void kernel_this_cpu_place(struct kernel *kernel, struct variable *variable)
{
	struct arena *arena = &kernel->finder->arena;
	uint64_t distances;

	if (!kernel_per_cpu_table(kernel, &distances)) {
		variable_lose(variable, "per-CPU, in a kernel that does not say where");
		return;
	}

	const struct operand *row =
		operand_add(arena,
			    operand_binary(arena, OP_MUL, false, operand_cpu(arena),
					   operand_constant(arena, 8)),
			    (int64_t)distances);

	variable->address = operand_binary(arena, OP_ADD, false, variable->address,
					   operand_load(arena, row, 8, false));
}
