/* Reads the counts that the kernel kept for the summary of system calls. */
#include <bpf/bpf.h>
#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "event/call.h"
#include "sources/syscalls/source.h"
#include "stages/call_summary.h"

#define BATCH 1024

struct batch {
	struct count_key keys[BATCH];
	struct count counts[BATCH];
};

/* Numbers too great for an index of their own are counted together. */
static void names_fill(struct syscall_source *source, const char *names[SYSCALL_INDEXES])
{
	vector_for_each(plan, &source->plans) {
		uint32_t number = plan->index % SYSCALL_NUMBERS;

		if (plan->row)
			names[plan->index] = plan->row->name;
		else if (number == SYSCALL_NUMBERS - 1)
			names[plan->index] = CALL_UNKNOWN;
		else
			names[plan->index] =
				arena_printf(&source->arena, UNKNOWN_CALL_PREFIX "%u", number);
	}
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

struct sonde_error *syscall_counts_deliver(struct syscall_source *source, struct sink *sink)
{
	CLEANUP(call_summary_free) struct call_summary summary = {};
	AUTO_FREE struct batch *batch = memory_new(struct batch);
	const char *names[SYSCALL_INDEXES] = {};
	uint32_t position;

	names_fill(source, names);
	for (int status = 0, first = true; !status; first = false) {
		uint32_t count = BATCH;

		status = bpf_map_lookup_batch(source->counts, first ? NULL : &position, &position,
					      batch->keys, batch->counts, &count, NULL);
		if (status && status != -ENOENT)
			return error_errno(-status, "cannot read the counts of system calls");
		for (uint32_t i = 0; i < count; i++)
			count_add(&summary, names[batch->keys[i].index], &batch->keys[i],
				  &batch->counts[i]);
	}
	return call_summary_deliver(&summary, source->errno_summary, clock_of_events(), sink);
}
