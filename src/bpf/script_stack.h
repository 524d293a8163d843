/*
 * A script's stacks. A value holds only an id. The first time that a program meets an id, it sends
 * the stack through a ring of its own, which user space can drain whenever it has an id to print.
 */
#pragma once

#include "bpf/config.h"

struct stack_value {
	__u64 id;    /* 0 in a value that was never assigned */
	__u32 mode;  /* enum stack_mode */
	__u32 depth; /* of a kernel stack; or, with no id, that of a user stack in a merged row */
};

/* The `event` of a record in the ring, and its slots. */
enum stack_event {
	STACK_EVENT_KERNEL,
	STACK_EVENT_USER,
	STACK_EVENT_SYMBOL,
	STACK_EVENTS
};

enum stack_slot {
	STACK_SLOT_FRAMES,
	STACK_SLOT_ID,
	STACK_SLOT_LIMIT,
	STACK_SLOTS
};

#define STACK_HEAD_SIZE (sizeof(struct record) + STACK_SLOTS * sizeof(__u64))
#define STACK_RECORD_SIZE (STACK_HEAD_SIZE + STACK_COPY_SIZE_MAX)

/* The ids that were sent. An id that is pushed out of its pair is only sent again. */
#define STACK_ID_PAIRS 65536

struct sent_stacks {
	__u64 pairs[STACK_ID_PAIRS][2];
};

#define STACK_VERDICTS 1024

/* A slot of the scratch map "stack_scratch". */
struct stack_work {
	__u64 hash;
	/* Every further word counts, not only those that may be return addresses. */
	__u64 takes_all;
	__u64 code_start, code_end, heap_start, heap_end, mmap_base;
	__u64 code_id; /* differs between processes, and changes when one maps more code */
	__u64 verdicts[STACK_VERDICTS]; /* hashes of that and an address, with what lies there */

	/*
	 * A user stack's pages beyond the record: which are left, how many were hashed, the last.
	 */
	struct stack_span spans[SPAN_COUNT];
	__u64 page_count;
	__u64 page[STACK_PIECE_SIZE / 8];

	__u64 record[STACK_RECORD_SIZE / 8 + 1];
};
