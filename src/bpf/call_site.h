/*
 * How a program tells by which name a function was called, where several share its code.
 *
 * The call, or the stub of the procedure linkage table that it goes to, reads a slot whose
 * relocation names the function. That instruction is known wherever its file is loaded.
 */
#pragma once

#include <linux/types.h>

/* Of an x86-64 call or jump through a slot: where it ends in its page, and its displacement. */
#define SLOT_USE_MARK(end, displacement) (((end)&0xfffULL) << 32 | (__u32)(displacement))

/* An event that has this mark fires for the uses that are not listed, and for no other. */
#define SLOT_USE_ANY_OTHER (~0ULL)
/* One that has this fires for the listed ones. An event with neither always fires. */
#define SLOT_USE_ONLY_THESE (~1ULL)

struct slot_use_key {
	__u64 mark, event;
};

/* Small programs are laid out alike, so the build id must confirm which file has the slot. */
struct slot_use_proof {
	__s64 distance; /* of the build id from the slot */
	__u64 build_id; /* its first bytes */
};
