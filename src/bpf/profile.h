/* What the profiler's programs and its source share. Both sides include this. */
#pragma once

#include "bpf/config.h"

#define PROFILE_EXTRAS (EXTRA_KERNEL_STACK | EXTRA_USER_STACK)

/* The records that the programs send. The source makes samples of them. */
enum raw_event {
	RAW_ON_CPU,
	RAW_OFF_CPU, /* a wait has ended; its user stack is in a RAW_USER_STACK */
	RAW_USER_STACK,
	RAW_WAKEUP, /* of the thread that ends a sleep */
};

enum raw_slot {
	RAW_ASLEEP,   /* nanoseconds that the record stands for */
	RAW_RUNNABLE, /* the same, of waiting for a CPU */
	RAW_WAKEUP_ID,
	RAW_STACK_ID, /* the kernel's id of the thread above bit 32, and a count below */
	RAW_STACK_PLACE,
	RAW_KSTACK,
	RAW_USTACK,
	RAW_SLOTS
};

#define RAW_HEAD_SIZE (sizeof(struct record) + RAW_SLOTS * sizeof(__u64))
#define RAW_SIZE_MAX (RAW_HEAD_SIZE + EXTRAS_SIZE_MAX(PROFILE_EXTRAS))

/* When the user stack of a wait is sent. */
enum stack_place {
	STACK_NONE,    /* the thread has none */
	STACK_BEFORE,  /* as the thread leaves the CPU */
	STACK_AFTER,   /* as its system call returns, and only if the wait is sampled */
	STACK_SKIPPED, /* it would have been sent before, but too many were */
};

/* Kept with each thread. A wait is the time from leaving a CPU to getting one again. */
struct wait {
	__u64 since;	/* 0 while the thread runs; whoever swaps that in reports the wait */
	__u64 woken_at; /* 0 while it sleeps; `since` if it was preempted */
	__u64 asleep;	/* the weight that its sleep was given at `woken_at` */
	__u64 wakeup_id, stack_id;
	__u64 copied_at; /* when the latest wait began whose stack could not be left for later */
	__u32 stride;	 /* a STACK_BEFORE wait stands for so many short ones */
	__u8 place;	 /* enum stack_place */
	__u8 owes_stack;
	__u8 was_found; /* by the iterator, which may have been too late */
};

/* Frozen. */
struct profile_settings {
	__u64 sample_cost; /* a CPU may report one wait in so many nanoseconds, in the long run */
	__u32 source;
	__u32 counts_runnable, wants_wakers;
	__u32 task_flags, task_mm, mm_start_code;
};

struct profile_state {
	__u64 ends_at; /* no time after this counts */
	__u32 command; /* its pid, or 0 */
	struct profile_cpu {
		__u64 paid_at; /* when the waits that it has reported will have been paid for */
		__u64 wakeups;
	} __attribute__((aligned(64))) cpus[];
};

/* What the iterator over threads is to do with each wait. The note it leaves is the wait. */
struct wait_order {
	enum {
		WAIT_BEGIN, /* start one for a thread that is asleep */
		WAIT_LOOK,
		WAIT_CLAIM, /* end it, if it is still the one that began at `since` */
	} verb;
	__u64 since;
};
