/* A user stack as a program copies it, for the tracer to unwind. Both sides include this. */
#pragma once

#include "bpf/layout.h"

/* One unreadable page fails a whole read, so each is read alone. No page is smaller than this. */
#define STACK_PIECE_SIZE 4096
#define STACK_PIECES 6
#define STACK_PAGES_MAX 256 /* beyond those of the record */
#define STACK_REACH ((__u64)STACK_PAGES_MAX * STACK_PIECE_SIZE)
/* Who asks for a few frames should not pay for the whole of a deep stack. */
#define STACK_PAGES_PER_FRAME 4
#define STACK_REGISTERS_SIZE 272
#define STACK_RETURNS_MAX 16

/* A return address that a return probe has replaced with the kernel's trampoline. */
struct stack_return {
	__u64 stack_pointer; /* at the function's entry */
	__u64 address;
};

/* The stacks that a thread's frames may lie on. */
enum {
	SPAN_OWN,	  /* where the stack pointer is */
	SPAN_INTERRUPTED, /* what a handler on the alternate signal stack has interrupted */
	SPAN_GOROUTINE,	  /* what Go's runtime or C code is working for */
	SPAN_COUNT
};

struct stack_span {
	__u64 start, end;
};

/* The goroutine that the thread runs, and where it left its stack. Zeros if there is none. */
struct go_stack {
	__u64 low, high, stack_pointer, program_counter;
};

/* The bytes from the stack pointer on follow this header. The first piece ends with its page. */
struct stack_copy {
	__u8 registers[STACK_REGISTERS_SIZE]; /* struct pt_regs */
	__u32 readable;			      /* a bit for each piece */
	__u16 at_entry;			      /* a call has just arrived */
	__u16 return_count;
	struct stack_return returns[STACK_RETURNS_MAX];
	__u64 serial; /* that of its further pages, or 0 */
	struct go_stack goroutine;
	struct stack_span spans[SPAN_COUNT]; /* the program's own, while it copies */
};

/*
 * What does not fit a record goes through the ring before it, after a header with
 * RECORD_STACK_PAGE.
 */
struct stack_page {
	__u64 serial, address;
	__u8 bytes[STACK_PIECE_SIZE];
};

#define STACK_COPY_SIZE_MAX (sizeof(struct stack_copy) + (__u64)STACK_PIECES * STACK_PIECE_SIZE)
