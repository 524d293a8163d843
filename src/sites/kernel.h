/* What a finder knows of the running kernel. Each part is loaded when it is first needed. */
#pragma once

#include "base/map.h"
#include "dwarf/scope.h"
#include "linux/renames.h"
#include "sites/clone.h"
#include "sites/finder.h"
#include "symbols/kallsyms.h"
#include "types/btf.h"
#include "types/tracefs_format.h"

struct kernel {
	struct finder *finder;
	struct type_source source; /* for the types that tracepoints name */
	struct kallsyms kallsyms;
	struct btf_types *types;
	struct map modules;	/* name -> struct kernel_module */
	struct map found_types; /* by finder_kernel_type() */
	int tracefs;

	struct buffer traceable_text;
	struct map traceable; /* the lines of that text */
	bool traceable_tried;

	struct elf_file *image; /* vmlinux */
	struct debug *debug;
	uint64_t slide; /* how far the kernel has moved from the image's addresses */
	bool debug_tried;
	struct map module_debugs; /* name -> struct module_debug */
};

struct kernel *finder_kernel(struct finder *finder);
void kernel_free(struct kernel *kernel);

struct sonde_error *kernel_symbols(struct kernel *kernel, const struct kallsyms **kallsyms);
struct sonde_error *kernel_tracefs(struct kernel *kernel, int *root);

/* The types of a module, or with NULL of the kernel proper. NULL if there is no such BTF. */
struct btf_types *kernel_types(struct kernel *kernel, const char *module);

/* A descriptor of a module's BTF, which stays the kernel's; or -1. */
int kernel_module_btf_fd(struct kernel *kernel, const char *module);

/* Looks in `module`, which may be NULL, then in the kernel, then in the other modules. */
const struct type *kernel_type(struct kernel *kernel, const char *module, enum name_space space,
			       const char *name, struct suggestion *near);

/* The same as an operation of a site that belongs to no module. */
const struct type *kernel_site_type(struct site *site, enum name_space space, const char *name,
				    struct suggestion *near);

bool kernel_enumerator(struct kernel *kernel, const char *module, const char *name, int64_t *value,
		       const struct type **type);

/*
 * A global, once the kernel's symbols are loaded; that of `module` first. The address of one that
 * is per-CPU lacks a CPU's distance, which the table at `distances` has for each.
 */
bool kernel_global(struct kernel *kernel, const char *module, const char *name,
		   struct variable *found, bool *is_per_cpu);
bool kernel_per_cpu_table(struct kernel *kernel, uint64_t *distances);
void kernel_this_cpu_place(struct kernel *kernel, struct variable *variable);

enum traceability {
	TRACEABLE_UNKNOWN,
	TRACEABLE_NO,
	TRACEABLE_YES
};

/* Whether ftrace can hook a function. The first call reads the kernel's whole list. */
enum traceability kernel_can_trace(struct kernel *kernel, const struct kernel_symbol *symbol);

/* Reads a tracepoint's format. A missing tracepoint is an ERROR_NOT_FOUND. */
struct sonde_error *kernel_event_format(struct kernel *kernel, const char *category,
					const char *name, struct event_format *format);

/* How a symbol came to be probed. */
struct kernel_match {
	const struct kernel_symbol *symbol;
	const char *name; /* of the event */
	const struct renamed_function *renamed;
	uint64_t offset;
	const struct scope *scope; /* if it was found through DWARF */
	bool has_namesake;	   /* anywhere */
	bool has_namesake_nearby;  /* in the same module, so that BTF cannot tell which is which */
	bool is_traceable;
	bool is_from_glob;
	bool knows_copies; /* as in struct site */
};

struct site *kernel_function_site(struct kernel *kernel, const struct kernel_match *match);

/* A site for each of these symbols, in their order, as a glob would make them. */
void kernel_symbol_sites(struct kernel *kernel, const struct kernel_symbol *const *symbols,
			 size_t count, site_vector *sites);

/* The kernel's DWARF, once its symbols are loaded. Only the first says why there is none. */
struct sonde_error *kernel_debug_load(struct kernel *kernel);
struct debug *kernel_debug(struct kernel *kernel);

/* That of a module, or with NULL of the kernel proper. NULL if there is none. */
struct debug *kernel_module_debug(struct kernel *kernel, const char *module);
void kernel_module_debugs_free(struct kernel *kernel);

/* Appends where a line of a source file starts, in the kernel or else in its loaded modules. */
struct sonde_error *kernel_line(struct kernel *kernel, const char *file, uint64_t line,
				scope_vector *scopes);

/* Between places in the running kernel and in its DWARF. */
bool kernel_scope_at(struct kernel *kernel, const struct kernel_symbol *symbol, uint64_t offset,
		     struct scope *scope);
bool kernel_scope_match(struct kernel *kernel, struct scope *scope, struct kernel_match *match);
