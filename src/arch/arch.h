/* The machine's registers. A register is known by its DWARF number. */
#pragma once

#include "base/macros.h"

struct machine_register {
	const char *name; /* as a member of the kernel's struct pt_regs, or of its array */
	int offset;	  /* in struct pt_regs */
};

enum abi {
	ABI_X86_64,
	ABI_ARM64
};

/* Where a call leaves its return address on a machine whose `call_push` is 0. */
#define ARM64_LINK_REGISTER 30

struct arch {
	const char *name;			  /* "x86-64", "arm64" */
	const char *syscall_prefix;		  /* "__x64_sys_" */
	const struct machine_register *registers; /* by number; a NULL name where none is saved */
	unsigned register_count;
	unsigned registers_size; /* of struct pt_regs, as far as a program may read it */
	unsigned flags_offset;	 /* in struct pt_regs */
	unsigned stack_pointer, frame_pointer, program_counter, result;
	unsigned arguments[8], argument_count;	       /* C's integer arguments */
	unsigned callee_saved[10], callee_saved_count; /* but for the frame pointer */
	unsigned syscall_arguments[6], compat_syscall_arguments[6];
	unsigned call_push;    /* how far a call moves the stack pointer */
	unsigned kernel_frame; /* tells calls in the kernel apart, under every kind of probe */
	unsigned goroutine;    /* where Go keeps its g */

	enum abi abi;
	unsigned elf_machine, compat_elf_machine; /* the second is EM_NONE if there is none */
	unsigned second_result;			  /* for the upper half of a wide result */
	unsigned go_arguments[16], go_argument_count, go_float_count;
	unsigned compat_registers[9], compat_register_count; /* by 32-bit code's DWARF numbers */
	const char *multiarch, *compat_multiarch;	     /* Debian's folders of libraries */
};

extern const struct arch arch;

/* The glibc-hwcaps folders whose libraries this processor can run, best first. Ends with NULL. */
const char *const *arch_levels(void);
