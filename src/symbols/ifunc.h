/*
 * Which code a call of an indirect function (STT_GNU_IFUNC) runs. No resolver of a stranger's is
 * run.
 */
#pragma once

#include "symbols/instructions.h"
#include "symbols/library.h"

/*
 * Appends the implementation in use, or where that cannot be known each that the resolver
 * chooses among. `pid` is the traced process, or 0.
 */
struct sonde_error *ifunc_resolve(struct libraries *libraries, int pid, struct elf_file *file,
				  const struct symbol *symbol, address_vector *found);
