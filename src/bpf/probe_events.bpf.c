/* Routines for generated code: the current task, records and saved entries. */
#include "bpf/cgroup.h"
#include "bpf/hit_cause.h"
#include "bpf/interrupt.h"
#include "bpf/routine.h"
#include "bpf/script_facts.h"

extern struct bpf_map scratch, entries;

ROUTINE __u64 probe_selected(void *ctx)
{
	if (!task_selected(bpf_get_current_task_btf()))
		return 0;
	/* A hit in a caller, or at the loading of a file, does not show that the function runs. */
	if (probe_config.address_size && exit_is_outside(exit_kind_of(bpf_get_attach_cookie(ctx))))
		return probe_weigh(&probe_state, true);
	return probe_fires(member_state(ctx), true);
}

/* Of an ignored task, only its own doing is left out, and not what merely happens while it runs. */
static __always_inline bool cause_selected(struct task_struct *task, enum hit_cause cause)
{
	return setting_selected() && (cause == CAUSE_SWITCH || !task_ignored(task) ||
				      in_interrupt(task, cause == CAUSE_ANY_OR_TRAP));
}

ROUTINE __u64 probe_selected_in_kernel(enum hit_cause cause)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return probe_fires(&probe_state, task_followed(task) && cause_selected(task, cause));
}

/* For a scheduler event, which is about the threads that it names. */
ROUTINE __u64 probe_selected_by(enum hit_cause cause, __u32 first, __u32 second)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return probe_fires(&probe_state, (task_followed(task) || thread_followed(first) ||
					  thread_followed(second)) &&
						 cause_selected(task, cause));
}

/* For a script that tests the target by itself. */
ROUTINE __u64 probe_unconfined(void)
{
	return probe_fires(&probe_state, state.on);
}

ROUTINE __u64 target_is_given(void)
{
	return config.by_task || config.by_uid || config.by_cpu || config.by_cgroup;
}

ROUTINE __u64 target_has_current(void)
{
	return task_selected(bpf_get_current_task_btf());
}

/* What task_selected() tests, of any task. The CPU is the one on which the probe runs. */
ROUTINE __u64 target_has_task(__u64 task, __u32 uid)
{
	const volatile struct kernel_offsets *at = &config.offsets;

	if (!thread_followed(KERNEL_READ(__u32, task, at->task_pid)) ||
	    (config.ignores && id_set_has(&ignored, KERNEL_READ(__u32, task, at->task_tgid))) ||
	    (config.by_uid && uid != config.uid))
		return false;
	if (config.by_cpu) {
		struct cpu_state *cpu = cpu_state_of(bpf_get_smp_processor_id());

		if (!cpu || !cpu->selected)
			return false;
	}
	return !config.by_cgroup || task_is_in_cgroup(&at->cgroups, task, state.cgroup);
}

ROUTINE __u64 task_thread_id(__u64 task)
{
	return task_visible_id(task);
}

ROUTINE __u64 task_process_id(__u64 task)
{
	return task_visible_id(task_leader(task));
}

/* Writes the name of the thread with this id in the tracer's namespace, unless there is none. */
ROUTINE int task_name_find(char *name, __u64 id, const struct script_facts *facts)
{
	__u64 namespace = config.in_namespace
				  ? state.namespace
				  : pid_at_level(task_pid(bpf_get_current_task()), 0).ns;
	__u64 pid = namespace_find(&facts->ids, namespace, id);
	__u64 link = KERNEL_READ(__u64, pid, facts->ids.pid_tasks);

	/* The search ignores the bits of an id that lie above those of the largest. */
	if (link && task_visible_id(link - facts->ids.task_pid_links) == id) {
		*(__u64 *)name = 0;
		bpf_probe_read_kernel_str(name, TASK_NAME_SIZE,
					  (char *)link - facts->ids.task_pid_links +
						  config.offsets.task_comm);
	}
	return 0;
}

ROUTINE __u64 current_call_is_compat(void)
{
	return call_is_compat(bpf_get_current_task_btf());
}

/* Comes at the end of every hit that was selected. */
ROUTINE int probe_ends(void *ctx)
{
	struct probe_cpu *cpu = probe_config.is_weighed ? probe_cpu(member_state(ctx)) : NULL;

	if (!probe_config.is_weighed || !cpu->timed_since)
		return 0;

	__u64 time = bpf_ktime_get_ns() - cpu->timed_since;

	cpu->timed_since = 0;
	if (time < TIMED_HIT_MAX) {
		cpu->counters[COUNTER_TIME] += time;
		cpu->counters[COUNTER_TIMED_HITS]++;
	}
	return 0;
}

