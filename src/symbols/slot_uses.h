/* The instructions by which x86-64 code calls an indirect function under one of its names. */
#pragma once

#include "bpf/call_site.h"
#include "symbols/elf_file.h"

struct slot_use {
	uint64_t mark; /* SLOT_USE_MARK() */
	struct slot_use_proof proof;
	uint64_t function; /* the address of its symbol, which aliases share */
};

typedef VECTOR(struct slot_use) slot_use_vector;
typedef VECTOR(const struct symbol *) symbol_vector;

/*
 * Appends the stubs and calls of `caller` that go to any of `functions`, which are indirect
 * functions of `owner`. A file without a build id has none.
 */
void slot_uses_find(struct elf_file *caller, const struct elf_file *owner,
		    const symbol_vector *functions, slot_use_vector *uses);
