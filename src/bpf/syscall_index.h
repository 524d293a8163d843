/* One small number for each system call of each ABI, shared with the kernel-side programs. */
#pragma once

#define SYSCALL_ARGUMENTS 6

enum syscall_abi {
	ABI_NATIVE,
	ABI_COMPAT, /* a 32-bit program, or int $0x80 */
	ABI_COUNT,
};

/* All numbers from the last one up, which no kernel has, share its index. */
#define SYSCALL_NUMBERS 512
#define SYSCALL_INDEXES (ABI_COUNT * SYSCALL_NUMBERS)
#define SYSCALL_INDEX(abi, number)                                                                 \
	((abi)*SYSCALL_NUMBERS + ((number) < SYSCALL_NUMBERS ? (number) : SYSCALL_NUMBERS - 1))

/* The most that a filter keeps of a call between its entry and its exit. */
#define FILTER_WORDS_MAX 20
