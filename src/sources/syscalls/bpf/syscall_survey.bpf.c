/*
 * Tells what a source knows of the call that a thread sleeps in, and claims calls that it missed.
 */
#include "sources/syscalls/bpf/syscall_survey.h"
#include "bpf/probe.h"
#include "sources/syscalls/bpf/syscall_work.h"

extern struct bpf_map call_states, call_entries;

static __always_inline void call_filter_entry_keep(struct task_struct *task, const __u64 *words,
						   __u64 now)
{
	if (!call_settings.call_filter_words || !((const struct entry *)words)->tag)
		return;

	struct entry *entry =
		bpf_task_storage_get(&call_entries, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (entry && !entry->tag) {
		bpf_probe_read_kernel(entry, call_settings.call_filter_words * sizeof(*words),
				      words);
		entry->time = now;
	}
}

/* The thread may wake meanwhile, so this leaves alone all that its own programs write. */
static __always_inline __u64 call_claim(struct task_struct *task, const struct call_claim *claim)
{
	struct saved_call *saved =
		bpf_task_storage_get(&call_states, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	__u64 now = bpf_ktime_get_ns();

	if (!saved)
		return 0;
	call_filter_entry_keep(task, claim->kept, now);
	saved->claimed.number = claim->number;
	__builtin_memcpy(saved->claimed.arguments, claim->arguments, sizeof(claim->arguments));
	saved->claimed.time = now;
	return now;
}

int sleeper_visit(struct task_struct *task, struct sleeper *thread, const __u64 *order)
{
	const struct call_claim *claim = (const struct call_claim *)order;
	struct call_note *note = (struct call_note *)thread->note;

	if (!thread->in_call || !call_plans.first[index_of(task, thread->number)])
		return false;

	struct saved_call *saved = bpf_task_storage_get(&call_states, task, NULL, 0);

	*note = (struct call_note){};
	if (saved && saved->call.phase != PHASE_IDLE) {
		note->since = saved->call.start;
		note->token = saved->call.token;
		note->phase = saved->call.phase;
		note->undecided = saved->call.undecided;
	} else if (saved && saved->claimed.time && saved->claimed.number == thread->number &&
		   arguments_equal(saved->claimed.arguments, thread->arguments)) {
		note->since = saved->claimed.time;
	} else if (!index_selected(index_of(task, thread->number))) {
		return false;
	} else if (claim->is_given && claim->number == thread->number &&
		   arguments_equal(claim->arguments, thread->arguments)) {
		note->since = call_claim(task, claim);
	}
	return true;
}
