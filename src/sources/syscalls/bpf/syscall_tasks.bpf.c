/* The signals that traced threads receive, and their ends. */
#include <linux/signal.h>

#include "bpf/cgroup.h"
#include "bpf/record.h"
#include "sources/syscalls/table/kernel_plan.h"

#define TRACE_SIGNAL_IGNORED 1
#define QUEUED_SIGNALS_MAX 4 /* that are searched for a fatal one, which is seldom not the last */

/* What the kernel passes in place of a siginfo. */
#define SEND_SIG_NOINFO 0
#define SEND_SIG_PRIV 1

extern const volatile struct call_settings call_settings;

/* How a siginfo_t starts. */
struct signal_info {
	int number, error, code, padding;
	__u32 pid, uid;
};

struct small_record {
	__u64 words[(sizeof(struct record) + sizeof(struct raw_signal)) / 8];
};

/* Fills in the signal of this number if it is in the struct sigpending at `queue`. */
static __always_inline bool queued_info_read(struct raw_signal *signal, __u64 queue, int number)
{
	__u64 entry = queue;

#pragma nounroll
	for (int i = 0; i < QUEUED_SIGNALS_MAX; i++) {
		/*
		 * Both the queue and its entries start with their list_head, whose second is
		 * `prev`.
		 */
		entry = KERNEL_READ(__u64, entry, sizeof(__u64));
		if (entry == queue)
			break;
		if (KERNEL_READ(int, entry, call_settings.queued_info) == number)
			return !bpf_probe_read_kernel(signal->info, sizeof(signal->info),
						      (char *)entry + call_settings.queued_info);
	}
	return false;
}

/* On signal_deliver. */
int syscall_on_signal(__u64 *arguments)
{
	struct small_record memory = {};
	struct record *record = (struct record *)&memory;
	struct raw_signal *signal = (struct raw_signal *)record->slots;
	struct signal_info *info = (struct signal_info *)signal->info;

	if (!task_selected(bpf_get_current_task_btf()))
		return 0;
	if (arguments[1]) {
		signal->has_info =
			!bpf_probe_read_kernel(info, sizeof(signal->info), (void *)arguments[1]);
	} else {
		/*
		 * The kernel ends a process by a SIGKILL with no sender to each thread, be it for
		 * another fatal signal or for an exit. The exit code has the real cause, and that
		 * signal is still in its queue.
		 */
		__u64 ids = bpf_get_current_pid_tgid(), task = bpf_get_current_task();
		__u64 group = KERNEL_READ(__u64, task, call_settings.task_signal);
		int number =
			KERNEL_READ(int, group, call_settings.signal_exit_code) & EXIT_CODE_SIGNAL;

		if (!number || ids >> 32 != (__u32)ids)
			return 0;
		signal->has_info =
			queued_info_read(signal, group + call_settings.signal_pending, number) ||
			queued_info_read(signal, task + call_settings.task_pending, number);
		info->number = number;
	}
	record_begin(record, call_settings.source, EVENT_OF_SIGNAL);
	record_submit(record, sizeof(memory));
	return 0;
}

/* What task_selected() tests, of a task that need not be the current one. */
static __always_inline bool receiver_selected(__u64 task)
{
	if (!state.on || !thread_followed(KERNEL_READ(__u32, task, config.offsets.task_pid)))
		return false;
	if (config.ignores &&
	    id_set_has(&ignored, KERNEL_READ(__u32, task, config.offsets.task_tgid)))
		return false;
	if (config.by_cpu) {
		struct cpu_state *cpu = cpu_state_of(bpf_get_smp_processor_id());

		if (!cpu || !cpu->selected)
			return false;
	}

	__u64 cred = KERNEL_READ(__u64, task, call_settings.task_cred);
	__u32 uid = KERNEL_READ(__u32, cred, call_settings.cred_uid);

	if (config.by_uid && uid != config.uid)
		return false;
	if (config.changeable &&
	    ((state.by_uid && !owner_listed(OWNER_UID(uid))) ||
	     (state.by_gid &&
	      !owner_listed(OWNER_GID(KERNEL_READ(__u32, cred, call_settings.cred_gid))))))
		return false;
	return !config.by_cgroup || task_is_in_cgroup(&config.offsets.cgroups, task, state.cgroup);
}

/* On signal_generate, in the sender. A signal that is ignored gets no further than this. */
int syscall_on_ignored_signal(__u64 *arguments)
{
	__u64 given = arguments[1], task = arguments[2], sender = bpf_get_current_task();

	if ((int)arguments[4] != TRACE_SIGNAL_IGNORED || !receiver_selected(task))
		return 0;

	/* The same result is given for a process that is ending, or that is dumping its core. */
	__u64 group = KERNEL_READ(__u64, task, call_settings.task_signal);

	if (KERNEL_READ(__u32, group, call_settings.signal_flags) & SIGNAL_GROUP_EXIT)
		return 0;

	struct small_record memory = {};
	struct record *record = (struct record *)&memory;
	struct raw_signal *signal = (struct raw_signal *)record->slots;
	struct signal_info *info = (struct signal_info *)signal->info;

	if (given == SEND_SIG_NOINFO) {
		info->pid = task_own_id(task_leader(sender));
		info->uid = bpf_get_current_uid_gid();
	} else if (given == SEND_SIG_PRIV) {
		info->code = SI_KERNEL;
	} else {
		bpf_probe_read_kernel(info, sizeof(signal->info), (void *)given);
	}
	info->number = (int)arguments[0];
	signal->has_info = signal->is_ignored = true;
	record_begin(record, call_settings.source, EVENT_OF_SIGNAL);
	record->tid = task_visible_id(task);
	record->pid = task_visible_id(task_leader(task));
	bpf_probe_read_kernel(record->comm, COMM_SIZE, (char *)task + config.offsets.task_comm);
	record_submit(record, sizeof(memory));
	return 0;
}

/* When another thread executes a program, it takes the first one's id, and the process lives on. */
static __always_inline bool is_superseded(__u64 task)
{
	__u64 group = KERNEL_READ(__u64, task, call_settings.task_signal);

	return task == task_leader(task) &&
	       KERNEL_READ(__u64, group, call_settings.signal_exec_task);
}

/* On sched_process_exit. The 1 leaves the event to perf's other users. */
int syscall_on_task_exit(void)
{
	struct small_record memory = {};
	struct record *record = (struct record *)&memory;
	__u64 task = bpf_get_current_task();

	if (!task_selected(bpf_get_current_task_btf()) || is_superseded(task))
		return 1;
	record_begin(record, call_settings.source, EVENT_OF_TASK_EXIT);
	record->slots[0] = KERNEL_READ(int, task, call_settings.task_exit_code);
	record_submit(record, sizeof(*record) + sizeof(*record->slots));
	return 1;
}
