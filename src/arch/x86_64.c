/* The registers of x86-64. */
#include <elf.h>

/* For AVX512VL, glibc 2.36 shifts 1 into an int's sign. gcc and clang define that; UBSan aborts. */
__attribute__((no_sanitize("shift"))) static inline _Bool x86_cpu_active(unsigned int);
#include <sys/platform/x86.h>

#include "arch/arch.h"

/* DWARF's numbers. */
enum {
	AX,
	DX,
	CX,
	BX,
	SI,
	DI,
	BP,
	SP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	IP
};

static const struct machine_register registers[] = {
	[R15] = { "r15", 0 }, [R14] = { "r14", 8 }, [R13] = { "r13", 16 }, [R12] = { "r12", 24 },
	[BP] = { "bp", 32 },  [BX] = { "bx", 40 },  [R11] = { "r11", 48 }, [R10] = { "r10", 56 },
	[R9] = { "r9", 64 },  [R8] = { "r8", 72 },  [AX] = { "ax", 80 },   [CX] = { "cx", 88 },
	[DX] = { "dx", 96 },  [SI] = { "si", 104 }, [DI] = { "di", 112 },  [IP] = { "ip", 128 },
	[SP] = { "sp", 152 },
};

const struct arch arch = {
	.name = "x86-64",
	.syscall_prefix = "__x64_sys_",
	.registers = registers,
	.register_count = ARRAY_SIZE(registers),
	.registers_size = 168,
	.flags_offset = 144,
	.stack_pointer = SP,
	.frame_pointer = BP,
	.program_counter = IP,
	.result = AX,
	.arguments = { DI, SI, DX, CX, R8, R9 },
	.argument_count = 6,
	.callee_saved = { BX, R12, R13, R14, R15 },
	.callee_saved_count = 5,
	.syscall_arguments = { DI, SI, DX, R10, R8, R9 },
	.compat_syscall_arguments = { BX, CX, DX, SI, DI, BP },
	.call_push = 8,
	.kernel_frame = SP,
	.goroutine = R14,

	.abi = ABI_X86_64,
	.elf_machine = EM_X86_64,
	.compat_elf_machine = EM_386,
	.second_result = DX,
	.go_arguments = { AX, BX, CX, DI, SI, R8, R9, R10, R11 },
	.go_argument_count = 9,
	.go_float_count = 15,
	.compat_registers = { AX, CX, DX, BX, SP, BP, SI, DI, IP },
	.compat_register_count = 9,
	.multiarch = "x86_64-linux-gnu",
	.compat_multiarch = "i386-linux-gnu",
};

/* glibc's own view of the processor, which GLIBC_TUNABLES can narrow. */
const char *const *arch_levels(void)
{
	static const char *const levels[] = { "x86-64-v4", "x86-64-v3", "x86-64-v2", NULL };
	bool v2 = CPU_FEATURE_ACTIVE(CMPXCHG16B) && CPU_FEATURE_ACTIVE(POPCNT) &&
		  CPU_FEATURE_ACTIVE(SSSE3) && CPU_FEATURE_ACTIVE(SSE4_1) &&
		  CPU_FEATURE_ACTIVE(SSE4_2);
	bool v3 = v2 && CPU_FEATURE_ACTIVE(AVX2) && CPU_FEATURE_ACTIVE(BMI1) &&
		  CPU_FEATURE_ACTIVE(BMI2) && CPU_FEATURE_ACTIVE(F16C) && CPU_FEATURE_ACTIVE(FMA) &&
		  CPU_FEATURE_ACTIVE(LZCNT) && CPU_FEATURE_ACTIVE(MOVBE);
	bool v4 = v3 && CPU_FEATURE_ACTIVE(AVX512F) && CPU_FEATURE_ACTIVE(AVX512BW) &&
		  CPU_FEATURE_ACTIVE(AVX512CD) && CPU_FEATURE_ACTIVE(AVX512DQ) &&
		  CPU_FEATURE_ACTIVE(AVX512VL);

	return levels + !v2 + !v3 + !v4;
}
