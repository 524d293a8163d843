/* Kernel side: reads the contexts that only sessions record, of the current task and CPU. */
#pragma once

#include "bpf/context_layout.h"
#include "bpf/task.h"

#define OVERFLOW_ID 65534
#define ID_EXTENTS_INLINE 5
#define PREEMPT_COUNT_MASK 0x7fffffff
#define INTERRUPTS_OFF_SHIFT 16 /* the bits from here on count hard interrupts */

#define X86_FLAGS_OFFSET 144 /* in struct pt_regs */
#define X86_INTERRUPT_FLAG_SHIFT 9

/*
 * A kprobe's trap counts as an NMI and a hard interrupt. The newest kernels keep those higher up.
 */
#define TRAP_COUNT 0x110000
#define NEWER_TRAP_COUNT (TRAP_COUNT << 8)

/* Each is made only for a program that refers to it. */
extern const volatile struct context_offsets context_offsets;
extern const volatile struct preempt_place preempt_place;
extern struct bpf_map perf_counters;

struct id_search {
	__u64 extents;
	__u32 id, mapped;
};

static long id_extent_try(__u32 index, struct id_search *search)
{
	struct id_extent {
		__u32 first, lower_first, count;
	} extent = KERNEL_READ(struct id_extent, search->extents, index * sizeof(struct id_extent));

	if (search->id - extent.lower_first >= extent.count)
		return 0;
	search->mapped = search->id - extent.lower_first + extent.first;
	return 1;
}

static __always_inline __u32 id_in_namespace(__u64 cred, __u32 id,
					     const volatile struct id_map_offsets *map)
{
	__u64 namespace = KERNEL_READ(__u64, cred, context_offsets.cred_user_ns);
	__u32 count = KERNEL_READ(__u32, namespace, map->count);
	struct id_search search = { namespace + map->extents, id, OVERFLOW_ID };

	if (count > ID_EXTENTS_INLINE)
		search.extents = KERNEL_READ(__u64, namespace, map->many_extents);
	bpf_loop(count, id_extent_try, &search, 0);
	return search.mapped;
}

static __always_inline __u64 task_pid_namespace(__u64 task)
{
	__u64 pid = task_pid(task);

	return pid_at_level(pid, pid_level(pid)).ns;
}

/* 0 if the parent lies outside the task's PID namespace. */
static __always_inline __u32 parent_own_id(__u64 task)
{
	__u64 parent = KERNEL_READ(__u64, task, config.offsets.task_real_parent);
	__u64 pid = task_pid(task_leader(parent));
	__u32 level = pid_level(task_pid(task));

	if (pid_level(pid) < level)
		return 0;

	struct upid id = pid_at_level(pid, level);

	return id.ns == task_pid_namespace(task) ? id.nr : 0;
}

/* Some kernels forbid migration once more around a tracepoint's program, so 1 tells nothing. */
static __always_inline __s64 migratable_at(__u16 depth)
{
	return depth == 1 ? CONTEXT_UNKNOWN : !depth;
}

/*
 * The other ways to probe a kernel function forbid migration and preemption in differing measure.
 */
static __always_inline bool state_is_hidden(__u32 extras)
{
	return extras & EXTRAS_IN_KERNEL_FUNCTION && !(extras & EXTRAS_WITH_FLAGS);
}

/* One of the contexts before CONTEXT_PREEMPTIBLE. `extras` says where the probe is. */
static __noinline __s64 task_context_read(__u64 kind, __u32 extras)
{
	__u64 task = bpf_get_current_task();

	OPAQUE(kind);
	if (kind >= CONTEXT_PREEMPTIBLE)
		return CONTEXT_UNKNOWN;
	if (kind == CONTEXT_VPPID)
		return parent_own_id(task);

	const volatile struct context_place *place = &context_offsets.places[kind];
	__u32 member = place->member;

	if (!member)
		return CONTEXT_UNKNOWN;
	if (kind == CONTEXT_MIGRATABLE && state_is_hidden(extras))
		return CONTEXT_UNKNOWN;
	if (kind == CONTEXT_MIGRATABLE)
		return extras & (EXTRAS_AT_TRACEPOINT | EXTRAS_IN_KERNEL_FUNCTION)
			       ? migratable_at(KERNEL_READ(__u16, task, member))
			       : 1;
	if (kind == CONTEXT_PID_NS)
		return KERNEL_READ(__u32, task_pid_namespace(task), member);

	bool is_proxied = kind >= CONTEXT_CGROUP_NS && kind <= CONTEXT_UTS_NS;
	__u64 owner = KERNEL_READ(
		__u64, task, is_proxied ? context_offsets.task_nsproxy : context_offsets.task_cred);

	/* A task that is exiting has no nsproxy, and so its namespaces are 0. */
	if (kind >= CONTEXT_CGROUP_NS)
		return KERNEL_READ(__u32, KERNEL_READ(__u64, owner, place->pointer), member);

	__u32 id = KERNEL_READ(__u32, owner, member);

	if (kind < CONTEXT_VUID)
		return id;
	return id_in_namespace(owner, id,
			       kind < CONTEXT_VGID ? &context_offsets.uid_map
						   : &context_offsets.gid_map);
}

