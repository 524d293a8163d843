/* Kernel side: a task's ids in PID namespaces, and whether it is in the tracer's scope. */
#pragma once

#include "bpf/kernel.h"

/* An xarray's entry points to a node if its low bits are these. */
#define XA_NODE_TAG 2
#define XA_CHUNK_SIZE 64
#define XA_DEPTH_MAX 4 /* for TASK_ID_LIMIT */

extern struct id_set followed; /* threads */
extern struct id_set ignored;  /* processes */
extern struct bpf_map owners;

/* As in the kernel's struct pid, which ends with one for each level of namespace. */
struct upid {
	int nr;
	__u64 ns;
};

/* A member of the current task. The verifier knows its type, so this takes no helper. */
#define TASK_MEMBER(type, task, offset) (*(type const volatile *)((char *)(task) + (offset)))

#ifdef __TARGET_ARCH_x86
#define MODE_COMPAT 0x2 /* TS_COMPAT, in thread_info.status */
#else
#define MODE_COMPAT (1 << 22) /* TIF_32BIT, in thread_info.flags */
#endif

/* The kernel sets this for each system call, so it is right for int $0x80 too. */
static __always_inline bool call_is_compat(struct task_struct *task)
{
	return TASK_MEMBER(__u32, task, config.offsets.task_mode) & MODE_COMPAT;
}

static __always_inline __u64 task_pid(__u64 task)
{
	return KERNEL_READ(__u64, task, config.offsets.task_thread_pid);
}

static __always_inline __u64 task_leader(__u64 task)
{
	return KERNEL_READ(__u64, task, config.offsets.task_group_leader);
}

static __always_inline __u32 pid_level(__u64 pid)
{
	return KERNEL_READ(__u32, pid, config.offsets.pid_level);
}

static __always_inline struct upid pid_at_level(__u64 pid, __u32 level)
{
	return KERNEL_READ(struct upid, pid,
			   config.offsets.pid_numbers + level * sizeof(struct upid));
}

/* A thread's id as it sees it itself. */
static __always_inline __u32 task_own_id(__u64 task)
{
	__u64 pid = task_pid(task);

	return pid_at_level(pid, pid_level(pid)).nr;
}

/*
 * An id as the tracer sees it, or 0 if it lies outside the tracer's namespace.
 * bpf_get_ns_current_pid_tgid() will not do: it fails for a task in a nested namespace.
 */
static __always_inline __u32 pid_visible_id(__u64 pid, __u32 own_level)
{
	__u32 level = state.namespace_level;

	if (own_level < level)
		return 0;

	struct upid id = pid_at_level(pid, level);

	return id.ns == state.namespace ? id.nr : 0;
}

static __always_inline __u32 task_visible_id(__u64 task)
{
	if (!config.in_namespace)
		return KERNEL_READ(__u32, task, config.offsets.task_pid);

	__u64 pid = task_pid(task);

	return pid_visible_id(pid, pid_level(pid));
}

/* The same for a task whose type the verifier knows, which saves most of the helper calls. */
static __always_inline __u32 typed_task_visible_id(const void *task)
{
	const void *pid = task ? TASK_MEMBER(void *, task, config.offsets.task_thread_pid) : NULL;

	return pid ? pid_visible_id((__u64)pid, TASK_MEMBER(__u32, pid, config.offsets.pid_level))
		   : 0;
}

/* The ids of the current task and its process, in the tracer's namespace. */
static __always_inline void task_ids_read(struct task_struct *task, __u32 *pid, __u32 *tid)
{
	const volatile struct kernel_offsets *at = &config.offsets;

	if (config.in_namespace) {
		const void *leader = TASK_MEMBER(void *, task, at->task_group_leader);

		*tid = typed_task_visible_id(task);
		*pid = leader == task ? *tid : typed_task_visible_id(leader);
	} else {
		*pid = TASK_MEMBER(__u32, task, at->task_tgid);
		*tid = TASK_MEMBER(__u32, task, at->task_pid);
	}
}

/* The kernel's idr_find() over a namespace's ids. Gives a struct pid, or 0. */
static __always_inline __u64 namespace_find(const volatile struct id_offsets *at, __u64 namespace,
					    __u32 id)
{
	__u64 entry = KERNEL_READ(__u64, namespace, at->namespace_ids);

	for (int depth = 0; depth < XA_DEPTH_MAX && (entry & 3) == XA_NODE_TAG; depth++) {
		__u64 node = entry - XA_NODE_TAG;
		__u32 index = (id >> KERNEL_READ(__u8, node, at->node_shift)) % XA_CHUNK_SIZE;

		entry = KERNEL_READ(__u64, node, at->node_slots + index * sizeof(entry));
	}
	return entry;
}

static __always_inline __u64 *id_set_word(struct id_set *set, __u64 id)
{
	OPAQUE(id);
	return &set->words[id % TASK_ID_LIMIT / 64];
}

static __always_inline bool id_set_has(struct id_set *set, __u32 id)
{
	return *(volatile __u64 *)id_set_word(set, id) >> id % 64 & 1;
}

/* Whether the scope takes in the thread with this kernel id. True where it names no tasks. */
static __always_inline bool thread_followed(__u32 kernel_tid)
{
	if (config.by_task || (config.changeable && state.by_task))
		return id_set_has(&followed, kernel_tid);
	return true;
}

/* Newer kernels find the current task with no call, unlike its ids. */
static __always_inline bool task_followed(struct task_struct *task)
{
	return thread_followed(TASK_MEMBER(__u32, task, config.offsets.task_pid));
}

/* Sleepable programs may not use the map that bpf_current_task_under_cgroup() needs. */
static __always_inline bool cgroup_selected(void)
{
#pragma nounroll
	for (int level = 0; level < CGROUP_DEPTH_MAX; level++) {
		__u64 id = bpf_get_current_ancestor_cgroup_id(level);

		if (id == state.cgroup)
			return true;
		if (!id)
			break;
	}
	return false;
}

static __always_inline bool owner_listed(__u64 key)
{
	return bpf_map_lookup_elem(&owners, &key);
}

/* Whether it belongs to the tracer, or to a process that carries the tracer's output. */
static __always_inline bool task_ignored(struct task_struct *task)
{
	return config.ignores &&
	       id_set_has(&ignored, TASK_MEMBER(__u32, task, config.offsets.task_tgid));
}

/* Whether tracing is on, and the current user, CPU and cgroup are in the scope. */
static __always_inline bool setting_selected(void)
{
	if (!state.on)
		return false;
	if (config.by_uid && (__u32)bpf_get_current_uid_gid() != config.uid)
		return false;
	if (config.by_cpu) {
		struct cpu_state *cpu = cpu_state_of(bpf_get_smp_processor_id());

		if (!cpu || !cpu->selected)
			return false;
	}
	if (config.changeable) {
		if (state.by_uid && !owner_listed(OWNER_UID((__u32)bpf_get_current_uid_gid())))
			return false;
		if (state.by_gid && !owner_listed(OWNER_GID(bpf_get_current_uid_gid() >> 32)))
			return false;
	}
	return !config.by_cgroup || cgroup_selected();
}

/* All of task_selected() but the followed threads. */
static __always_inline bool context_selected(struct task_struct *task)
{
	return !task_ignored(task) && setting_selected();
}

/* Whether tracing is on and the current task is in the scope. */
static __always_inline bool task_selected(struct task_struct *task)
{
	return task_followed(task) && context_selected(task);
}
