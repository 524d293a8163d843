/* How a file's code reaches other functions: the dynamic linker's slots, and direct branches. */
#pragma once

#include "base/map.h"
#include "symbols/instructions.h"

/* What the dynamic linker puts in a slot of the global offset table. */
struct import {
	uint64_t slot;
	const char *name;  /* the function of this name; or NULL, and then: */
	uint64_t resolver; /* what this resolver of an indirect function in the file returns */
};

/* Set `file` and leave the rest zeroed. Each part is read when it is first needed. */
struct linkage {
	struct elf_file *file;
	VECTOR(struct import) imports; /* by slot */
	branch_vector calls;	       /* by target */
	branch_vector jumps;
	bool has_imports, has_calls, has_jumps;
};

void linkage_free(struct linkage *linkage);

/* What a call or jump imports, through a stub of the procedure linkage table or not; or NULL. */
const struct import *linkage_import(struct linkage *linkage, const struct instruction *branch);

/*
 * Appends the places that look like calls of the code at `address` or, by any stub, of an import
 * called `name`. Either may be left out. Bytes can look like a call by chance, so decode each.
 */
void linkage_calls(struct linkage *linkage, uint64_t address, const char *name,
		   address_vector *places);

/* The same for jumps. They are too many to sort, so each search goes through them all. */
void linkage_jumps(struct linkage *linkage, uint64_t address, const char *name,
		   address_vector *places);