/* One of the others. Only a kprobe sees the CPU's interrupt flag; LTTng's -1 says "unknown". */
static __noinline __s64 preempt_context_read(void *ctx, __u64 kind, __u32 extras)
{
	__u64 base = bpf_get_current_task();

	if (preempt_place.task_fair_queue)
		base = KERNEL_READ(__u64, KERNEL_READ(__u64, base, preempt_place.task_fair_queue),
				   preempt_place.fair_queue_owner);

	__u64 word = KERNEL_READ(__u64, base, preempt_place.offset);
	__u32 count = word & PREEMPT_COUNT_MASK;

	if (kind == CONTEXT_NEED_RESCHEDULE)
		return !(word & preempt_place.no_reschedule_bit);
	if (state_is_hidden(extras))
		return kind == CONTEXT_INTERRUPTIBLE ? -1 : CONTEXT_UNKNOWN;
	if (!(extras & (EXTRAS_AT_TRACEPOINT | EXTRAS_IN_KERNEL_FUNCTION)))
		return 1;
	if (kind == CONTEXT_INTERRUPTIBLE && extras & EXTRAS_WITH_FLAGS)
		return KERNEL_READ(__u64, ctx, X86_FLAGS_OFFSET) >> X86_INTERRUPT_FLAG_SHIFT & 1;
	if (kind == CONTEXT_INTERRUPTIBLE)
		return extras & EXTRAS_INTERRUPTS_OFF || count >> INTERRUPTS_OFF_SHIFT ? 0 : -1;
	if (extras & EXTRAS_WITH_FLAGS && (count == TRAP_COUNT || count == NEWER_TRAP_COUNT))
		return preempt_place.is_counted ? 1 : CONTEXT_UNKNOWN;
	/* Any other probe itself adds 1, unless the kernel was built to keep no such count. */
	return count ? count == 1 : CONTEXT_UNKNOWN;
}

/* `fails` is 0 or 1. It has no branch, so that the verifier's paths do not multiply. */
static __always_inline void context_put(struct record *record, __u32 slot, __s64 value, __u64 fails)
{
	OPAQUE(fails);
	record->slots[slot] = value & (fails - 1);
	record->fault |= fails << slot;
}

/* Not every type of program may call bpf_perf_event_read_value(). An error here is negative. */
static __noinline int perf_counter_put(struct record *record, __u32 slot, __u32 counter)
{
	__u32 index = counter * config.cpu_count + bpf_get_smp_processor_id();
	__u64 count = bpf_perf_event_read(&perf_counters, index);

	context_put(record, slot, count, count >> 63);
	return 0;
}

static __noinline int contexts_put(void *ctx, struct record *record, __u32 slot, __u32 extras)
{
#pragma nounroll
	for (__u32 kind = 0; kind < CONTEXT_KINDS; kind++) {
		__s64 value = CONTEXT_UNKNOWN;

		if (!(config.context_kinds >> kind & 1))
			continue;
		if (kind < CONTEXT_PREEMPTIBLE)
			value = task_context_read(kind, extras);
		else if (config.context_kinds >> CONTEXT_PREEMPTIBLE)
			value = preempt_context_read(ctx, kind, extras);
		context_put(record, slot++, value, (value ^ value >> 1) >> CONTEXT_UNKNOWN_BIT & 1);
	}
	return 0;
}

/* Fills the slots of the tracer's contexts and counters, and returns the next slot. */
static __always_inline __u32 record_add_contexts(void *ctx, struct record *record, __u32 slot,
						 __u32 extras)
{
	if (config.context_kinds)
		contexts_put(ctx, record, slot, extras);
	slot += config.context_count;
#pragma unroll
	for (__u32 i = 0; i < PERF_COUNTERS_MAX; i++)
		if (config.counter_count > i)
			perf_counter_put(record, slot + i, i);
	return slot + config.counter_count;
}
