/*
 * Kernel side: builds records and sends them to the tracer.
 *
 *	if (!task_selected(bpf_get_current_task_btf()))
 *		return 0;
 *	record = scratch_claim(&scratch);
 *	if (!record)
 *		return record_lost(LOST_NO_MEMORY), 0;
 *	record_begin(record, source, event);
 *	...
 *	record_submit(record, record_add_extras(ctx, record, slot_count, size, extras));
 *	scratch_release(record);
 *
 * The verifier must know from the caller that every size and slot lies within the record's
 * memory, with room for EXTRAS_SIZE_MAX(extras) to spare.
 */
#pragma once

#include "bpf/context.h"
#include "bpf/stack.h"
#include "bpf/task.h"

#define MAX_RT_PRIO 100
#define DEFAULT_PRIO 120

/* A few rings are separate maps, since an update of a map of maps waits for a grace period. */
#define EACH_RING(X)                                                                               \
	X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define RING_DECLARE(number) extern struct bpf_map ring##number;
EACH_RING(RING_DECLARE)
extern struct bpf_map ring_table;

/*
 * Memory from a map that scratch_map_new() made, or NULL if every slot is taken. A plain per-CPU
 * buffer will not do: any program can be interrupted, and some are preempted or sleep.
 */
static __always_inline void *scratch_claim(struct bpf_map *map)
{
	struct cpu_state *cpu = cpu_state_of(bpf_get_smp_processor_id());
	__u32 key = cpu ? cpu->seat * SCRATCH_OWN : 0;

#pragma nounroll
	for (int tries = 0; tries < SCRATCH_TRIES; tries++, key++) {
		struct scratch_header *slot = bpf_map_lookup_elem(map, &key);

		if (slot && !__sync_lock_test_and_set(&slot->busy, 1))
			return slot + 1;
	}
	return NULL;
}

static __always_inline void scratch_release(void *memory)
{
	struct scratch_header *slot = (struct scratch_header *)memory - 1;

#ifdef __TARGET_ARCH_x86
	/* Here every store has release order. */
	asm volatile("" ::: "memory");
	*(volatile __u64 *)&slot->busy = 0;
#else
	__sync_lock_test_and_set(&slot->busy, 0);
#endif
}

/* Fills in the header from `source` to `comm`. `task` is the current one. */
static __always_inline void record_begin_for(struct record *record, struct task_struct *task,
					     __u32 cpu, __u16 source, __u16 event)
{
	const volatile struct kernel_offsets *at = &config.offsets;

	record->source = source;
	record->event = event;
	task_ids_read(task, &record->pid, &record->tid);
	record->cpu = cpu;
	record->flags = 0;
	((__u64 *)record->comm)[0] = TASK_MEMBER(__u64, task, at->task_comm);
	((__u64 *)record->comm)[1] = TASK_MEMBER(__u64, task, at->task_comm + sizeof(__u64));
}

/* Fills in the header, all but the size. */
static __always_inline void record_begin(struct record *record, __u16 source, __u16 event)
{
	record->time = bpf_ktime_get_ns();
	record->fault = 0;
	record->cut = 0;
	record_begin_for(record, bpf_get_current_task_btf(), bpf_get_smp_processor_id(), source,
			 event);
}

/*
 * Fills the slots from `slot` on with a set of enum extra, perhaps with an EXTRAS_AT flag.
 * `size` is the record's so far, those slots included. Returns the new size. The verifier should
 * know `extras` as a constant, or it has every combination to walk.
 */
static __always_inline __u32 record_add_extras(void *ctx, struct record *record, __u32 slot,
					       __u32 size, __u32 extras)
{
	const volatile struct kernel_offsets *at = &config.offsets;

	if (!extras)
		return size;

	__u64 task = bpf_get_current_task();

	if (extras & EXTRA_PPID)
		record->slots[slot++] = task_visible_id(
			task_leader(KERNEL_READ(__u64, task, at->task_real_parent)));
	if (extras & EXTRA_VPID)
		record->slots[slot++] = task_own_id(task_leader(task));
	if (extras & EXTRA_VTID)
		record->slots[slot++] = task_own_id(task);
	if (extras & EXTRA_PRIO)
		record->slots[slot++] = KERNEL_READ(int, task, at->task_prio) - MAX_RT_PRIO;
	if (extras & EXTRA_NICE)
		record->slots[slot++] = KERNEL_READ(int, task, at->task_static_prio) - DEFAULT_PRIO;
	if (extras & EXTRA_UID)
		record->slots[slot++] = (__u32)bpf_get_current_uid_gid();
	if (extras & EXTRA_GID)
		record->slots[slot++] = bpf_get_current_uid_gid() >> 32;
	if (extras & EXTRA_CGROUP)
		record->slots[slot++] = bpf_get_current_cgroup_id();
	if (extras & EXTRA_CONTEXTS)
		slot = record_add_contexts(ctx, record, slot, extras);
	if (extras & EXTRA_KERNEL_STACK)
		size = stack_add_kernel(ctx, record, slot++, size, extras);
	if (extras & EXTRA_USER_STACK)
		size = stack_add_user(ctx, record, slot, size, extras);
	return size;
}

