/* What the survey of calls under way asks and learns about a thread. Both sides include this. */
#pragma once

#include "bpf/sleeper.h"
#include "sources/syscalls/table/kernel_plan.h"

/* A sleeper's note. Only threads that sleep in a selected call are listed. */
struct call_note {
	__u64 since; /* the call's start, or when it was claimed; 0 if nobody knows of it yet */
	__u32 token; /* 0 if its entry was not seen */
	__u8 phase, undecided;
};

/* An order to follow a call whose entry was not seen to its exit, if the thread is still in it. */
struct call_claim {
	__u32 is_given;
	__u32 number;
	__u64 arguments[SYSCALL_ARGUMENTS];
	/* What a filter that decides at the exit has kept of the entry. */
	__u64 kept[FILTER_WORDS_MAX];
};

_Static_assert(sizeof(struct call_claim) <= SLEEPER_NOTE_WORDS * sizeof(__u64), "claim too large");
