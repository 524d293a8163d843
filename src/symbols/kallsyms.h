/* The running kernel's symbols. Loading them takes tens of milliseconds, mostly the kernel's. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct kernel_symbol {
	uint64_t address; /* 0 where the kernel hides addresses */
	const char *name;
	const char *module; /* NULL for the kernel proper; "bpf" for programs */
	bool is_text, is_global;
};

/* A zeroed table is empty. */
struct kallsyms {
	VECTOR(struct kernel_symbol) symbols; /* the kernel's, then the modules'; each by address */
	size_t core_count;
	bool has_addresses;
	struct buffer text;
	bool is_in_data; /* while it is parsed: between _sdata and _edata */
};

struct sonde_error *kallsyms_load(struct kallsyms *kallsyms);
void kallsyms_free(struct kallsyms *kallsyms);

/* Fills an empty table from what /proc/kallsyms held, which `kallsyms->text` has. */
void kallsyms_parse(struct kallsyms *kallsyms);

/* The first of this name, or NULL. It looks at every symbol. */
const struct kernel_symbol *kallsyms_find(const struct kallsyms *kallsyms, const char *name);

/*
 * The variable that a name most likely means in `module`, which may be NULL; or NULL. `has_rival`
 * says that another is as likely.
 */
const struct kernel_symbol *kallsyms_variable(const struct kallsyms *kallsyms, const char *name,
					      const char *module, bool *has_rival);

/* Whether this is the pattern from which each CPU's copy of a variable was made. */
bool kallsyms_is_per_cpu(const struct kallsyms *kallsyms, const struct kernel_symbol *symbol);

/* The symbol that an address lies in, or NULL. */
const struct kernel_symbol *kallsyms_at(const struct kallsyms *kallsyms, uint64_t address);

/* The distance to the next symbol, or 0 if that is not known. */
uint64_t kallsyms_size(const struct kallsyms *kallsyms, const struct kernel_symbol *symbol);
