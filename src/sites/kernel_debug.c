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

struct module_debug {
	struct elf_file *file;
	struct debug *debug;
};

struct debug *kernel_module_debug(struct kernel *kernel, const char *module)
{
	if (!module)
		return kernel_debug(kernel);

	struct module_debug *known = map_get_bytes(&kernel->module_debugs, module, strlen(module));

	if (!known) {
		known = arena_new(&kernel->finder->arena, struct module_debug);
		map_put_bytes(&kernel->module_debugs, module, strlen(module), known);
		known->file = kernel_module_open(module);
		known->debug =
			debug_open(known->file, known->file, kernel->finder->options.warnings);
	}
	return known->debug;
}

void kernel_module_debugs_free(struct kernel *kernel)
{
	map_for_each(entry, &kernel->module_debugs) {
		struct module_debug *known = entry->value;

		debug_close(known->debug);
		elf_file_close(known->file);
	}
	map_free(&kernel->module_debugs);
}

struct sonde_error *kernel_line(struct kernel *kernel, const char *file, uint64_t line,
				scope_vector *scopes)
{
	const struct warnings *warnings = kernel->finder->options.warnings;
	const struct kallsyms *kallsyms = &kernel->kallsyms;
	AUTO_ERROR struct sonde_error *error =
		kernel_debug_load(kernel)
			?: debug_line(kernel->debug, file, line, warnings, scopes);
	AUTO_MAP struct map seen = {};

	for (size_t i = kallsyms->core_count; error && i < kallsyms->symbols.count; i++) {
		const char *module = kallsyms->symbols.items[i].module;
		struct debug *debug = module ? kernel_module_debug(kernel, module) : NULL;

		if (!debug || map_get(&seen, (uintptr_t)debug))
			continue;
		map_put(&seen, (uintptr_t)debug, debug);

		struct sonde_error *own = debug_line(debug, file, line, warnings, scopes);

		/* A module that has the file says best why the line will not do. */
		if (own && debug_has_source(debug, file)) {
			error_free(error);
			error = own;
		} else {
			error_free(own);
		}
	}
	return scopes->count ? NULL : TAKE(error);
}

bool kernel_scope_at(struct kernel *kernel, const struct kernel_symbol *symbol, uint64_t offset,
		     struct scope *scope)
{
	struct debug *debug = kernel_module_debug(kernel, symbol->module);

	if (!debug ||
	    !scope_at(debug, symbol->address + offset - (symbol->module ? 0 : kernel->slide),
		      !offset, scope))
		return false;
	scope->is_clone = clone_traits(symbol->name) & CLONE_MOVED_PARAMETERS;
	return scope_prototype(scope);
}

bool kernel_scope_match(struct kernel *kernel, struct scope *scope, struct kernel_match *match)
{
	uint64_t address = scope->address + (scope->debug == kernel->debug ? kernel->slide : 0);
	const struct kernel_symbol *symbol = kallsyms_at(&kernel->kallsyms, address);

	/* What a module runs only as it loads is freed, and another may lie there now. */
	if (!symbol || !symbol->is_text ||
	    kernel_module_debug(kernel, symbol->module) != scope->debug)
		return false;
	scope->is_clone = clone_traits(symbol->name) & CLONE_MOVED_PARAMETERS;
	*match = (struct kernel_match){ .symbol = symbol,
					.name = scope_name(scope),
					.offset = address - symbol->address,
					.scope = arena_copy(&kernel->finder->arena, scope,
							    sizeof(*scope)) };
	return true;
}
