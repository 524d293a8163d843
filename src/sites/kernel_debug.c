/* The running kernel's DWARF: its lines and inlined copies, from a debug package or a vmlinux. */
#include "dwarf/scope.h"
#include "sites/kernel.h"
#include "symbols/kernel_image.h"

struct sonde_error *kernel_debug_load(struct kernel *kernel)
{
	const struct kernel_symbol *start = kallsyms_find(&kernel->kallsyms, "_stext");

	if (kernel->debug)
		return NULL;
	if (!kernel->image)
		TRY(kernel_image_open(kernel->finder->options.vmlinux, &kernel->image));
	if (!start || !start->address)
		return error_new(
			ERROR_PERMISSION,
			"the kernel hides its addresses; run as root or with CAP_SYSLOG, and the sysctl kernel.kptr_restrict below 2");
	if (kernel_image_slide(kernel->image, &kernel->kallsyms, &kernel->slide))
		kernel->debug = debug_open(kernel->image, kernel->image, NULL);
	return kernel->debug
		       ? NULL
		       : error_new(
				 ERROR_NOT_FOUND,
				 "the kernel's image has no debug data; install its debug package, or pass --vmlinux FILE");
}

struct debug *kernel_debug(struct kernel *kernel)
{
	if (!kernel->debug_tried)
		error_free(kernel_debug_load(kernel));
	kernel->debug_tried = true;
	return kernel->debug;
}

bool kernel_scope_at(struct kernel *kernel, const struct kernel_symbol *symbol, uint64_t offset,
		     struct scope *scope)
{
	if (symbol->module || !kernel_debug(kernel) ||
	    !scope_at(kernel->debug, symbol->address + offset - kernel->slide, !offset, scope))
		return false;
	scope->is_clone = clone_traits(symbol->name) & CLONE_MOVED_PARAMETERS;
	return scope_prototype(scope);
}

bool kernel_scope_match(struct kernel *kernel, struct scope *scope, struct kernel_match *match)
{
	uint64_t address = scope->address + kernel->slide;
	const struct kernel_symbol *symbol = kallsyms_at(&kernel->kallsyms, address);

	if (!symbol || !symbol->is_text || symbol->module)
		return false;
	scope->is_clone = clone_traits(symbol->name) & CLONE_MOVED_PARAMETERS;
	*match = (struct kernel_match){ .symbol = symbol,
					.name = scope_name(scope),
					.offset = address - symbol->address,
					.scope = arena_copy(&kernel->finder->arena, scope,
							    sizeof(*scope)) };
	return true;
}
