/*
 * Routines by which a user probe sees the state of the place that it stands for; see placement.h.
 */
#include "bpf/placement.h"
#include "bpf/routine.h"

ROUTINE __s64 user_code_shift(void *ctx)
{
	return placement_code_shift(bpf_get_attach_cookie(ctx));
}

ROUTINE __s64 user_stack_shift(void *ctx)
{
	return placement_stack_shift(bpf_get_attach_cookie(ctx));
}

/* x86 numbers its conditions in pairs, of which the odd one is the opposite of the even one. */
static __always_inline __u64 branch_is_taken(__u64 flags, __u64 condition)
{
	__u64 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
	__u64 sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
	__u64 holds = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
		      parity << 5 | less << 6 | (less | zero) << 7;

	return (holds >> (condition >> 1) ^ condition) & 1;
}

/* Counts the trap, for its cost. Returns whether the place that the probe stands for is reached. */
ROUTINE __u64 user_place_reached(void *ctx, __u64 flags)
{
	__u64 cookie = bpf_get_attach_cookie(ctx), trap = cookie >> PLACEMENT_TRAP_SHIFT;
	__u64 is_branch = trap & trap >> 1;

	if (probe_config.is_weighed)
		probe_cpu(member_state(ctx))->counters[COUNTER_TRAPS + trap]++;
	return (is_branch & branch_is_taken(flags, cookie >> PLACEMENT_CONDITION_SHIFT & 15)) ^ 1;
}
