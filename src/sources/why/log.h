/*
 * The log of what kernel functions have returned during one system call. Both sides include this.
 */
#pragma once

#include "bpf/layout.h"
#include "bpf/result_kind.h"

#define LOG_RETURNS_MAX 128

/* An error is its own negative number. */
enum outcome {
	OUTCOME_SUCCESS,
	OUTCOME_NULL,
	OUTCOME_FALSE,
};

struct logged_return {
	__u64 site;	/* the address that it returned to */
	__u32 function; /* the lower half of its cookie, whose upper is its enum result_kind */
	__u32 depth;	/* how many bytes of the stack were in use after it */
	__s32 outcome;
	__u32 capability; /* the last that the thread has asked for */
};

enum log_flag {
	LOG_OVERFLOWED = 1 << 0, /* the earlier returns are gone */
	LOG_UNSEEN = 1 << 1,	 /* the call began before tracing did */
	LOG_SECCOMP = 1 << 2,	 /* the call never began */
};

/* This follows the header of a record, as far as its returns are in use. */
struct return_log {
	__u64 start;
	__u32 call; /* SYSCALL_INDEX() */
	__u32 error, flags, count;
	struct logged_return returns[LOG_RETURNS_MAX];
};

struct why_settings {
	__u32 source;
	__u32 error;			     /* the only one that is wanted, or 0 */
	__u32 task_stack, task_seccomp_mode; /* offsets; the second is 0 without seccomp */
};

/* What is kept for each thread. */
struct why_thread {
	__u64 stack_bottom, stack_top;
	__u32 phase, capability;
	__u64 record[sizeof(struct record) / sizeof(__u64)];
	struct return_log log;
};
