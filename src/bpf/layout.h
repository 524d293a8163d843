/* The bytes of a record, as the kernel-side programs write them and everything else reads them. */
#pragma once

#include <linux/types.h>

#define RECORD_FIELDS_MAX 64
#define RECORD_SIZE_MAX 65536
#define COMM_SIZE 16

enum record_flag {
	RECORD_LAST_ROW = 1 << 0,   /* ends a table of aggregate or summary rows */
	RECORD_RAW_STACK = 1 << 1,  /* its stacks are as captured; no sink sees this */
	RECORD_BACKDATED = 1 << 2,  /* held back on purpose: it keeps its time, and may come late */
	RECORD_INCOMPLETE = 1 << 3, /* a call's entry, whose exit may bring inputs that it lacks */
	RECORD_KILLED = 1 << 4,	    /* a call whose result its dying thread never saw */
	RECORD_PERIODIC = 1 << 5,   /* a row of one of many tables, which its time tells apart */
	RECORD_ROW_GOES_ON = 1 << 7, /* the same row follows, for its next column */
	RECORD_COMPLETES = 1 << 14,  /* the exit of an entry that was RECORD_INCOMPLETE */
	RECORD_STACK_PAGE = 1 << 15, /* no event: only a struct stack_page follows the header */
};

/* Where recordings are merged, these bits of the flags tell their threads apart. */
#define RECORD_ORIGIN_SHIFT 16
#define RECORD_ORIGIN_MASK 0xffff0000U

/*
 * A header, one slot for each field of the schema, and a tail. A scalar lies in its slot,
 * widened to 64 bits by its sign. Anything else lies in the tail, at any alignment, and its
 * slot is SLOT(offset from the start of the record, size).
 *
 * Bit N of the two masks gives the state of field N:
 *   neither  the value is whole
 *   cut      only its start is here
 *   fault    it could not be read; the slot holds the address tried, or 0
 *   both     it does not apply: an ignored argument, the output of a failed call
 */
struct record {
	__u64 time;	     /* CLOCK_MONOTONIC */
	__u32 size;	     /* of the whole record */
	__u16 source, event; /* how the tracer finds the schema; no sink uses them */
	__u32 pid, tid;	     /* in the tracer's PID namespace, or 0 */
	__u32 cpu;
	__u32 flags;
	char comm[COMM_SIZE]; /* what follows its NUL is undefined */
	__u64 fault, cut;
	__u64 slots[];
};

#define SLOT(offset, size) ((__u64)(size) << 32 | (__u32)(offset))
#define SLOT_OFFSET(slot) ((__u32)(slot))
#define SLOT_SIZE(slot) ((__u32)((slot) >> 32))

/*
 * Lists and groups are runs of items: this header, then `size` bytes, with no padding. A
 * scalar item has its shape's size. An item that faulted holds the address tried, or nothing.
 */
struct item {
	__u16 size;
	__u16 state; /* enum value_state */
} __attribute__((packed));

/* The address of a fault that has none to show. An item that keeps no address stands for NULL. */
#define FAULT_UNPLACED (~0ULL)

enum value_state {
	VALUE_WHOLE,
	VALUE_FAULT,
	VALUE_CUT,
	VALUE_ABSENT
};

/* How many buckets hold all values from 0 up, if each power of two has 2^`bits` of them. */
#define LOGARITHMIC_INDEXES(bits) ((65 - (bits)) << (bits))

/* Of a plain hist(), whose first bucket counts negative values. */
#define HISTOGRAM_BUCKETS (1 + LOGARITHMIC_INDEXES(0))

/* What can ride along with any event, as the last fields of its schema and in this order. */
enum extra {
	EXTRA_PPID = 1 << 0,
	EXTRA_VPID = 1 << 1, /* as the task itself sees it */
	EXTRA_VTID = 1 << 2,
	EXTRA_PRIO = 1 << 3,
	EXTRA_NICE = 1 << 4,
	EXTRA_UID = 1 << 5,
	EXTRA_GID = 1 << 6,
	EXTRA_CGROUP = 1 << 7,	 /* the id on the unified hierarchy */
	EXTRA_CONTEXTS = 1 << 8, /* as many fields as the tracer's struct context_set has */
	EXTRA_KERNEL_STACK = 1 << 9,
	EXTRA_USER_STACK = 1 << 10,
};

#define EXTRA_STACKS (EXTRA_KERNEL_STACK | EXTRA_USER_STACK)
