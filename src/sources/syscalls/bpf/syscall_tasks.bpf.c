/* The signals that traced threads receive, and their ends. */
#include <linux/signal.h>

#include "bpf/record.h"
#include "sources/syscalls/table/kernel_plan.h"

#define STATUS_SIGNAL 0x7f

extern const volatile struct call_settings call_settings;

/* How a siginfo_t starts. */
struct signal_info {
	int number, error, code;
	union {
		struct {
			__u32 pid, uid;
			int status;
		};
		__u64 address;
	};
};

struct small_record {
	__u64 words[sizeof(struct record) / 8 + SIGNAL_SLOTS];
};

static __always_inline bool is_fault(const struct signal_info *info)
{
	const __u32 faults =
		1 << SIGILL | 1 << SIGTRAP | 1 << SIGBUS | 1 << SIGFPE | 1 << SIGSEGV | 1 << SIGSYS;

	return info->code > 0 && info->number < 32 && faults >> info->number & 1;
}

static __always_inline bool has_sender(const struct signal_info *info)
{
	if (info->code > 0)
		return info->number == SIGCHLD;
	return info->code != SI_TIMER && info->code != SI_SIGIO;
}

/* On signal_deliver. */
int syscall_on_signal(__u64 *arguments)
{
	struct small_record memory = {};
	struct record *record = (struct record *)&memory;
	struct signal_info info = {};
	__u64 present = 1 << SIGNAL_NUMBER;

	if (!task_selected(bpf_get_current_task_btf()))
		return 0;
	if (arguments[1]) {
		bpf_probe_read_kernel(&info, sizeof(info), (void *)arguments[1]);
		present |= 1 << SIGNAL_CODE;
		if (is_fault(&info))
			present |= 1 << SIGNAL_ADDRESS;
		else if (has_sender(&info))
			present |= 1 << SIGNAL_PID | 1 << SIGNAL_UID;
		if (info.number == SIGCHLD && info.code > 0)
			present |= 1 << SIGNAL_STATUS;
	} else {
		/*
		 * The kernel ends a process by a SIGKILL with no sender to each thread, be it for
		 * another fatal signal or for an exit. The exit code has the real cause.
		 */
		__u64 ids = bpf_get_current_pid_tgid();
		__u64 group = KERNEL_READ(__u64, bpf_get_current_task(), call_settings.task_signal);

		info.number =
			KERNEL_READ(int, group, call_settings.signal_exit_code) & STATUS_SIGNAL;
		if (!info.number || ids >> 32 != (__u32)ids)
			return 0;
	}
	record_begin(record, call_settings.source, EVENT_OF_SIGNAL);
	record->fault = record->cut = ~present & ((1 << SIGNAL_SLOTS) - 1);
	record->slots[SIGNAL_NUMBER] = info.number;
	record->slots[SIGNAL_CODE] = info.code;
	record->slots[SIGNAL_PID] = info.pid;
	record->slots[SIGNAL_UID] = info.uid;
	record->slots[SIGNAL_STATUS] = info.status;
	record->slots[SIGNAL_ADDRESS] = info.address;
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

/* On sched_process_exit. */
int syscall_on_task_exit(__u64 *arguments)
{
	struct small_record memory = {};
	struct record *record = (struct record *)&memory;

	if (!task_selected(bpf_get_current_task_btf()) || is_superseded(arguments[0]))
		return 0;
	record_begin(record, call_settings.source, EVENT_OF_TASK_EXIT);
	record->slots[0] = KERNEL_READ(int, arguments[0], call_settings.task_exit_code);
	record_submit(record, sizeof(*record) + sizeof(*record->slots));
	return 0;
}
