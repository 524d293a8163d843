/* Adds contexts and stacks to the entry of a system call, which may be emitted at its exit. */
#include "bpf/record.h"
#include "sources/syscalls/bpf/syscall_work.h"

static __always_inline int extras_add(void *ctx, bool at_exit)
{
	struct workspace *work = workspace_of(at_exit);

	if (!work)
		return 0;

	__u32 start = work->size;
	struct record *extras = (struct record *)record_at(work, start);

	entry_of(work)->extras = start;
	extras->flags = extras->fault = extras->cut = 0;
	work->size = start +
		     record_add_extras(ctx, extras, 0,
				       sizeof(*extras) + call_settings.extra_slots * sizeof(__u64),
				       call_settings.extras);
	return 0;
}

VERIFIED_ONCE(ctx) int extras_add_at_entry(struct bpf_raw_tracepoint_args *ctx)
{
	return extras_add(ctx, false);
}

VERIFIED_ONCE(ctx) int extras_add_at_exit(struct bpf_raw_tracepoint_args *ctx)
{
	return extras_add(ctx, true);
}
