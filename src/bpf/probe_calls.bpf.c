/* Routines for the generated code of `sys` probes, and of a script's probes on system calls. */
#include "bpf/routine.h"
#include "bpf/syscall_index.h"

extern const __u32 call_tags[SYSCALL_INDEXES];
extern struct bpf_map call_entries, paging_scratch;

/* At sys_enter: the index of the call, or -1 if the task is not traced. */
ROUTINE int call_index(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!task_selected(task))
		return -1;
	return SYSCALL_INDEX(call_is_compat(task) ? ABI_COMPAT : ABI_NATIVE, (__u32)ctx->args[1]);
}

/* As a plain number, on which any arithmetic is allowed. */
ROUTINE __u64 call_registers(void)
{
	long registers = bpf_task_pt_regs(bpf_get_current_task_btf());

	return KERNEL_READ(__u64, &registers, 0);
}

ROUTINE __u64 call_tag(__u32 index)
{
	__u64 at = index;

	OPAQUE(at);
	if (at >= SYSCALL_INDEXES)
		return 0;
	probe_fires(&probe_state, call_tags[at]);
	return call_tags[at];
}

ROUTINE int call_suspend(struct entry *entry)
{
	struct entry *saved = bpf_task_storage_get(&call_entries, bpf_get_current_task_btf(), NULL,
						   BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!saved) {
		record_lost(LOST_NO_MEMORY);
		return 0;
	}
	entry->time = bpf_ktime_get_ns();
	entry_copy(saved, entry);
	return 0;
}

/* At sys_exit: the tag of the call that was suspended, or 0. */
ROUTINE __u64 call_resume(struct entry *entry)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!task_followed(task) || !state.on)
		return 0;

	struct entry *saved = bpf_task_storage_get(&call_entries, task, NULL, 0);

	if (!saved || !saved->tag)
		return 0;
	entry_copy(entry, saved);
	saved->tag = 0;
	entry->time = bpf_ktime_get_ns() - entry->time;
	return entry->tag;
}

/* Puts this in the place of the rehearsal's word of a cold page, and gives that word. */
static __always_inline bool cold_page_exchange(bool is_cold)
{
	struct entry *saved =
		bpf_task_storage_get(&call_entries, bpf_get_current_task_btf(), NULL, 0);
	bool was_cold = saved && saved->faults;

	if (saved)
		saved->faults = is_cold;
	return was_cold;
}

/* Whether there may be a page to bring in. The hit then need not be deferred. */
ROUTINE __u64 paging_begins(void)
{
	return !probe_config.defers_calls || cold_page_exchange(false);
}

/* Programs that wait for a page must leave the hits their memory. Without any, no hit is lost. */
ROUTINE void *paging_claim(void)
{
	void *memory = scratch_claim(&paging_scratch);

	if (!memory && probe_config.defers_calls)
		cold_page_exchange(true);
	return memory;
}

/* After a rehearsal: if that has met a cold page, keeps the hit for the call's exit and gives 1. */
ROUTINE __u64 call_defer(void *ctx, __u64 tag)
{
	struct entry *saved =
		bpf_task_storage_get(&call_entries, bpf_get_current_task_btf(), NULL, 0);

	if (!saved)
		return 0;
	saved->tag = 0;
	if (!saved->faults)
		return 0;
	*saved = (struct entry){ .time = bpf_ktime_get_ns(), .tag = tag };
	bpf_probe_read_kernel(saved->values, CALL_FIELDS_SIZE, ctx);
	probe_count(&probe_state, COUNTER_DEFERRED, 1);
	return 1;
}

/* The hit of this body that was kept, or NULL. */
ROUTINE struct entry *call_deferred(__u64 body)
{
	struct entry *saved =
		bpf_task_storage_get(&call_entries, bpf_get_current_task_btf(), NULL, 0);

	if (!saved || !state.on || (saved->tag & ~TAG_EVENT_MASK) != CALL_TAG(body, 0))
		return NULL;
	saved->tag &= TAG_EVENT_MASK;
	saved->time = bpf_ktime_get_ns() - saved->time;
	probe_count(&probe_state, COUNTER_DEFERRED, -1);
	return saved;
}
