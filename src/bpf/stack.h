/* Kernel side: appends stacks to a record. Each function returns the record's new size. */
#pragma once

#include <asm/ptrace.h>

#include "bpf/placement.h"
#include "bpf/stack_reach.h"
#include "bpf/task.h"

/* Room for the frames of the program itself, which the tracer takes off a kernel stack. */
#define OWN_FRAMES_MAX 8

#define CODE_SEGMENT_32 0x23 /* of 32-bit x86 code */

/* Describes the `length` bytes at `start` in a slot. A negative length is a failure. */
static __always_inline __u32 stack_close(struct record *record, __u32 slot, __u32 start,
					 long length, long limit)
{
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

/* Where a function that has just been called will return to. `ctx` is its registers. */
static __always_inline __u64 stack_entry_caller(void *ctx)
{
#ifdef __TARGET_ARCH_x86
	__u64 top = KERNEL_READ(__u64, ctx, offsetof(struct pt_regs, rsp)), caller;

	bpf_probe_read_user(&caller, sizeof(caller), (void *)top);
	if (KERNEL_READ(__u16, ctx, offsetof(struct pt_regs, cs)) == CODE_SEGMENT_32)
		return (__u32)caller;
	return caller;
#else
	return KERNEL_READ(__u64, ctx, offsetof(struct user_pt_regs, regs[30]));
#endif
}

/* The same for a kernel function, or 0 where the kernel's unwinder needs no help. */
static __always_inline __u64 stack_kernel_entry_caller(void *ctx __attribute__((unused)))
{
#ifdef __TARGET_ARCH_x86
	return 0;
#else
	const volatile struct kernel_offsets *at = &config.offsets;
	__u64 frame = KERNEL_READ(__u64, ctx, offsetof(struct user_pt_regs, regs[29]));
	__u64 caller = stack_entry_caller(ctx);
	__u64 link = at->task_kretprobes
			     ? KERNEL_READ(__u64, bpf_get_current_task(), at->task_kretprobes)
			     : 0;

	/* Each return probe that has already run in this frame has swapped the link register. */
#pragma nounroll
	for (int i = 0; link && i < STACK_RETURNS_MAX; i++) {
		__u64 instance = link - at->kretprobe_link;

		if (KERNEL_READ(__u64, instance, at->kretprobe_frame) != frame)
			break;
		caller = KERNEL_READ(__u64, instance, at->kretprobe_address);
		link = KERNEL_READ(__u64, link, 0);
	}
	return caller;
#endif
}

/* A walk misses the `caller` of a function with no frame yet, though some kernels put it in. */
static __always_inline __u32 stack_walk(void *ctx, struct record *record, __u32 slot, __u32 size,
					__u32 limit, __u64 flags, __u64 caller)
{
	__u64 *frames = (__u64 *)((char *)record + size);
	long length = bpf_get_stack(ctx, frames + 1, limit, flags);

	if (caller && length > 0 && (length < 16 || frames[2] != caller)) {
		frames[0] = frames[1];
		frames[1] = caller;
		return stack_close(record, slot, size, length + 8, limit);
	}
	return stack_close(record, slot, size + 8, length, limit);
}

/*
 * x86 reports the address after a kprobe's breakpoint, or after the call that ftrace has patched
 * in.
 */
static __always_inline void stack_top_correct(void *ctx __attribute__((unused)),
					      __u64 *top __attribute__((unused)))
{
#ifdef __TARGET_ARCH_x86
	*top = bpf_get_func_ip(ctx) ?: *top - 1;
#endif
}

static __always_inline __u32 stack_add_kernel(void *ctx, struct record *record, __u32 slot,
					      __u32 size, __u32 extras)
{
	__u32 depth = config.stack_depth + OWN_FRAMES_MAX;
	__u32 limit = 8 * (depth < STACK_DEPTH_MAX ? depth : STACK_DEPTH_MAX);
	__u64 *frames = (__u64 *)((char *)record + size);

	record->flags |= RECORD_RAW_STACK;
	size = stack_walk(ctx, record, slot, size, limit, 0,
			  extras & EXTRAS_AT_KPROBE_ENTRY ? stack_kernel_entry_caller(ctx) : 0);
	if (extras & EXTRAS_IN_KPROBE)
		stack_top_correct(ctx, frames + 1);
	return size;
}

/* A kernel thread's saved registers are not those of any user code. */
static __always_inline bool registers_are_user(const void *registers)
{
#ifdef __TARGET_ARCH_x86
	const struct pt_regs *saved = registers;

	return (saved->cs & 3) == 3 && saved->rip;
#else
	const struct user_pt_regs *saved = registers;

	return !(saved->pstate & PSR_MODE_MASK) && saved->pc;
#endif
}

#ifdef __TARGET_ARCH_x86
#define REGISTERS_SIZE sizeof(struct pt_regs)
#define STACK_POINTER(registers) (((const struct pt_regs *)(registers))->rsp)
#else
#define REGISTERS_SIZE sizeof(struct user_pt_regs)
#define STACK_POINTER(registers) (((const struct user_pt_regs *)(registers))->sp)
#endif

/* The kernel keeps a list of the return addresses that its return probes have replaced. */
static __always_inline void stack_copy_returns(struct stack_copy *copy)
{
	const volatile struct kernel_offsets *at = &config.offsets;
	__u64 probed =
		at->task_utask ? KERNEL_READ(__u64, bpf_get_current_task(), at->task_utask) : 0;
	__u64 pending = probed ? KERNEL_READ(__u64, probed, at->utask_returns) : 0;

	copy->return_count = 0;
	if (!pending)
		return;

	/* Past the list's end the reads give zeros. A loop with one exit is cheap to verify. */
	copy->return_count = STACK_RETURNS_MAX;
#pragma nounroll
	for (int i = 0; i < STACK_RETURNS_MAX; i++) {
		copy->returns[i].stack_pointer = KERNEL_READ(__u64, pending, at->return_stack);
		copy->returns[i].address = KERNEL_READ(__u64, pending, at->return_address);
		pending = KERNEL_READ(__u64, pending, at->return_next);
	}
}

/* Changes the registers at a return instruction into those after it. */
static __always_inline void registers_return(void *registers)
{
	__u64 caller = stack_entry_caller(registers);
#ifdef __TARGET_ARCH_x86
	struct pt_regs *saved = registers;

	saved->rip = caller;
	saved->rsp += (__u16)saved->cs == CODE_SEGMENT_32 ? 4 : 8;
#else
	((struct user_pt_regs *)registers)->pc = caller;
#endif
}

/*
 * Changes the registers at a probe that has been moved into those at the place that it stands for.
 */
static __always_inline void registers_put_back(void *ctx __attribute__((unused)),
					       void *registers __attribute__((unused)))
{
#ifdef __TARGET_ARCH_x86
	__u64 cookie = bpf_get_attach_cookie(ctx);
	struct pt_regs *saved = registers;

	saved->rip += placement_code_shift(cookie);
	saved->rsp += placement_stack_shift(cookie);
#endif
}

static __always_inline __u32 stack_copy_user(void *ctx, struct record *record, __u32 slot,
					     __u32 size, __u32 extras)
{
	struct stack_copy *copy = (struct stack_copy *)((char *)record + size);
	char *bytes = (char *)(copy + 1);
	__u64 readable = 0, length = 0, done = 0;

	record->slots[slot] = SLOT(size, 0);
	bpf_probe_read_kernel(copy->registers, REGISTERS_SIZE,
			      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	if (!registers_are_user(copy->registers))
		return size;
	if (extras & EXTRAS_PLACED)
		registers_put_back(ctx, copy->registers);
	if (extras & EXTRAS_AT_USER_EXIT)
		registers_return(copy->registers);

	stack_spans_find(copy, STACK_POINTER(copy->registers));

	volatile struct stack_span *span = &copy->spans[SPAN_OWN];
	__u64 top = span->start, room = span->end - top, piece = ~top % STACK_PIECE_SIZE;

	OPAQUE(piece);
	piece = piece % STACK_PIECE_SIZE + 1;

	/* Arithmetic in place of branches, of which the verifier would walk every combination. */
#pragma unroll
	for (int i = 0; i < STACK_PIECES; i++) {
		long failed = (long)(room - done - 1) >> 63;

		OPAQUE(failed);
		failed |= bpf_probe_read_user(bytes + done, piece & ~failed, (char *)top + done) >>
			  63;
		OPAQUE(failed);
		done += piece;
		piece = STACK_PIECE_SIZE;
		readable |= ~failed & 1 << i;
		length = (length & failed) | (done & ~failed);
	}
	copy->serial = 0;
	span->start += done;
	if (!(extras & EXTRAS_ONE_RECORD))
		stack_pages_send(copy);
	if (length > room)
		length = room;
	OPAQUE(length);
	if (length > (__u64)STACK_PIECES * STACK_PIECE_SIZE)
		return size;
	copy->readable = readable;
	copy->at_entry = !!(extras & EXTRAS_AT_USER_ENTRY);
	stack_copy_returns(copy);
	record->flags |= RECORD_RAW_STACK;
	record->slots[slot] = SLOT(size, sizeof(*copy) + length);
	return size + sizeof(*copy) + length;
}

static __always_inline __u32 stack_add_user(void *ctx, struct record *record, __u32 slot,
					    __u32 size, __u32 extras)
{
	/* A scheduler event that names a traced task may fire in one that is not traced. */
	if (!thread_followed(bpf_get_current_pid_tgid())) {
		record->fault |= 1ULL << slot;
		record->cut |= 1ULL << slot;
		record->slots[slot] = 0;
		return size;
	}
	if (config.copies_stacks)
		return stack_copy_user(ctx, record, slot, size, extras);

	__u64 *frames = (__u64 *)((char *)record + size);

	size = stack_walk(ctx, record, slot, size, config.stack_depth * 8, BPF_F_USER_STACK,
			  extras & EXTRAS_AT_USER_ENTRY ? stack_entry_caller(ctx) : 0);
	if (extras & EXTRAS_AT_USER_EXIT)
		frames[1] = stack_entry_caller(ctx);
	return size;
}
