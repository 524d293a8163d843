/* Counts system calls and their times for the summary. */
#include "bpf/record.h"
#include "sources/syscalls/bpf/syscall_work.h"

extern struct bpf_map call_counts;

/* A thread has its own counts, so nothing races for them. */
VERIFIED_ONCE(1) int call_count(struct workspace *work, __u64 duration)
{
	if (!work)
		return 0;

	struct count_key id = {
		.thread = bpf_get_current_pid_tgid(),
		.index = plan_at(work->call.plan)->index,
		.error = is_failure(work->result) ? -work->result : 0,
	};
	struct count *count = bpf_map_lookup_elem(&call_counts, &id);

	if (!count) {
		struct record *header = (struct record *)work->spare;
		struct count first = { .min = ~0ULL };

		record_begin(header, 0, 0);
		first.time = header->time;
		first.pid = header->pid;
		first.tid = header->tid;
		__builtin_memcpy(first.comm, header->comm, COMM_SIZE);
		bpf_map_update_elem(&call_counts, &id, &first, BPF_NOEXIST);
		count = bpf_map_lookup_elem(&call_counts, &id);
		if (!count)
			return record_lost(LOST_TABLE_FULL), 0;
	}

	__u64 high = duration >> 32, low = (__u32)duration, cross = high * low;
	__u64 square = duration * duration;

	count->calls++;
	count->total += duration;
	count->min = smaller(count->min, duration);
	count->max = duration > count->max ? duration : count->max;
	count->squares_low += square;
	count->squares_high +=
		high * high + ((cross + (low * low >> 33)) >> 31) + (count->squares_low < square);
	return 0;
}
