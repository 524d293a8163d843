/*
 * The running kernel's call graph, read from its code in /proc/kcore. That is the code as it has
 * been patched, so a static call is a direct one. Each function is read when it is first asked for.
 */
#pragma once

#include "base/map.h"
#include "symbols/kallsyms.h"

#define CALL_SLOTS 2

enum kernel_call_kind {
	KERNEL_CALL,
	KERNEL_TAIL_CALL,
	KERNEL_REFERENCE, /* it takes the callee's address, as for a callback */
};

struct kernel_call {
	enum kernel_call_kind kind;
	uint64_t next;			/* the address after the instruction */
	struct kernel_function *callee; /* NULL for a call through a pointer */

	/* The offsets in a struct from which the pointer may have been loaded, likeliest first. */
	uint32_t slots[CALL_SLOTS], slot_count;
	bool has_holder;
	uint32_t holder; /* the offset from which the first of those structs was loaded in turn */
};

/* There is one for each address, and its cold part belongs to it. */
struct kernel_function {
	const struct kernel_symbol *symbol;
	void *user; /* the caller's own */

	/* These are set by kernel_function_read(). */
	bool is_read;
	bool has_hook;	      /* it starts with the instruction that ftrace patches */
	bool has_landing_pad; /* endbr64 or bti: where those are in use, a pointer can lead here */
	const uint8_t *bytes;
	uint32_t size, call_count;
	const struct kernel_call *calls;
};

struct kernel_code;

/* `kallsyms` must outlive the result. */
struct sonde_error *kernel_code_open(const struct kallsyms *kallsyms, struct kernel_code **code);
void kernel_code_close(struct kernel_code *code);

/* Reads code or data. */
bool kernel_code_read(struct kernel_code *code, uint64_t address, void *bytes, size_t size);

/* The function that an address lies in, or NULL. */
struct kernel_function *kernel_function_at(struct kernel_code *code, uint64_t address);

/*
 * Finds its calls, and returns it. On x86 they are known by their bytes, which is quick enough for
 * the whole kernel: a direct call is sure, since it must hit a function's start, but a few of the
 * calls through a pointer are really parts of other instructions.
 */
struct kernel_function *kernel_function_read(struct kernel_code *code,
					     struct kernel_function *function);

/* Whether a jump to this function is how the kernel returns, as a guard against speculation. */
bool kernel_function_is_return(const struct kernel_function *function);
