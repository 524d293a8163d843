/*
 * Chooses the very instruction that a user probe replaces.
 *
 * x86's kernels emulate pushes, nops, jumps and calls. Any other instruction they single-step,
 * which costs many times as much. So a probe moves to an emulated instruction nearby, if that
 * runs exactly when its own does, and if nothing that the probe can see differs between the two
 * but the program counter and the stack pointer. Its cookie says how to put those back.
 */
#pragma once

#include "bpf/placement.h"
#include "sites/site.h"

/* Joins a set of registers, which has a bit for each DWARF number, to keep a probe where it is. */
#define READS_EVERYTHING (1ULL << 63)

struct placement_rules {
	bool is_exact;	    /* no probe moves */
	bool has_long_nops; /* the kernel turns a probe on one into a system call, and safely */
	bool avoids_calls;  /* an emulated one might leave a shadow stack behind */
};

struct placement {
	uint64_t offset; /* in the file */
	uint64_t cookie; /* only the bits of bpf/placement.h */
};

/*
 * Notes that a user site will be probed by a program that reads these registers. Once all have
 * been noted, probes on one instruction move together, and none passes another.
 */
void placement_claim(const struct site *site, uint64_t reads);

/* For the point of a user site, or with `exit` for that one of its exits. */
struct placement placement_choose(const struct site *site, const struct exit *exit,
				  const struct placement_rules *rules);
