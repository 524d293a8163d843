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
	/* And how far below the return address the caller's is, or 0. */
	uint32_t saved_frame_pointer;
};

/* `address` is the next instruction to run, or with `is_in_call` the last byte of a call. */
struct frame_layout frame_code_read(struct elf_file *file, uint64_t address, bool is_in_call);

/* Whether the bytes before an address can be a call. */
bool frame_code_follows_call(struct elf_file *file, uint64_t address);

/* Whether this is the code that makecontext() lets a fiber's first function return to. */
bool frame_code_starts_fiber(struct elf_file *file, uint64_t address);
