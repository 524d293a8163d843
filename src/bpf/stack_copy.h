/* A user stack as a program copies it, for the tracer to unwind. Both sides include this. */
#pragma once

#include <linux/types.h>

/* One unreadable page fails a whole read, so each is read alone. No page is smaller than this. */
#define STACK_PIECE_SIZE 4096
#define STACK_PIECES 6
#define STACK_REGISTERS_SIZE 272
#define STACK_RETURNS_MAX 16

/* A return address that a return probe has replaced with the kernel's trampoline. */
struct stack_return {
	__u64 stack_pointer; /* at the function's entry */
	__u64 address;
};

/* The bytes from the stack pointer on follow this header. The first piece ends with its page. */
struct stack_copy {
	__u8 registers[STACK_REGISTERS_SIZE]; /* struct pt_regs */
	__u32 readable;			      /* a bit for each piece */
	__u16 at_entry;			      /* a call has just arrived */
	__u16 return_count;
	struct stack_return returns[STACK_RETURNS_MAX];
};

#define STACK_COPY_SIZE_MAX (sizeof(struct stack_copy) + (__u64)STACK_PIECES * STACK_PIECE_SIZE)
