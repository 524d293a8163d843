/* Reads the counts that the kernel kept for the summary of system calls. */
#include <bpf/bpf.h>
#include <errno.h>
#include <math.h>

#include "event/call.h"
#include "sources/syscalls/source.h"

#define BATCH 1024

struct batch {
	struct count_key keys[BATCH];
	struct count counts[BATCH];
};

/* Numbers too great for an index of their own are counted together. */
const char *call_name(struct syscall_source *source, uint32_t index)
{
	uint32_t number = index % SYSCALL_NUMBERS;
	struct syscall call;

	if (syscall_by_number(index / SYSCALL_NUMBERS, number, &call))
		return call.name;
	if (number == SYSCALL_NUMBERS - 1)
		return CALL_UNKNOWN;
	return arena_printf(&source->arena, UNKNOWN_CALL_PREFIX "%u", number);
}

static void count_add(struct call_summary *summary, const char *name, const struct count_key *key,
		      const struct count *count)
{
	struct call_sample sample = {
		.thread = key->thread,
		.pid = count->pid,
		.tid = count->tid,
		.time = count->time,
		.comm = count->comm,
		.name = name,
		.error = key->error,
		.times = { count->calls, count->total, count->min, count->max,
			   ldexpl(count->squares_high, 64) + count->squares_low },
	};

	if (count->calls)
		call_summary_add(summary, &sample);
}

struct sonde_error *syscall_counts_read(struct syscall_source *source, struct call_summary *summary)
{
	AUTO_FREE struct batch *batch = memory_new(struct batch);
	const char *names[SYSCALL_INDEXES] = {};
	uint32_t position;

	for (int status = 0, first = true; !status; first = false) {
		uint32_t count = BATCH;

		status = bpf_map_lookup_batch(source->counts, first ? NULL : &position, &position,
					      batch->keys, batch->counts, &count, NULL);
		if (status && status != -ENOENT)
			return error_errno(-status, "cannot read the counts of system calls");
		for (uint32_t i = 0; i < count; i++) {
			uint32_t index = batch->keys[i].index;

			names[index] = names[index] ?: call_name(source, index);
			count_add(summary, names[index], &batch->keys[i], &batch->counts[i]);
		}
	}
	return NULL;
}
