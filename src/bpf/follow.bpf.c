/* Keeps the set of followed threads, and translates the ids of the tracer's PID namespace. */
#include <linux/sched.h>

#include "bpf/task.h"

extern struct bpf_map births;

static __always_inline void thread_set_followed(__u32 tid, bool follow)
{
	__u64 *word = id_set_word(&followed, tid), bit = 1ULL << tid % 64;

	if (follow)
		__sync_fetch_and_or(word, bit);
	else if (*word & bit)
		__sync_fetch_and_and(word, ~bit);
}

/* On task_newtask. Every new task's bit is written, so a reused id is never followed. */
int follow_new_task(__u64 *arguments)
{
	__u32 tid = KERNEL_READ(__u32, arguments[0], config.offsets.task_pid);
	bool inherits =
		arguments[1] & CLONE_THREAD ? config.follow_threads : config.follow_children;

	/* Cleared first: the tracer may be marking the parent and then the child just now. */
	thread_set_followed(tid, false);
	if (!inherits || !id_set_has(&followed, bpf_get_current_pid_tgid()))
		return 0;
	thread_set_followed(tid, true);
	if (!(arguments[1] & CLONE_THREAD))
		state.has_descendants = 1;
	return 0;
}

/* On task_newtask too, where user probes must be bound to each new process. */
int follow_birth(__u64 *arguments)
{
	if (arguments[1] & CLONE_THREAD || !id_set_has(&followed, bpf_get_current_pid_tgid()))
		return 0;

	struct birth birth = { bpf_ktime_get_ns(), task_visible_id(arguments[0]), 0 };

	if (arguments[1] & CLONE_VM)
		birth.memory_owner = task_visible_id(bpf_get_current_task());
	if (bpf_ringbuf_output(&births, &birth, sizeof(birth), 0) && !state.births_lost)
		state.births_lost = birth.time;
	return 0;
}

/* On sched_process_exec. Another thread that executes a program takes over the first one's id. */
int follow_exec(__u64 *arguments)
{
	__u32 tid = bpf_get_current_pid_tgid(), old_tid = arguments[1];

	if (tid != old_tid && id_set_has(&followed, old_tid))
		state.leader_replaced = task_visible_id(arguments[0]);
	return 0;
}

/*
 * Run by the tracer itself, and never attached. Notes the tracer's namespace, and returns the
 * kernel's id for an id of that namespace, or 0.
 */
int follow_translate(__u64 *arguments)
{
	__u64 own = task_pid(bpf_get_current_task());
	__u32 level = pid_level(own), id = arguments[0];

	state.namespace_level = level;
	state.namespace = pid_at_level(own, level).ns;

	__u64 pid = namespace_find(&config.offsets.ids, state.namespace, id);

	return (__u32)pid_at_level(pid, level).nr == id ? pid_at_level(pid, 0).nr : 0;
}

/* Run by the tracer too. It finds a symbol of the kernel much sooner than /proc/kallsyms would. */
int follow_symbol(struct symbol_query *query)
{
	struct symbol_query copy = *query;

	bpf_kallsyms_lookup_name(copy.name, sizeof(copy.name), 0, &copy.address);
	query->address = copy.address;
	return 0;
}
