/*
 * What the kernel side sends for the entry or the exit of a system call. The traced program pays
 * for every instruction and byte of it, so it is only copied together there; sources/syscalls/raw.c
 * makes a record of it.
 */
#pragma once

#include "bpf/layout.h"

#define RECORD_HEAD_SIZE __builtin_offsetof(struct record, fault)

/*
 * An entry's words are the call's arguments. An exit's are the result and, if calls can be held,
 * the duration. Pieces follow them, with no padding.
 */
struct raw_call {
	char head[RECORD_HEAD_SIZE]; /* as a record starts */
	__u32 token;		     /* 0 if the entry was not seen */
	__u32 extras;		     /* where a record of just those ends the pieces, or 0 */
	__u64 words[];
};

#define RAW_CALL_SIZE(words) (sizeof(struct raw_call) + (words) * sizeof(__u64))

/* This header, then `size` bytes: a value, or the address of a fault. An absent value has none. */
struct raw_piece {
	__u16 size;
	__u8 state; /* enum value_state */
	__u8 slot;
} __attribute__((packed));
