/*
 * Adds contexts and stacks to a call's entry, which may be emitted at its exit, and to that exit.
 */
#include "bpf/record.h"
#include "sources/syscalls/bpf/syscall_work.h"

static __always_inline int extras_add(void *ctx, bool at_exit, __u32 call_start, __u32 wanted,
				      __u32 slots)
{
	struct workspace *work = workspace_of(at_exit);

	if (!work)
		return 0;

	__u32 start = work->size;
	struct record *extras = (struct record *)record_at(work, start);

	((struct raw_call *)record_at(work, call_start))->extras = start - call_start;
	extras->flags = extras->fault = extras->cut = 0;
	work->size = start + record_add_extras(ctx, extras, 0,
					       sizeof(*extras) + slots * sizeof(__u64), wanted);
	return 0;
}

VERIFIED_ONCE(ctx) int extras_add_at_entry(struct bpf_raw_tracepoint_args *ctx)
{
	return extras_add(ctx, false, 0, call_settings.extras, call_settings.extra_slots);
}

VERIFIED_ONCE(ctx) int extras_add_at_exit(struct bpf_raw_tracepoint_args *ctx)
{
	return extras_add(ctx, true, 0, call_settings.extras, call_settings.extra_slots);
}

VERIFIED_ONCE(ctx) int extras_add_to_exit(struct bpf_raw_tracepoint_args *ctx)
{
	return extras_add(ctx, true, EXIT_START,
			  call_settings.exit_extras & ~(EXTRA_KERNEL_STACK | EXTRA_USER_STACK),
			  call_settings.exit_extra_slots);
}
