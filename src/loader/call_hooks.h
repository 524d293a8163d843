/*
 * How a program comes to run at the entry and the exit of every system call.
 *
 * The raw tracepoints are cheapest. But the kernel skips a program there while that same program
 * is active on the CPU, and recent kernels let it be preempted. The tasks that run next on that CPU
 * then go unseen until the preempted one resumes. bpf_preempt_disable() is no cure: the pending
 * preemption happens at the matching bpf_preempt_enable(), which is still inside the program.
 *
 * perf's events of the same tracepoints run their programs with preemption off, so those are used
 * on such a kernel. Their context has the number in its second word as well, but a result in its
 * third, and no registers. A program must return 1, or it hides the event from perf's other users.
 */
#pragma once

#include <linux/bpf.h>

#include "loader/attach.h"

enum call_hook {
	HOOK_ENTER,
	HOOK_EXIT,
	/* Stands for the exit of a thread's last call; use nothing of its context. */
	HOOK_TASK_EXIT,
};

/* The answer stays the same for the life of a loader. */
bool calls_go_through_perf(struct loader *loader);

static inline enum bpf_prog_type call_program_type(struct loader *loader)
{
	return calls_go_through_perf(loader) ? BPF_PROG_TYPE_TRACEPOINT
					     : BPF_PROG_TYPE_RAW_TRACEPOINT;
}

/* The program is of call_program_type(). */
struct sonde_error *attach_call_hook(struct loader *loader, struct links *links, int program,
				     enum call_hook hook);
