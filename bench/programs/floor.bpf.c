/* The least that tracing a call takes: test the process, read the path, write two records. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "floor.h"

#define RING_SIZE (8 << 20)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_SIZE);
} ring SEC(".maps");

/* Where the kernel finds the current task with no call, this is cheaper than a helper for ids. */
struct task_struct {
	__u32 pid, tgid;
} __attribute__((preserve_access_index));

const volatile struct floor_settings settings;

/* The kernel's own number for the process, which differs from getpid()'s in a PID namespace. */
__u32 traced;

static __always_inline void submit(struct floor_record *record, __u64 size)
{
	record->time = bpf_ktime_get_ns();
	bpf_ringbuf_output(&ring, record, size, BPF_RB_NO_WAKEUP);
}

/* Never attached: the process to be traced runs it once. */
SEC("raw_tp")
int enrol(void)
{
	traced = bpf_get_current_pid_tgid() >> 32;
	return 0;
}

SEC("raw_tp/sys_enter")
int on_enter(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct floor_record record;
	const char *path;
	long length;

	if (task->tgid != traced)
		return 0;
	record.task = task->pid;
	record.value = context->args[1];
	path = *(char **)(bpf_task_pt_regs(task) + settings.path_register);
	length = bpf_probe_read_user_str(record.path, sizeof(record.path), path);
	if (length < 0 || length > (long)sizeof(record.path))
		length = 0;
	submit(&record, __builtin_offsetof(struct floor_record, path) + length);
	return 0;
}

SEC("raw_tp/sys_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct floor_record record;

	if (task->tgid != traced)
		return 0;
	record.task = task->pid;
	record.value = context->args[1];
	submit(&record, __builtin_offsetof(struct floor_record, path));
	return 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
