/* The least that tracing a call takes: test the process, read the path, write two records. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "floor.h"

#define RING_SIZE (8 << 20)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_SIZE);
} ring SEC(".maps");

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
	struct floor_record record;
	const char *path;
	long length;

	record.task = bpf_get_current_pid_tgid();
	if (record.task >> 32 != traced)
		return 0;
	record.value = context->args[1];
	path = *(char **)(bpf_task_pt_regs(bpf_get_current_task_btf()) + settings.path_register);
	length = bpf_probe_read_user_str(record.path, sizeof(record.path), path);
	if (length < 0 || length > (long)sizeof(record.path))
		length = 0;
	submit(&record, __builtin_offsetof(struct floor_record, path) + length);
	return 0;
}

SEC("raw_tp/sys_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
	struct floor_record record;

	record.task = bpf_get_current_pid_tgid();
	if (record.task >> 32 != traced)
		return 0;
	record.value = context->args[1];
	submit(&record, __builtin_offsetof(struct floor_record, path));
	return 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
