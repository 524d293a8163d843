/*
 * Capstone, loaded when it is first needed. Relocating its tables takes the dynamic linker 2 ms,
 * a tenth of a whole run, and most runs decode no instruction.
 */
#pragma once

#include <capstone.h>

#include "base/error.h"

// clang-format off
#define DISASSEMBLER_FUNCTIONS(X)                                                                  \
	X(cs_open) X(cs_option) X(cs_malloc) X(cs_disasm_iter) X(cs_insn_group)                 \
	X(cs_regs_access) X(cs_free) X(cs_close)
// clang-format on

struct disassembler {
#define DISASSEMBLER_MEMBER(name) typeof(name) *(name);
	DISASSEMBLER_FUNCTIONS(DISASSEMBLER_MEMBER)
	csh handle;
	cs_insn *decoded; /* the last instruction, with its details */
};

/* For x86. A zeroed one may be closed too. */
struct sonde_error *disassembler_open(struct disassembler *disassembler, bool is_32bit);
void disassembler_close(struct disassembler *disassembler);

/* Returns whether capstone knows the instruction at `code`. */
bool disassembler_decode(struct disassembler *disassembler, const uint8_t *code, size_t size,
			 uint64_t address);
bool disassembler_in_group(const struct disassembler *disassembler, unsigned group);
