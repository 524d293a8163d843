/* The registers of arm64. */
#include <elf.h>

#include "arch/arch.h"

/* DWARF's numbers. Those of x0 to x30 are their own. */
enum {
	FP = 29,
	SP = 31,
	PC = 32
};

#define X(n) [n] = { "regs[" #n "]", 8 * (n) }

static const struct machine_register registers[] = {
	X(0),
	X(1),
	X(2),
	X(3),
	X(4),
	X(5),
	X(6),
	X(7),
	X(8),
	X(9),
	X(10),
	X(11),
	X(12),
	X(13),
	X(14),
	X(15),
	X(16),
	X(17),
	X(18),
	X(19),
	X(20),
	X(21),
	X(22),
	X(23),
	X(24),
	X(25),
	X(26),
	X(27),
	X(28),
	X(29),
	X(30),
	[SP] = { "sp", 248 },
	[PC] = { "pc", 256 },
};

const struct arch arch = {
	.name = "arm64",
	.syscall_prefix = "__arm64_sys_",
	.registers = registers,
	.register_count = ARRAY_SIZE(registers),
	.registers_size = 272,
	.flags_offset = 264,
	.stack_pointer = SP,
	.frame_pointer = FP,
	.program_counter = PC,
	.result = 0,
	.arguments = { 0, 1, 2, 3, 4, 5, 6, 7 },
	.argument_count = 8,
	.callee_saved = { 19, 20, 21, 22, 23, 24, 25, 26, 27, 28 },
	.callee_saved_count = 10,
	.syscall_arguments = { 0, 1, 2, 3, 4, 5 },
	.compat_syscall_arguments = { 0, 1, 2, 3, 4, 5 },
	.call_push = 0,
	.kernel_frame = FP,
	.goroutine = 28,

	.abi = ABI_ARM64,
	.elf_machine = EM_AARCH64,
	.compat_elf_machine = EM_NONE, /* the kernel has no probes for 32-bit Arm code */
	.second_result = 1,
	.go_arguments = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
	.go_argument_count = 16,
	.go_float_count = 16,
	.multiarch = "aarch64-linux-gnu",
};

const char *const *arch_levels(void)
{
	static const char *const levels[] = { NULL };

	return levels;
}
