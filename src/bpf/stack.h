/* Kernel side: appends stacks to a record. Each function returns the record's new size. */
#pragma once

#include <asm/ptrace.h>

#include "bpf/kernel.h"

/* Describes the `length` bytes at `start` in a slot. A negative length is a failure. */
static __always_inline __u32 stack_close(struct record *record, __u32 slot, __u32 start,
					 long length)
{
	long limit = config.stack_depth * 8;

	OPAQUE(length);
	if (length < 0) {
		record->fault |= 1ULL << slot;
		record->slots[slot] = 0;
		return start;
	}
	if (length >= limit) {
		record->cut |= 1ULL << slot;
		length = limit;
	}
	record->slots[slot] = SLOT(start, length);
	return start + length;
}

static __always_inline __u32 stack_add_kernel(void *ctx, struct record *record, __u32 slot,
					      __u32 size)
{
	return stack_close(record, slot, size,
			   bpf_get_stack(ctx, (char *)record + size, config.stack_depth * 8, 0));
}

/* Where a user function that has just been called will return to. `ctx` is its registers. */
static __always_inline __u64 stack_entry_caller(void *ctx)
{
#ifdef __TARGET_ARCH_x86
	const __u16 code_segment_32 = 0x23;
	__u64 top = KERNEL_READ(__u64, ctx, offsetof(struct pt_regs, rsp)), caller;

	bpf_probe_read_user(&caller, sizeof(caller), (void *)top);
	if (KERNEL_READ(__u16, ctx, offsetof(struct pt_regs, cs)) == code_segment_32)
		return (__u32)caller;
	return caller;
#else
	return KERNEL_READ(__u64, ctx, offsetof(struct user_pt_regs, regs[30]));
#endif
}

/* By frame pointers. */
static __always_inline __u32 stack_add_user(void *ctx, struct record *record, __u32 slot,
					    __u32 size, bool at_entry)
{
	__u64 *frames = (__u64 *)((char *)record + size);
	long length = bpf_get_stack(ctx, frames + 1, config.stack_depth * 8, BPF_F_USER_STACK);

	/* The walk misses the caller of a function with no frame yet. Some kernels put it in. */
	if (at_entry && length > 0) {
		__u64 caller = stack_entry_caller(ctx);

		if (caller && (length < 16 || frames[2] != caller)) {
			frames[0] = frames[1];
			frames[1] = caller;
			return stack_close(record, slot, size, length + 8);
		}
	}
	return stack_close(record, slot, size + 8, length);
}
