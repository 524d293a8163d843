/* Kernel side: where each machine keeps a system call's number, arguments and ABI. */
#pragma once

#include <asm/ptrace.h>

#include "bpf/syscall_index.h"
#include "bpf/task.h"

#ifdef __TARGET_ARCH_x86
static __always_inline void arguments_read(__u64 *to, const struct pt_regs *regs, bool compat)
{
	if (compat) {
		to[0] = (__u32)regs->rbx;
		to[1] = (__u32)regs->rcx;
		to[2] = (__u32)regs->rdx;
		to[3] = (__u32)regs->rsi;
		to[4] = (__u32)regs->rdi;
		to[5] = (__u32)regs->rbp;
		/* The verifier wants each load from a kernel struct at one fixed offset. */
		asm volatile("" ::: "memory");
		return;
	}
	to[0] = regs->rdi;
	to[1] = regs->rsi;
	to[2] = regs->rdx;
	to[3] = regs->r10;
	to[4] = regs->r8;
	to[5] = regs->r9;
}

static __always_inline int number_read(const struct pt_regs *regs)
{
	return (int)regs->orig_rax;
}

/* Where uc_sigmask lies when rt_sigreturn is called. i386 has a siginfo before the ucontext. */
static __always_inline __u64 frame_mask_address(const struct pt_regs *regs, bool compat)
{
	return compat ? (__u32)regs->rsp + 12 + 128 + 108 : regs->rsp + 296;
}
#else
/* How the kernel's struct starts. The result replaces x0. */
struct pt_regs {
	struct user_pt_regs user;
	__u64 orig_x0;
	__s32 syscallno;
};

static __always_inline void arguments_read(__u64 *to, const struct pt_regs *regs, bool compat)
{
	__u64 mask = compat ? ~0U : ~0ULL;

	to[0] = regs->orig_x0 & mask;
#pragma unroll
	for (int i = 1; i < SYSCALL_ARGUMENTS; i++)
		to[i] = regs->user.regs[i] & mask;
}

static __always_inline int number_read(const struct pt_regs *regs)
{
	return regs->syscallno;
}

/* The frame starts with a siginfo, and uc_sigmask is the fourth member of the ucontext after it. */
static __always_inline __u64 frame_mask_address(const struct pt_regs *regs, bool compat)
{
	return compat ? 0 : regs->user.sp + 128 + 40;
}
#endif

static __always_inline const struct pt_regs *registers_of(struct task_struct *task)
{
	return (const struct pt_regs *)bpf_task_pt_regs(task);
}
