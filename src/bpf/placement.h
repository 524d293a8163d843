/*
 * What a user probe's attach cookie says about its place. A probe may sit a few instructions away
 * from the one that it stands for (sites/placement.h), and its program then undoes the difference.
 */
#pragma once

#include <linux/types.h>

/* What the kernel does about the instruction that it has replaced. */
enum trap {
	TRAP_STEPPED,  /* runs a copy of it, and traps a second time */
	TRAP_EMULATED, /* carries it out itself */
	TRAP_NONE,     /* lets the program enter it by a system call instead */
	/* Emulates a conditional jump, and the hit counts only if that is not taken. */
	TRAP_UNTAKEN,
};

/*
 * The top bits hold the trap. Below it, unless the instruction is stepped, are the jump's
 * condition, and what must be added to the stack pointer, in words, and to the program counter.
 * A stepped probe is never moved, and has those bits free for EXIT_INDEX_SHIFT.
 */
#define PLACEMENT_CODE_SHIFT 40
#define PLACEMENT_CODE_BITS 8
#define PLACEMENT_STACK_SHIFT 48
#define PLACEMENT_STACK_BITS 10
#define PLACEMENT_CONDITION_SHIFT 58
#define PLACEMENT_TRAP_SHIFT 62

static inline __s64 placement_part(__u64 cookie, unsigned shift, unsigned bits)
{
	__s64 is_moved = -(__s64)(cookie >> PLACEMENT_TRAP_SHIFT) >> 63;

	return (__s64)(cookie << (64 - shift - bits)) >> (64 - bits) & is_moved;
}

static inline __s64 placement_code_shift(__u64 cookie)
{
	return placement_part(cookie, PLACEMENT_CODE_SHIFT, PLACEMENT_CODE_BITS);
}

static inline __s64 placement_stack_shift(__u64 cookie)
{
	return 8 * placement_part(cookie, PLACEMENT_STACK_SHIFT, PLACEMENT_STACK_BITS);
}
