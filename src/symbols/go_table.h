/* The table of functions that Go's runtime needs, and that therefore survives stripping. */
#pragma once

#include "event/frame.h"
#include "symbols/elf_file.h"

struct go_table {
	uint64_t start, end; /* of Go's code; C's lies before and after it */

	const uint8_t *bytes;
	uint64_t size;
	uint64_t text, count;
	uint64_t names, units, files, values, functions; /* offsets in `bytes` */
	uint64_t function_data; /* the address from which those of functions count, or 0 */
	unsigned quantum;	/* the size of the smallest instruction */
	unsigned kind_offset;	/* in a function's description */
};

/* NULL unless the file has code of Go 1.18 or later. It belongs to `file`. */
const struct go_table *go_table_get(struct elf_file *file);

/* Appends the functions, under the names that the linker would have given their symbols. */
void go_table_symbols(struct elf_file *file, struct symbol_table *symbols);

/* How the runtime's functions that move to the thread's own stack relate to the goroutine. */
enum go_switch {
	GO_SWITCH_NONE,
	GO_SWITCH_SYSTEM, /* the goroutine's saved stack pointer is this frame's */
	GO_SWITCH_C,	  /* the frame says how deep the goroutine's stack is */
	GO_SWITCH_GROW,	  /* the goroutine's saved registers are the caller's */
	GO_SWITCH_OTHER,
};

struct go_frame {
	uint32_t size; /* how far the stack pointer has moved since the function's entry */
	bool is_outermost;
	enum go_switch switches; /* with any, `size` may mean nothing */
	bool is_injected; /* a signal handler faked the call, at any instruction of the caller */
};

/* The frame at an instruction. False outside Go's code. */
bool go_table_frame(struct elf_file *file, uint64_t address, struct go_frame *frame);

/* Fills in the source of a frame whose offset is set. False outside Go's code. */
bool go_table_source(struct elf_file *file, uint64_t address, struct frame *frame);
