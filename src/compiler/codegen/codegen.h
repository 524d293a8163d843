/*
 * Generates a probe's BPF programs. They call the routines of bpf/probe.bpf.c for all that is
 * fixed.
 */
#pragma once

#include "bpf/code.h"
#include "bpf/probe.h"
#include "compiler/check/probe.h"

/* What a program is given when it runs. */
enum context_kind {
	CONTEXT_REGISTERS,  /* kprobes and uprobes */
	CONTEXT_TRAMPOLINE, /* fentry and fexit */
	CONTEXT_TRACEPOINT,
	CONTEXT_SYSCALL,   /* sys_enter and sys_exit, for all the probe's calls at once */
	CONTEXT_ARGUMENTS, /* an array of words, as raw tracepoints have */
};

/* What a point's program is given, unless it is attached through a trampoline. */
static inline enum context_kind context_of_point(enum point_kind kind)
{
	if (kind == POINT_KERNEL || kind == POINT_USER || kind == POINT_COUNTER)
		return CONTEXT_REGISTERS;
	return kind == POINT_TRACEPOINT ? CONTEXT_TRACEPOINT
	       : kind == POINT_SYSCALL	? CONTEXT_SYSCALL
					: CONTEXT_ARGUMENTS;
}

enum phase {
	PHASE_ENTRY, /* for a return probe, the program that saves what its return needs */
	PHASE_RETURN,
};

/* The programs of a script's probe on a system call's entry; see sources/probes/cold_pages.c. */
enum run_kind {
	RUN_PLAIN,
	RUN_REHEARSAL,	/* makes the hit's reads, and has no effect but to note a cold page */
	RUN_PAGING,	/* a rehearsal that sleeps to bring such a page in */
	RUN_DEFERRABLE, /* leaves the hit to the next kind if the page was not dealt with */
	RUN_DEFERRED,
};

#define EVENT_FROM_COOKIE (-1)

struct program_request {
	const struct probe *probe;
	enum context_kind context;
	enum phase phase;
	const struct probe_event *event; /* any of those that the program serves */
	int event_id;			 /* or EVENT_FROM_COOKIE */
	bool is_paired;			 /* a return probe with a program at the entry */
	uint64_t *reads; /* gains the registers that it needs, for placement_claim(); or NULL */
	bool lacks_registers; /* a system call's context does not point to them */
	enum run_kind run;
	bool has_flags; /* the registers are a single kprobe's, which saves the CPU's flags too */
};

struct sonde_error *program_generate(struct arena *arena, const struct program_request *request,
				     struct code *code);

/* The instructions as text, under the parts of the probe that they came from. */
void code_list(const struct code *code, struct buffer *out);

/* What a hit keeps about its loops, right after its locals. */
struct loop_state {
	uint64_t turns; /* so far, of all of them */
	uint64_t is_leaving;
};

/* What a rehearsal would last have written to a map. These come after the state of the loops. */
struct draft {
	uint64_t element; /* a hash of the map and the key, or 0 */
	uint64_t value;	  /* its first word */
};

#define DRAFT_COUNT 8 /* maps share them by their index */

static inline uint32_t probe_drafts_room(const struct probe *probe)
{
	return probe->target.kind == TARGET_TRACEPOINT && probe->uses & USE_POINTER && probe->maps
		       ? DRAFT_COUNT * sizeof(struct draft)
		       : 0;
}

/* Scratch memory starts with this much for the locals, and goes on with the records. */
static inline uint32_t probe_locals_room(const struct probe *probe)
{
	return probe->locals_size + (probe->uses & USE_LOOP ? sizeof(struct loop_state) : 0) +
	       probe_drafts_room(probe);
}

/* The size of a struct entry, in words, that fits every body of the probe. */
uint32_t probe_entry_words(const struct probe *probe);

/* User stacks are unwound, and hits selected, outside the kernel; the sums must then be too. */
static inline bool probe_has_table(const struct probe *probe)
{
	return probe->aggregate && !probe->options.selects_hits &&
	       !(probe->options.extras & EXTRA_USER_STACK);
}

/* Whether the table's key is only the start of a header: the epoch and the event. */
static inline bool probe_is_keyless(const struct probe *probe)
{
	return probe_has_table(probe) &&
	       probe->events.items[0].schema.field_count == probe->events.items[0].column_count;
}
