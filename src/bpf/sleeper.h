/* A thread as a task iterator finds it, and what the iterator is asked. Both sides include this. */
#pragma once

#include "bpf/config.h"
#include "bpf/syscall_index.h"

#define SLEEPER_NOTE_WORDS 32

/* In the order of enum extra. */
enum sleeper_context {
	SLEEPER_PPID,
	SLEEPER_VPID,
	SLEEPER_VTID,
	SLEEPER_PRIO,
	SLEEPER_NICE,
	SLEEPER_UID,
	SLEEPER_GID,
	SLEEPER_CGROUP,
	SLEEPER_CONTEXTS,
};

struct sleeper {
	__u32 pid, tid, cpu;
	__u32 state; /* the kernel's TASK_ bits; 0 if it runs, and then the rest may be stale */
	char comm[COMM_SIZE];
	__u64 contexts[SLEEPER_CONTEXTS];
	__u64 task; /* the address of its struct task_struct */

	/* It has not run between two looks if both find it off the CPU, with the same count. */
	__u64 switches;
	__u8 is_on_cpu;

	/* A thread that is stopped, by a signal or a debugger, is in no call. */
	__u8 in_call, is_compat;
	__u8 has_user_mode; /* a kernel thread's registers mean nothing */
	__u32 number;
	__u64 arguments[SYSCALL_ARGUMENTS];

	__u64 registers[STACK_REGISTERS_SIZE / 8]; /* struct pt_regs of user mode */
	__u64 note[SLEEPER_NOTE_WORDS];		   /* from sleeper_visit() */
};

enum sleeper_question {
	ASK_THREAD,	  /* the answer is a struct sleeper */
	ASK_KERNEL_STACK, /* addresses, innermost first */
	ASK_MEMORY,	  /* `size` bytes at `address`, or nothing */
	ASK_KERNEL_MEMORY,
};

struct sleeper_exchange {
	__u32 question, size;
	__u32 ignores_scope;
	__u64 address;
	__u64 order[SLEEPER_NOTE_WORDS]; /* for sleeper_visit() */
	union {
		struct sleeper thread;
		__u8 bytes[STACK_PIECE_SIZE];
	} answer;
};

struct sleeper_settings {
	__u32 has_visitor;

	/* Where members lie in the kernel's structs. */
	__u32 task_state, task_cpu, task_cred, cred_uid, cred_gid;
	__u32 task_yields, task_preemptions, task_on_cpu;
	struct cgroup_offsets cgroups;
};

#ifdef __bpf__
struct task_struct;

/*
 * Whoever keeps state of their own about threads can supply this routine. It may fill in the
 * thread's `note`, and returns whether the thread is listed.
 */
int sleeper_visit(struct task_struct *task, struct sleeper *thread, const __u64 *order);
#endif
