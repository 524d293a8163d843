/*
 * The exits of a user function: the instructions that a return probe is attached to.
 *
 * The kernel's return probe swaps the return address for its own, which breaks whatever unwinds,
 * switches or reads the stack meanwhile. A signal handler may do that in any function, so sonde
 * never uses it. It probes the return instructions, and follows a call through its tail jumps.
 */
#pragma once

#include <linux/types.h>

/* Where two of these share an instruction, the later kind must run first. */
enum exit_kind {
	EXIT_RETURN,	    /* of the function itself, which no other code reaches */
	EXIT_SHARED_RETURN, /* one that counts only for a call that came through the entry */
	EXIT_POINTER_JUMP,  /* a tail jump whose target is not known before it runs */
	EXIT_TAIL_JUMP,	    /* to a function whose exits are probed too */
	EXIT_REENTRY,	    /* a tail jump back to the probed function */
	EXIT_LOOP,	    /* a jump to the first instruction of the function that it is in */
	EXIT_CALL,	    /* in a caller: a call by name, whose detail is its size */

	EXIT_ARRIVAL,	 /* the first instruction of a tail jump's target */
	EXIT_NOT_TAKEN,	 /* the instruction after a conditional one of the jumps above */
	EXIT_AFTER_CALL, /* where a call that left by a pointer jump is seen to return */
	EXIT_LOADED,	 /* runs when a process loads the file, and may bring new callers */
};

/*
 * An exit's attach cookie. Above the event are the kind and its detail, then what must be added to
 * the stack pointer to get the one at the function's entry, and then a number for a jump's operand,
 * or the bits of placement.h.
 */
#define EXIT_KIND_SHIFT 16
#define EXIT_KIND_BITS 4
#define EXIT_DETAIL_SHIFT (EXIT_KIND_SHIFT + EXIT_KIND_BITS)
#define EXIT_FRAME_SHIFT 24
#define EXIT_INDEX_SHIFT 40
#define EXIT_COOKIE(event, kind, detail, frame, index)                                             \
	((event) | (__u64)(kind) << EXIT_KIND_SHIFT | (__u64)(detail) << EXIT_DETAIL_SHIFT |       \
	 (__u64)(__u16)(frame) << EXIT_FRAME_SHIFT | (__u64)(index) << EXIT_INDEX_SHIFT)

/* The detail of an EXIT_AFTER_CALL whose call names the function itself, and not a wrapper. */
#define EXIT_CALLED_ITSELF 1

static inline enum exit_kind exit_kind_of(__u64 cookie)
{
	return cookie >> EXIT_KIND_SHIFT & ((1 << EXIT_KIND_BITS) - 1);
}

static inline _Bool exit_is_outside(enum exit_kind kind)
{
	return kind == EXIT_CALL || kind >= EXIT_AFTER_CALL;
}

static inline unsigned exit_detail_of(__u64 cookie)
{
	return cookie >> EXIT_DETAIL_SHIFT & 0xf;
}

/* How to compute where a pointer jump goes. One that stays in its function is only a switch. */
struct pointer_jump {
	__s32 displacement;
	__s16 base, index; /* offsets in struct pt_regs, or -1 */
	__u8 scale;
	__u8 loads;	     /* the sum is the address of the target, not the target */
	__u8 word_size;	     /* of an address */
	__u32 before, after; /* how far the function reaches from the jump */
};

/* Where a call that left by a pointer jump returns to, if no probe is there. */
struct return_place {
	__u64 address; /* 0 if the process has only loaded the function's file */
	__u32 pid, event;
};

/* The low bits of a struct entry's `tag`. The rest is a hash of the callee-saved registers. */
enum entry_state {
	ENTRY_RUNNING,
	ENTRY_JUMPING, /* between a tail jump and its target */
	ENTRY_REENTERING,
	ENTRY_LOOPING,
	ENTRY_LEFT, /* by a pointer jump */
	ENTRY_ANNOUNCED,
	ENTRY_STATE_MASK = 7,

	ENTRY_FROM_PROBED_CALLER = 1 << 3,
	ENTRY_DISPLACED_ANOTHER = 1 << 4,
};

#define ENTRY_HASH_SHIFT 8
