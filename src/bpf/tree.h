/*
 * How the calls beneath a function are held in the kernel until it returns.
 *
 * The probes of a tree are ordinary entry and return probes, but their records go into a log as
 * steps. The outermost call of the root function takes a log, and its return sends or discards it.
 * A log that fills up is sent at once, so a tree of any size arrives whole, as several chunks.
 */
#pragma once

#include "bpf/layout.h"

#define TREE_LOGS 512
#define TREE_LOG_SIZE 28672
#define TREE_RECORD_MAX 4000 /* fields that lie past this in a step's record read as faults */
#define TREE_CALLEES_MAX 4096

enum tree_role {
	TREE_NONE,
	TREE_ROOT,
	TREE_CALLEE,
	TREE_SYSCALL,
};

/* What a log belongs to: a thread, a goroutine, or in the kernel one of a thread's stacks. */
struct tree_key {
	__u64 owner, context;
};

/* What generated code and the routines tell each other about a hit. */
struct tree_hit {
	struct tree_key key;
	__u64 frame; /* the stack pointer at the call's entry; a callee's is not higher */
	__u32 exit;  /* of a user function's return: enum exit_kind */
	__u32 log;
};

/* A record follows, and then padding to a multiple of 8 bytes. */
struct tree_step {
	__u64 frame;
	__u32 exit;
	__u32 size; /* of the record, as far as it is here */
};

enum tree_end {
	TREE_GOES_ON,
	TREE_RETURNED,
	TREE_REJECTED,	/* by the predicate, after some chunks were sent */
	TREE_ABANDONED, /* the root's frame is gone, and it never returned */
};

/* Follows the header of a record. Steps fill the rest. */
struct tree_chunk {
	__u32 log;
	__u32 serial;	/* of the tree, among those of this log */
	__u32 sequence; /* of the chunk in its tree, so that a lost one is noticed */
	__u32 end;	/* enum tree_end */
};

#define TREE_CHUNK_START (sizeof(struct record) + sizeof(struct tree_chunk))

struct tree_log {
	__u64 busy;
	struct tree_key key;
	__u64 frame;		/* of the root */
	__u64 is_in_root_probe; /* whose helpers may call kernel functions that are probed */
	__u64 used;		/* bytes of `steps` */

	/* The next chunk. */
	__u64 header[sizeof(struct record) / 8];
	struct tree_chunk chunk;
	__u8 steps[TREE_LOG_SIZE + sizeof(struct tree_step) + TREE_RECORD_MAX];
};

struct tree_config {
	__u32 source;
	__u8 stack_shift; /* of the size of a kernel stack; 0 if the root is a user function */
	__u8 has_predicate;
	__u8 root_reenters; /* tail calls lead back to it, in the same frame */
};

struct tree_state {
	__u64 generation; /* of the callees' probes that count; others are being replaced */
	__u64 roots;
	__u64 no_log;	 /* calls of the root that found every log taken */
	__u64 abandoned; /* those that a predicate could not judge, since they never returned */
	__u64 hits[TREE_CALLEES_MAX];  /* by any process, since each pays for the probe */
	__u8 called[TREE_CALLEES_MAX]; /* within a tree of the kernel */
};
