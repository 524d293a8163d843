/* The start of each file of routines that generated code calls. */
#pragma once

#include "bpf/exit.h"
#include "bpf/probe.h"
#include "bpf/record.h"

/*
 * The verifier checks a routine anew at each call, knowing which arguments are constants. A size
 * or an index that generated code passes therefore needs no test here; one read from memory does.
 */
#define ROUTINE __attribute__((noinline, used))

extern const volatile struct probe_config probe_config;
extern struct probe_state probe_state;

/* The smaller of the two. In assembly, so the verifier sees the bound on this very register. */
static __always_inline __u64 at_most(__u64 value, __u64 limit)
{
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "r"(limit));
	return value;
}

/*
 * Which of the probes that share the program is hit: their cookies have that in the event's place.
 * Only user probes share, so the others pass NULL. A routine that takes no `ctx` and uses
 * `probe_state` must not be reached by a probe that family.c lets share.
 */
static __always_inline __u64 probe_member(void *ctx)
{
	if (probe_config.members == 1)
		return 0;
	return at_most(bpf_get_attach_cookie(ctx) % (1 << EXIT_KIND_SHIFT),
		       probe_config.members - 1);
}

static __always_inline struct probe_state *member_state(void *ctx)
{
	__u64 size = sizeof(probe_state) + config.cpu_count * sizeof(struct probe_cpu);

	return (void *)((char *)&probe_state + probe_member(ctx) * size);
}

static __always_inline struct probe_cpu *probe_cpu(struct probe_state *own)
{
	return &own->cpus[at_most(bpf_get_smp_processor_id(), config.cpu_count - 1)];
}

static __always_inline bool probe_weigh(struct probe_state *own, bool selected)
{
	if (selected && probe_config.is_weighed) {
		struct probe_cpu *cpu = probe_cpu(own);

		/* An estimate can do without an atomic operation. */
		if (++cpu->counters[COUNTER_HITS] % TIMED_HIT_INTERVAL == 0)
			cpu->timed_since = bpf_ktime_get_ns();
	}
	return selected;
}

static __always_inline bool probe_fires(struct probe_state *own, bool selected)
{
	/* Written once, so that the line stays in every CPU's cache. */
	if (selected && !own->fired)
		own->fired = 1;
	return probe_weigh(own, selected);
}

static __always_inline void probe_count(struct probe_state *own, enum probe_counter counter,
					__u64 amount)
{
	__sync_fetch_and_add(&probe_cpu(own)->counters[counter], amount);
}

static __always_inline void entry_copy(struct entry *to, const struct entry *from)
{
#pragma nounroll
	for (__u32 i = 0; i < probe_config.entry_words; i++)
		((volatile __u64 *)to)[i] = ((const __u64 *)from)[i];
}
