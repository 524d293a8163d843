/* The instructions of a function: where each starts, and where control goes from it. */
#pragma once

#include "symbols/elf_file.h"

#define ARM64_PAGE_SIZE 4096 /* for adrp, whatever the kernel's is */

enum flow {
	FLOW_NEXT,
	FLOW_RETURN,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH,   /* a conditional jump */
	FLOW_SWITCH,   /* a jump through a table of places in the same function */
	FLOW_INDIRECT, /* any other jump to a computed address */
};

/* What the kernel's user probes make of an instruction. */
enum probing {
	PROBING_WORKS,
	PROBING_FAILS,
	PROBING_NEXT, /* fails, but the next instruction sees the same integer registers */
};

struct instruction {
	uint64_t address;
	uint64_t target;    /* of a direct call or jump; otherwise 0 */
	uint64_t reference; /* an address that it computes or loads from; otherwise 0 */
	uint8_t size;
	bool loads; /* from `reference` */
	enum flow flow;
};

typedef VECTOR(struct instruction) instruction_vector;

/*
 * Appends those that start from `start` up to `end`. At one that the decoder does not know it
 * fails, since what follows could only be guessed; those before it are kept.
 */
struct sonde_error *instructions_decode(struct elf_file *file, uint64_t start, uint64_t end,
					instruction_vector *out);

enum probing instruction_probing(struct elf_file *file, uint64_t address);

/* Whether it only computes x27, in which Go's arm64 assembler prepares the next one's operand. */
bool instruction_sets_go_scratch(struct elf_file *file, uint64_t address);

/* What the last adrp from `start` up to `end` puts in an arm64 register; or 0. */
uint64_t instructions_page(struct elf_file *file, uint64_t start, uint64_t end, unsigned number);
