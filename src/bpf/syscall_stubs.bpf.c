/* Linked last, in place of the parts of the capture of system calls that a source never calls. */
#include "bpf/syscall_work.h"

#pragma clang diagnostic ignored "-Wunused-parameter"

VERIFIED_ONCE(3) int put_place(__u32 key, __u32 capture, __u64 argument)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(2) int call_count(__u32 key, __u64 duration)
{
	return 0;
}

VERIFIED_ONCE(ctx) int extras_add_at_entry(struct bpf_raw_tracepoint_args *ctx)
{
	return 0;
}

VERIFIED_ONCE(ctx) int extras_add_at_exit(struct bpf_raw_tracepoint_args *ctx)
{
	return 0;
}
