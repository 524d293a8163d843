/* An instruction of either machine, reduced to what it does with a value that is being followed. */
#pragma once

#include "symbols/disassembler.h"

/* A place is a register by its DWARF number, or a word of memory by its base and displacement. */
#define PLACE_NONE 0
#define PLACE_REGISTER(number) (1 + (uint64_t)(number))
#define PLACE_MEMORY(base, displacement) (PLACE_REGISTER(base) << 32 | (uint32_t)(displacement))

/* As arm64 encodes them. The low bit negates. */
enum condition {
	CONDITION_EQUAL = 0,
	CONDITION_ABOVE_OR_EQUAL = 2,
	CONDITION_NEGATIVE = 4,
	CONDITION_OVERFLOW = 6,
	CONDITION_ABOVE = 8,
	CONDITION_GREATER_OR_EQUAL = 10,
	CONDITION_GREATER = 12,
	CONDITION_UNKNOWN = 14,
};

enum step_kind {
	STEP_MOVE,	     /* `to` gets `from`, and `also_to` gets `also_from` */
	STEP_SELECT,	     /* `to` gets `from` if the condition holds, and else `also_from` */
	STEP_COMPARE,	     /* `from` with `constant` */
	STEP_BRANCH,	     /* to `target` if the condition holds */
	STEP_BRANCH_ON_BITS, /* the same, for `from` & `constant` compared with 0 */
	STEP_JUMP,	     /* `target` is 0 for a pointer, here and in a call */
	STEP_CALL,
	STEP_RETURN,
	STEP_STOP,
	STEP_UNKNOWN,
};

struct result_step {
	enum step_kind kind;
	unsigned size, condition;
	bool spoils_flags;
	bool is_narrow; /* it compares 32 bits */
	uint64_t to, from, also_to, also_from;
	uint64_t target;
	int64_t constant;
};

struct result_step x86_result_step(struct disassembler *disassembler, const uint8_t *bytes,
				   size_t size, uint64_t address);
struct result_step arm64_result_step(uint32_t word, uint64_t address);
