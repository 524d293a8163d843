/* Adds contexts and stacks to the entry of a system call, which may be emitted at its exit. */
#include "bpf/record.h"
#include "bpf/syscall_work.h"

static __always_inline int extras_add(void *ctx, bool at_exit)
{
	WORKSPACE(work, workspace_key(at_exit));
	__u32 slot = masked(plan_at(work->call.plan)->entry_slots, PLAN_SLOTS_MAX);

	work->size = record_add_extras(ctx, record_of(work), slot,
				       masked(work->size, CALL_RECORD_MAX), call_settings.extras);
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
