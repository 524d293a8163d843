/* Joins generated code and the routines that it reaches into the instructions of one program. */
#pragma once

#include "base/vector.h"
#include "loader/program.h"

struct linked_function {
	const char *name;
	uint32_t start;
	const char *once; /* the argument of its VERIFIED_ONCE(), or NULL */
};

/* A zeroed one is empty. */
struct linked {
	VECTOR(struct bpf_insn) instructions;
	VECTOR(struct linked_function) functions; /* in order, the main one first */
	VECTOR(int) maps;			  /* made for the routines' constants */
	bool needs_btf;
	struct arena names;
};

/* A name is looked for in the spec's bindings, then in `common`, then among the routines. */
struct sonde_error *program_link(const struct program_spec *spec, const struct binding *common,
				 size_t common_count, struct linked *linked);
void linked_free(struct linked *linked);
