/*
 * The contexts that only sessions record, and where the kernel keeps them. Both sides include this.
 */
#pragma once

#include <linux/types.h>

/* In the order of their fields in a record. */
enum session_context {
	CONTEXT_VPPID,

	CONTEXT_EUID,
	CONTEXT_SUID,
	CONTEXT_EGID,
	CONTEXT_SGID,

	/* As the task's user namespace sees them. */
	CONTEXT_VUID,
	CONTEXT_VEUID,
	CONTEXT_VSUID,
	CONTEXT_VGID,
	CONTEXT_VEGID,
	CONTEXT_VSGID,

	/* The inode numbers of the task's namespaces. */
	CONTEXT_CGROUP_NS,
	CONTEXT_IPC_NS,
	CONTEXT_MNT_NS,
	CONTEXT_NET_NS,
	CONTEXT_TIME_NS,
	CONTEXT_UTS_NS,
	CONTEXT_PID_NS,
	CONTEXT_USER_NS,

	CONTEXT_MIGRATABLE,

	/* These come from the CPU's count of what forbids preemption. */
	CONTEXT_PREEMPTIBLE,
	CONTEXT_INTERRUPTIBLE,
	CONTEXT_NEED_RESCHEDULE,

	CONTEXT_KINDS
};

/* In a kernel function, only a kprobe can tell these. */
#define CONTEXTS_OF_KPROBES                                                                        \
	(1U << CONTEXT_MIGRATABLE | 1U << CONTEXT_PREEMPTIBLE | 1U << CONTEXT_INTERRUPTIBLE)

#define PERF_COUNTERS_MAX 8

/* What is read for a context that cannot be had. No context has such a value. */
#define CONTEXT_UNKNOWN_BIT 40
#define CONTEXT_UNKNOWN (1LL << CONTEXT_UNKNOWN_BIT)

/*
 * A context is the 32 bits at `member` of an object, to which the pointer at `pointer` of the
 * task's cred or nsproxy leads. `member` is 0 if the kernel has no such thing.
 */
struct context_place {
	__u32 pointer, member;
};

/* Of a struct uid_gid_map in a user namespace. */
struct id_map_offsets {
	__u32 count, extents, many_extents;
};

struct context_offsets {
	__u32 task_cred, task_nsproxy, cred_user_ns;
	struct id_map_offsets uid_map, gid_map;
	struct context_place places[CONTEXT_KINDS];
};

/*
 * Where the count of what forbids preemption lies: at `offset` from the task, or from its CPU's run
 * queue. That is per-CPU data too, and a program can reach it with no address from kallsyms.
 */
struct preempt_place {
	__u32 task_fair_queue, fair_queue_owner; /* the way to the run queue, or 0 */
	__s64 offset;
	__u64 no_reschedule_bit; /* the kernel clears it when it wants the CPU back */
	__u64 is_counted;	 /* it is known that locks and the like add to the count */
};
