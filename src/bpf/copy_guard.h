/* What the guard against copied breakpoints and its kernel-side program share. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* A copy is recognised if it keeps each byte's offset in a page of this size. */
#define COPY_PAGE_SIZE 4096
#define COPY_HUGE_PAGE_SIZE (2 << 20)

/* The instruction that the kernel plants for a user probe. */
#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
typedef __u8 opcode;
#define BREAKPOINT_OPCODE 0xcc
#define OPCODE_LOW_BITS 0x0101010101010101ULL
#else
typedef __u32 opcode;
#define BREAKPOINT_OPCODE 0xd42000a0
#define OPCODE_LOW_BITS 0x0000000100000001ULL
#endif
#define OPCODE_BITS (8 * sizeof(opcode))

#define CONTEXT_WORDS 8
#define CONTEXT_SIZE (8 * CONTEXT_WORDS)

/* A probed place, and the file's code around it, by which it is known in a copy. */
struct breakpoint {
	__u64 context[CONTEXT_WORDS];
	__u16 offset, context_offset; /* in the page */
	__u32 original;		      /* the opcode that the breakpoint replaces */
	__u32 file;
	__u32 changes_max; /* so many may be breakpoints, or padding alone would match */
};

/* A context is centred on its breakpoint, as far as the page allows. */
static inline __attribute__((always_inline)) __u64 context_offset_of(__u64 offset)
{
	if (offset > COPY_PAGE_SIZE - CONTEXT_SIZE / 2)
		return COPY_PAGE_SIZE - CONTEXT_SIZE;
	return offset < CONTEXT_SIZE / 2 ? 0 : offset - CONTEXT_SIZE / 2;
}

/* The map of breakpoints holds those that have one offset in their pages under 0, 1, 2… */
#define BREAKPOINT_KEY(offset, nth) (COPY_PAGE_SIZE * (nth) + (offset))

struct guard_state {
	__u32 may_stop;	  /* the tracer still reads reports */
	__u32 unreported; /* copies whose report found no room */
	__u32 offset_count;
	__u16 offsets[COPY_PAGE_SIZE]; /* at which there are any breakpoints */
	__u16 counts[COPY_PAGE_SIZE];  /* by offset */
};

struct guard_abi {
	__u32 mprotect, pkey_mprotect, mremap, munmap;
	__u32 arguments[5]; /* in struct pt_regs */
};

struct guard_config {
	struct guard_abi native, compat;
	__u32 task_mm, mm_flags, vma_ops, vma_flags, vma_file, file_inode, inode_number;
	__u32 program_counter; /* in struct pt_regs */
	__u32 may_write;
};

/* A search of a range of memory. On the stack, the verifier would follow every count of it. */
struct scan {
	__u64 start, address; /* of the range, and of the page in hand */
	__u64 first, last;    /* the pages that had a breakpoint */
	__u64 inode;	      /* of the file that shares them, or 0 */
	__u32 absent, offset, file;
	__u16 is_file_code, is_dirty;
	__u8 page[COPY_PAGE_SIZE];
};

enum copy_outcome {
	COPY_REPAIRED,
	COPY_STOPPED, /* the process waits for the tracer to repair it */
	COPY_UNREPAIRED,
};

struct copy_report {
	__u64 time;
	__u64 start, end; /* the pages with breakpoints, once the call has returned */
	__u64 inode;	  /* instead, the file that they are in, which is no longer mapped */
	__u32 pid, tid;
	__u32 file;
	__u8 outcome, is_traced;
};

/* The lowest bit of each opcode in `word` that is not zero. */
static inline __attribute__((always_inline)) __u64 opcodes_nonzero(__u64 word)
{
	__u64 rest = ~(OPCODE_LOW_BITS << (OPCODE_BITS - 1));

	return ((((word & rest) + rest) | word) >> (OPCODE_BITS - 1)) & OPCODE_LOW_BITS;
}

/* The lowest bit of each opcode in `word` that is not a breakpoint. */
static inline __attribute__((always_inline)) __u64 opcodes_plain(__u64 word)
{
	return opcodes_nonzero(word ^ (OPCODE_LOW_BITS * BREAKPOINT_OPCODE));
}

/* Whether `code` is the breakpoint's context, in which its neighbours may be probed too. */
static inline __attribute__((always_inline)) bool
breakpoint_is_in(const struct breakpoint *breakpoint, const __u64 code[CONTEXT_WORDS])
{
	__u64 changes = 0, foreign = 0;

	for (int i = 0; i < CONTEXT_WORDS; i++) {
		__u64 changed = opcodes_nonzero(code[i] ^ breakpoint->context[i]);

		foreign |= changed & opcodes_plain(code[i]);
		changes += changed;
	}
	/* The product has the sum of all opcodes of `changes` in its highest one. */
	return !foreign &&
	       (changes * OPCODE_LOW_BITS) >> (64 - OPCODE_BITS) <= breakpoint->changes_max;
}
