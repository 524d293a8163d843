/* Generated instructions, as the code generator hands them to the linker. */
#pragma once

#include <linux/bpf.h>

#include "base/error.h"

/* Instruction `at` is a call of the routine `name`, or a 64-bit load of the binding `name`. */
struct reference {
	uint32_t at;
	const char *name;
};

/* For a binding that is data, the load's second `imm` is the offset into it. */
struct code {
	const struct bpf_insn *instructions;
	const struct span *spans; /* for each instruction, the text that it came from */
	uint32_t count;
	const struct reference *references;
	uint32_t reference_count;
	const uint32_t *callbacks; /* where each function after the main one starts */
	uint32_t callback_count;
};
