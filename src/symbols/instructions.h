/* The instructions of a function: where each starts, and where control goes from it. */
#pragma once

#include "bpf/exit.h"
#include "symbols/elf_file.h"

#define ARM64_PAGE_SIZE 4096 /* for adrp, whatever the kernel's is */

enum flow {
	FLOW_NEXT,
	FLOW_STOP, /* a trap, after which nothing runs */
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
	bool is_nop;
	bool is_packed; /* it works on several numbers at once, as a vectorised loop does */
	enum flow flow;
};

typedef VECTOR(struct instruction) instruction_vector;

/*
 * Appends those that start from `start` up to `end`. At one that the decoder does not know it
 * fails, since what follows could only be guessed; those before it are kept.
 */
struct sonde_error *instructions_decode(struct elf_file *file, uint64_t start, uint64_t end,
					instruction_vector *out);

/* Whether any of these jumps to the address. */
bool instructions_jump_to(const instruction_vector *code, uint64_t address);

/* A copy of the code at an address, with enough after it for any instruction; or NULL. */
uint8_t *code_read(struct elf_file *file, uint64_t address, uint64_t size);

enum probing instruction_probing(struct elf_file *file, uint64_t address);

/* Whether it only computes x27, in which Go's arm64 assembler prepares the next one's operand. */
bool instruction_sets_go_scratch(struct elf_file *file, uint64_t address);

/* What the last adrp from `start` up to `end` puts in an arm64 register; or 0. */
uint64_t instructions_page(struct elf_file *file, uint64_t start, uint64_t end, unsigned number);

/* What the adrp at `address` computes. */
uint64_t arm64_page(uint32_t word, uint64_t address);

/* Fills in the flow and the target of the instruction whose address `out` has. */
void arm64_flow(uint32_t word, struct instruction *out);

/* branches.c */
struct branch {
	uint64_t address;
	uint64_t target; /* or the slot, if the branch goes through one or to a stub */
};

typedef VECTOR(struct branch) branch_vector;
typedef VECTOR(uint64_t) address_vector;

/* Appends all that look like a FLOW_CALL, or any direct jump, from and to this range. */
void branches_scan(struct elf_file *file, uint64_t start, uint64_t end, enum flow flow,
		   branch_vector *found);

/* The slot that a stub of the procedure linkage table jumps through; or 0 for other code. */
uint64_t instruction_stub_slot(struct elf_file *file, uint64_t address);

/* The operand of a FLOW_INDIRECT. False for one that cannot be a switch. */
bool instruction_pointer_jump(struct elf_file *file, uint64_t address, struct pointer_jump *jump);

/* Whether it is one of those that end an arm64 epilogue, and by how much it moves the stack. */
bool instruction_releases_frame(struct elf_file *file, uint64_t address, int16_t *size);
