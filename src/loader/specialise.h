/* Fits a routine to the settings of one run, before the kernel sees it. */
#pragma once

#include "loader/program.h"

/* An instruction that is not linked yet. */
struct loose_insn {
	struct bpf_insn insn;
	const void *target;	       /* what a call or a wide load refers to, or NULL */
	const struct binding *binding; /* if that is one; a load's `imm` is the offset into it */
};

/*
 * Takes what one function reads from frozen bindings as constants, and removes the instructions
 * that then cannot run or have no effect. Returns how many are left.
 */
size_t function_specialise(struct loose_insn *code, size_t count);
