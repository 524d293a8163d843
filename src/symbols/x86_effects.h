/* What the plainest instructions of x86-64 do, read from their bytes with no disassembler. */
#pragma once

#include "base/macros.h"

#define X86_SIZE_MAX 15

enum x86_kind {
	X86_OTHER, /* it may fault, write to memory or jump; or it is not known */
	X86_PLAIN, /* it changes registers and flags, and control goes on to the next */

	/* Those that a user probe need not step. */
	X86_PUSH,
	X86_NOP,      /* of one byte */
	X86_LONG_NOP, /* the one of ten bytes that the kernel can turn into a call */
	X86_JUMP,
	X86_BRANCH,
	X86_CALL,
};

struct x86_effect {
	enum x86_kind kind;
	uint8_t size;
	uint8_t condition; /* of an X86_BRANCH */
	int32_t stack;	   /* what an X86_PLAIN adds to the stack pointer */
	uint32_t writes;   /* the other integer registers that it changes: a bit by DWARF number */
	bool reads_frame;  /* it is plain only where the frame pointer points into the stack */
};

/*
 * An instruction that reads memory is plain only if that is the stack, the thread's own block or
 * the data of its file. `bytes` must have X86_SIZE_MAX of them.
 */
struct x86_effect x86_effect_of(const uint8_t *bytes);