ROUTINE int counter_add(enum probe_counter counter, __u64 amount, void *ctx)
{
	probe_count(member_state(ctx), counter, amount);
	return 0;
}

/* As bpf_get_current_pid_tgid(), but in the tracer's namespace. */
ROUTINE __u64 current_ids(void)
{
	__u32 pid, tid;

	task_ids_read(bpf_get_current_task_btf(), &pid, &tid);
	return (__u64)pid << 32 | tid;
}

ROUTINE __u64 current_comm(void)
{
	return bpf_get_current_task() + config.offsets.task_comm;
}

/* Has the top bit of the word's first zero byte as its lowest, or is 0. */
static __always_inline __u64 zero_bytes(__u64 word)
{
	return (word - 0x0101010101010101) & ~word & 0x8080808080808080;
}

/* Writes up to `size` characters of the thread's name, and zeros to the end of their words. */
ROUTINE int comm_copy(__u64 *to, __u64 size)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 first = TASK_MEMBER(__u64, task, config.offsets.task_comm);
	__u64 second = TASK_MEMBER(__u64, task, config.offsets.task_comm + sizeof(first));
	__u64 end = zero_bytes(first), negated = -end;

	/* Arithmetic in place of a branch, which would double the verifier's paths. */
	OPAQUE(negated);
	first &= end ^ (end - 1);
	second &= ((end | negated) >> 63) - 1;
	end = zero_bytes(second);
	second &= end ^ (end - 1);
	to[0] = size < 8 ? first & ~(~0ULL << size * 8) : first;
	if (size > 8)
		to[1] = size < 16 ? second & ~(~0ULL << (size - 8) * 8) : second;
	return 0;
}

ROUTINE __u64 current_extra(__u32 extra)
{
	__u64 words[sizeof(struct record) / 8 + 8] = {};
	struct record *record = (struct record *)words;

	record_add_extras(NULL, record, 0, 0, extra & (EXTRA_CGROUP - 1));
	return record->slots[0];
}

ROUTINE __s64 current_task_context(__u64 kind, __u32 extras)
{
	return task_context_read(kind, extras);
}

ROUTINE __s64 current_preempt_context(__u64 kind, __u32 extras, void *ctx)
{
	return preempt_context_read(ctx, kind, extras);
}

ROUTINE void *memory_claim(void)
{
	void *memory = scratch_claim(&scratch);

	if (!memory)
		record_lost(LOST_NO_MEMORY);
	return memory;
}

ROUTINE int memory_release(void *memory)
{
	scratch_release(memory);
	return 0;
}

ROUTINE int event_begin(struct record *record, __u32 event, __u32 size, void *ctx)
{
	record_begin(record,
		     probe_config.members == 1 ? probe_config.source : member_state(ctx)->source,
		     event);
	record->size = size;
	return 0;
}

ROUTINE int event_add_extras(void *ctx, struct record *record, __u32 first_slot, __u32 extras)
{
	__u64 size = at_most(record->size, probe_config.capacity - probe_config.extras_size);

	record->size = record_add_extras(ctx, record, first_slot, size, extras);
	return 0;
}

ROUTINE int event_submit(struct record *record, __u64 size)
{
	record_submit(record, at_most(size, probe_config.capacity));
	return 0;
}

ROUTINE int entry_put(struct entry_key *key, struct entry *entry)
{
	entry->time = bpf_ktime_get_ns();
	/* An earlier call in the same frame has ended, and its return was never seen. */
	if (bpf_map_lookup_elem(&entries, key))
		probe_count(&probe_state, COUNTER_UNRETURNED, 1);
	if (bpf_map_update_elem(&entries, key, entry, BPF_ANY))
		bpf_map_delete_elem(&entries, key);
	return 0;
}

ROUTINE int entry_take(struct entry_key *key, struct entry *entry)
{
	__u64 now = bpf_ktime_get_ns();
	struct entry *saved = bpf_map_lookup_elem(&entries, key);

	if (!saved) {
		entry_copy(entry, (const struct entry *)probe_config.zeros);
		entry->faults = ~0ULL;
		return 0;
	}
	entry_copy(entry, saved);
	entry->time = now - entry->time;
	bpf_map_delete_elem(&entries, key);
	return 0;
}
