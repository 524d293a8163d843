/* What a function's instructions say of its frame, for code that has no unwind tables. */
#pragma once

#include "symbols/elf_file.h"

enum frame_base {
	FRAME_UNKNOWN, /* the frame pointer may be that of any caller, or no pointer at all */
	FRAME_BY_FRAME_POINTER,
	FRAME_BY_STACK_POINTER,
};

struct frame_layout {
	enum frame_base base;
	uint32_t size; /* FRAME_BY_STACK_POINTER: how far it has moved since the function's entry */
};

/* `address` is the next instruction to run, or with `is_in_call` the last byte of a call. */
struct frame_layout frame_code_read(struct elf_file *file, uint64_t address, bool is_in_call);