/* Counts an event that will never reach a ring. */
static __always_inline void record_lost(enum loss_cause cause)
{
	struct cpu_state *cpu = cpu_state_of(bpf_get_smp_processor_id());

	if (cpu)
		__sync_fetch_and_add(&cpu->lost[cause], 1);
}

static __always_inline struct bpf_map *ring_of(__u32 seat)
{
	__u32 ring = seat & config.ring_mask;

	if (config.ring_mask >= NAMED_RINGS) {
		__u32 key = ring;

		return bpf_map_lookup_elem(&ring_table, &key) ?: &ring0;
	}

	/* The first test is settled when this is linked, and drops the cases of absent rings. */
#define RING_CASE(number)                                                                          \
	if (config.ring_mask == (number) || ring == (number))                                      \
		return &ring##number;

	EACH_RING(RING_CASE)
	return &ring0;
}

/* Has the reader run its sources' ticks now, with a record that it never sees. */
static __always_inline void reader_wake(void)
{
	void *nothing = bpf_ringbuf_reserve(&ring0, sizeof(__u64), 0);

	if (nothing)
		bpf_ringbuf_discard(nothing, BPF_RB_FORCE_WAKEUP);
}

/* Deep stacks may take only one `part` of a ring, so that they are cut before any event is lost. */
static __always_inline bool stack_page_put(struct bpf_map *ring, __u64 part, __u64 serial,
					   __u64 address)
{
	struct record *record = NULL;

	if (bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) <
	    bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / part)
		record = bpf_ringbuf_reserve(ring, sizeof(*record) + sizeof(struct stack_page), 0);
	if (!record)
		return false;

	struct stack_page *page = (struct stack_page *)(record + 1);

	record->flags = RECORD_STACK_PAGE;
	page->serial = serial;
	page->address = address;

	/*
	 * A large frame may have pages that were never touched, and the stack goes on after them.
	 */
	if (bpf_probe_read_user(page->bytes, sizeof(page->bytes), (void *)address))
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

static __always_inline bool stack_page_send(__u64 serial, __u64 address)
{
	struct cpu_state *cpu = cpu_state_of(bpf_get_smp_processor_id());

	if (!cpu || !stack_page_put(ring_of(cpu->seat), 4, serial, address))
		return false;
	cpu->unannounced += sizeof(struct stack_page);
	return true;
}

/* Sets the record's size and sends it. Returns false if the ring is full. */
static __always_inline bool record_send(struct record *record, __u32 size)
{
	struct cpu_state *cpu = cpu_state_of(record->cpu);
	__u64 wake = BPF_RB_NO_WAKEUP;

	if (!cpu)
		return false;

	struct bpf_map *grown = NULL;
	__u32 wake_bytes = config.wake_bytes;

	if (config.rings_grow) {
		grown = bpf_map_lookup_elem(&ring_table, &cpu->seat);
		wake_bytes = grown ? wake_bytes : GROWTH_WAKE_BYTES;
	}

	/* A race for this count only moves a wake-up, and the reader has a timer besides. */
	cpu->unannounced += size;
	if (cpu->unannounced >= wake_bytes) {
		cpu->unannounced = 0;
		wake = BPF_RB_FORCE_WAKEUP;
	}
	record->size = size;
	return !bpf_ringbuf_output(grown ?: ring_of(cpu->seat), record, size, wake);
}

/* The same, but a record that is not sent is counted as lost. */
static __always_inline bool record_submit(struct record *record, __u32 size)
{
	if (record_send(record, size))
		return true;
	record_lost(LOST_BUFFER_FULL);
	return false;
}
