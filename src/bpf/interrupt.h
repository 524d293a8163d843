/* Kernel side: whether a program runs in an interrupt, and so not on the current task's behalf. */
#pragma once

#include "bpf/kernel.h"

#define SERVING_SOFTIRQ 0x100

/* The kernel's preempt_count(), for which there is no helper. It is 0 if it cannot be found. */
static __always_inline __u32 preempt_count_read(struct task_struct *task)
{
#ifdef __TARGET_ARCH_x86
	__u64 base = KERNEL_READ(__u64, state.per_cpu_offsets,
				 bpf_get_smp_processor_id() * sizeof(base));

	(void)task;
	return base ? KERNEL_READ(__u32, base, state.cpu_preempt_count) : 0;
#else
	return state.task_preempt_count ? KERNEL_READ(__u32, task, state.task_preempt_count) : 0;
#endif
}

/*
 * The count of hard interrupts starts at bit 16, or in the newest kernels at bit 24, and that of
 * NMIs follows it. An NMI raises both. So does the trap of a kprobe, which is no interrupt.
 */
static __always_inline bool in_interrupt(struct task_struct *task, bool may_be_trap)
{
	__u32 count = preempt_count_read(task);
	__u32 hard = (count >> 16 & 0xf) + (count >> 24 & 0xf);
	__u32 nmi = (count >> 20 & 0xf) + (count >> 28 & 0x7);

	return count & SERVING_SOFTIRQ || hard > (may_be_trap ? nmi : 0);
}
