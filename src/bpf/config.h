/* What the tracer and its kernel-side programs share. Both sides include this. */
#pragma once

#include "bpf/layout.h"
#include "bpf/loss.h"
#include "bpf/stack_copy.h"

#define NAMED_RINGS 16		 /* a run with more has them in the map `ring_table` */
#define GROWTH_WAKE_BYTES 131072 /* so much in a ring that can grow asks for the larger one */
#define CGROUP_DEPTH_MAX 32
#define STACK_DEPTH_MAX 127    /* the default of kernel.perf_event_max_stack */
#define UNWOUND_DEPTH_MAX 3072 /* as many addresses as fit where the copy of the stack was */
#define TASK_ID_LIMIT 4194304  /* the kernel's PID_MAX_LIMIT */

/* The way from a task to its cgroup and that one's ancestors. All are 0 on a kernel with none. */
struct cgroup_offsets {
	__u32 task_cgroups, set_cgroup, cgroup_parent, cgroup_node, node_id;
};

/* The way from an id to its task. */
struct id_offsets {
	__u32 namespace_ids, node_shift, node_slots, pid_tasks, task_pid_links;
};

/* Where members lie in the running kernel's structs, in bytes. */
struct kernel_offsets {
	__u32 task_pid, task_tgid, task_comm, task_thread_pid, task_group_leader, task_real_parent;
	__u32 task_prio, task_static_prio, task_mode;
	__u32 pid_level, pid_numbers;

	/* Set only where stacks are copied. `task_utask` is 0 on a kernel without user probes. */
	__u32 mm_start_code, mm_end_code, mm_start_brk, mm_brk, mm_mmap_base, mm_exec_vm;
	__u32 task_mm, mm_start_stack, task_thread_pointer, task_signal_stack, task_signal_size;
	__u32 task_utask, utask_returns, return_stack, return_address, return_next;

	/* Set only on arm64, where the kernel has return probes. */
	__u32 task_kretprobes, kretprobe_link, kretprobe_frame, kretprobe_address;

	struct cgroup_offsets cgroups; /* set only where the target is a cgroup */

	struct id_offsets ids; /* set only in a PID namespace */
};

/*
 * Frozen before any program loads, so that it is linked in as constants and dead code is dropped.
 */
struct config {
	__u8 by_task;	   /* only the threads in `followed` */
	__u8 by_uid;	   /* only `uid` */
	__u8 by_cpu;	   /* only the CPUs that are `selected` */
	__u8 by_cgroup;	   /* only the state's `cgroup` and those below it */
	__u8 ignores;	   /* not the processes in `ignored` */
	__u8 changeable;   /* struct state says which of `followed` and `owners` apply */
	__u8 in_namespace; /* the tracer's PID namespace is not the first */
	__u8 follow_threads, follow_children;
	__u8 rings_grow; /* `ring_table` gets a larger one for each busy CPU */
	__u32 uid;
	__u32 cpu_count;

	__u32 ring_mask;  /* a CPU writes to the ring with its seat under this mask */
	__u32 wake_bytes; /* the reader is woken whenever a CPU has written so many */
	__u32 stack_depth;
	__u32 stack_pages;   /* how many a copied stack may send beyond its record */
	__u32 copies_stacks; /* user stacks are copied to unwind, not walked by frame pointers */
	__u32 context_kinds, context_count, counter_count; /* of EXTRA_CONTEXTS */
	struct kernel_offsets offsets;
};

struct state {
	__u8 on;
	__u8 by_task, by_uid, by_gid; /* of a changeable scope */
	__u32 namespace_level;
	__u64 namespace;       /* the address of the tracer's struct pid_namespace */
	__u64 cgroup;	       /* its id, which changes when a service is restarted */
	__u64 births_lost;     /* when a struct birth first found no room */
	__u32 leader_replaced; /* a process whose first thread has ended in another's exec */
	__u8 has_descendants;  /* some process is followed that was not named */

	/* Where the kernel counts the interrupts that it is serving; see interrupt.h. */
	__u32 task_preempt_count;		  /* arm64: an offset in the task */
	__u64 cpu_preempt_count, per_cpu_offsets; /* x86: addresses of symbols */
};

/* A new process of the target, by the ids of the tracer's namespace. */
struct birth {
	__u64 time;
	__u32 pid;
	__u32 memory_owner; /* the parent, if the two share their memory; else 0 */
};

struct symbol_query {
	char name[24];
	__u64 address; /* stays 0 if the kernel has no such symbol, or hides it */
};

/* A cache line of its own for each CPU. */
struct cpu_state {
	__u64 lost[LOST_CAUSES];
	__u64 updating;	   /* how many programs are adding to a script's map that alternates */
	__u32 unannounced; /* bytes since the last wake-up */
	__u32 seat;	   /* which ring and scratch slots it uses; see cpus_seat() */
	__u8 selected;
} __attribute__((aligned(64)));

/* One bit for each id of the first PID namespace. */
struct id_set {
	__u64 words[TASK_ID_LIMIT / 64];
};

/* A key of the hash map `owners`: the users and groups of a changeable scope. */
#define OWNER_UID(uid) ((__u64)(uid))
#define OWNER_GID(gid) (1ULL << 32 | (gid))

/*
 * A scratch map is an array of slots, each this header and then the bytes. A seat has SCRATCH_OWN
 * slots, and goes on into its neighbours' when programs that sleep hold them all.
 */
#define SCRATCH_OWN 4
#define SCRATCH_TRIES 16

struct scratch_header {
	__u64 busy;
};

/* These join the extras of a probe on a function's first instruction, which has no frame yet. */
#define EXTRAS_AT_USER_ENTRY (1U << 31)
#define EXTRAS_AT_KPROBE_ENTRY (1U << 30)
#define EXTRAS_AT_USER_EXIT (1U << 29) /* about to return: the stack starts with the caller */

/* This joins those of a kprobe on any instruction, but not of a return probe. */
#define EXTRAS_IN_KPROBE (1U << 28)

/* A copied stack ends with its record, and sends no further pages. */
#define EXTRAS_ONE_RECORD (1U << 27)

/* Of a user probe, whose cookie says how far it has been moved; see placement.h. */
#define EXTRAS_PLACED (1U << 25)

/* These join EXTRA_CONTEXTS where a probe is neither on a system call nor in user code. */
#define EXTRAS_AT_TRACEPOINT (1U << 24)
#define EXTRAS_IN_KERNEL_FUNCTION (1U << 23)

/* One of these may join those two. */
#define EXTRAS_WITH_FLAGS (1U << 22)	 /* a kprobe of x86-64, which has saved the CPU's flags */
#define EXTRAS_INTERRUPTS_OFF (1U << 21) /* a tracepoint that never fires with them on */

#define STACK_SIZE_MAX (8 * (STACK_DEPTH_MAX + 1))

/* The most bytes that record_add_extras() appends to a record's tail. */
#define EXTRAS_SIZE_MAX(extras)                                                                    \
	(((extras)&EXTRA_KERNEL_STACK ? STACK_SIZE_MAX : 0) +                                      \
	 ((extras)&EXTRA_USER_STACK ? STACK_COPY_SIZE_MAX : 0))
