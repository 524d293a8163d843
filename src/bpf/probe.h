/* What a probe's generated code, its routines and user space all know. */
#pragma once

#include "bpf/buckets.h"
#include "bpf/placement.h"

/* Room past the last item of a record, since strings and paths are read with some to spare. */
#define ITEM_SLACK 16

/* A slot of scratch memory is a record, another for string tests, and this much to walk a path. */
#define SCRATCH_WALK_SIZE 4400

/* Of a one-liner's table. Its cells hold HISTOGRAM_BUCKETS in all; other columns are sparse. */
#define AGGREGATES_MAX 16

/* Frozen before any program loads, so the verifier drops the branches that it rules out. */
struct probe_config {
	__u32 source;	   /* of a probe that has its programs to itself */
	__u32 members;	   /* how many probes share them; see sources/probes/family.c */
	__u32 extras_size; /* the most that they append */
	__u32 capacity;	   /* of a record in scratch memory */
	__u32 key_size;	   /* of the aggregate's table */
	__u32 entry_words; /* the size of a struct entry */
	__u8 may_sleep;
	__u8 defers_calls;     /* see sources/probes/cold_pages.c */
	__u8 is_weighed;       /* hits are counted and some are timed, for their cost */
	__u8 keyed_by_process; /* the table's keys hold user addresses */
	__u8 address_size;     /* of return addresses, where a function has a pointer jump */
	__u8 learns_callers;   /* see sources/probes/new_callers.c */
	__u8 awaits_returns;   /* a call must not be reported at a pointer jump */
	__u64 zeros[HISTOGRAM_BUCKETS + 3 * AGGREGATES_MAX];
};

/* The verifier takes joined text to need twice its room, so this much must follow any record. */
#define JOINED_SIZE_MAX 4096

/* What the walk of a path starts from. */
enum path_start {
	PATH_OF_FILE,
	PATH_OF_PATH,
	PATH_OF_DENTRY,
	PATH_OF_DESCRIPTOR,
};

/* One hit in so many is timed. One that takes longer than the most has slept or been preempted. */
#define TIMED_HIT_INTERVAL 61
#define TIMED_HIT_MAX 200000

enum probe_counter {
	COUNTER_PREDICATE_FAULTS,
	COUNTER_MEASURE_FAULTS,
	COUNTER_TABLE_MISSES,
	COUNTER_UNRETURNED,
	COUNTER_LEFT_BY_POINTER, /* calls that were reported at a pointer jump */
	COUNTER_AWAITED,	 /* calls that were not, and whose return has not been seen */
	COUNTER_RETURN_PLACES,	 /* new keys in that map */
	COUNTER_DEFERRED, /* calls whose event waits for their exit, perhaps on another CPU */
	COUNTER_HITS,
	COUNTER_TIMED_HITS,
	COUNTER_TIME,  /* that the programs took in those */
	COUNTER_TRAPS, /* of a user probe; one for each enum trap */
	COUNTER_COUNT = COUNTER_TRAPS + TRAP_UNTAKEN + 1,
};

/* One for each member of a family, back to back. */
struct probe_state {
	__u64 fired;
	__u64 epoch;	    /* rows of earlier ones are printed and deleted */
	__u64 sparse_cells; /* how many have been given an id */
	__u64 source;

	/* Every hit reads the above, and may count. So each CPU has cache lines of its own. */
	struct probe_cpu {
		__u64 counters[COUNTER_COUNT];
		__u64 timed_since; /* when the hit that is being timed began, or 0 */
	} __attribute__((aligned(64))) cpus[];
};

/* What the entry of a call leaves for its return. */
struct entry {
	__u64 time;   /* on the way out, the time since */
	__u64 tag;    /* of a system call; or see enum entry_state */
	__u64 faults; /* a bit for each value; all are set if the entry was not seen */
	__u64 values[];
};

#define ENTRY_TIME_FAULT 63

/*
 * Between those bits, a call that may leave by a pointer jump keeps the low bits of its return
 * address. By the time of the jump, another tracer's return probe may have replaced that.
 */
#define ENTRY_RETURN_SHIFT 24
#define ENTRY_RETURN_MASK 0x7fffffffULL

struct entry_key {
	__u64 owner; /* the thread in the kernel; otherwise the process, in the low half */
	__u64 frame; /* tells recursive calls apart */
	__u64 event;
};

/* A system call's tag says which event and body it has. 0 is a call that is not probed. */
#define TAG_PROBED (1U << 31)
#define TAG_FINAL (1U << 30) /* the caller's memory is gone when the call ends */
#define TAG_BODY_SHIFT 16
#define TAG_BODY_MASK 0x3fff
#define TAG_EVENT_MASK 0xffff
#define CALL_TAG(body, event) (TAG_PROBED | (body) << TAG_BODY_SHIFT | (event))

/* The fields of a tracepoint at a system call's entry, and where its arguments start. */
#define CALL_FIELDS_SIZE 64
#define CALL_ARGUMENTS_OFFSET 16

/* A row of an aggregate on one CPU. Only a histogram has buckets, unless it is sparse. */
struct cell {
	__u64 count;
	__u64 value; /* the sum; for min and max, the largest `value ^ mask`, so 0 is neutral */
	__s64 wraps; /* the whole sum is `value`, read by its sign, plus this many times 2^64 */
	__u64 buckets[];
};

/*
 * A cell of a tseries() has these for buckets: its interval's number, and when it was last updated.
 */
enum series_word {
	SERIES_INTERVAL,
	SERIES_TIME,
	SERIES_WORDS
};

/* The constants of a tseries(), as the one argument that is left for them. */
#define SERIES_FORM(slots, slot_offset, keeps_last, update)                                        \
	((__u64)(slots) << 32 | (slot_offset) << 16 | (keeps_last) << 8 | (update))

enum cell_update {
	CELL_COUNT,
	CELL_ADD_SIGNED,
	CELL_ADD_UNSIGNED,
	CELL_RAISE,
	CELL_SORT, /* the value is the number of a bucket */
};
