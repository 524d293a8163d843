/* The start of every kernel-side file: the helpers, and what the tracer binds for all programs. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>

#include "bpf/config.h"

/* `extern struct bpf_map NAME;` declares a map, which a binding of that name supplies. */
struct bpf_map;

extern const volatile struct config config;
extern volatile struct state state;
extern struct cpu_state cpu_states[];

/*
 * The verifier walks an ordinary routine anew at each call. One that is marked so is walked once,
 * knowing nothing of its arguments. It takes a pointer to the program's workspace, which it must
 * test for NULL, and then so many `scalars`; or, given `ctx`, a raw tracepoint's context alone. It
 * must return an int, and cannot be static. The verifier knows nothing of the result either. Nor
 * may clang, which would drop the caller's checks of it, and so the routine is weak.
 */
#define VERIFIED_ONCE(scalars) __attribute__((noinline, weak, section("once/" #scalars)))

/* Hides a value from the optimiser, which would otherwise drop a check that the verifier needs. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))

/* A member of a kernel object, or 0 if it cannot be read. */
#define KERNEL_READ(type, object, offset)                                                          \
	({                                                                                         \
		type value_;                                                                       \
		bpf_probe_read_kernel(&value_, sizeof(value_), (char *)(object) + (offset));       \
		value_;                                                                            \
	})

/* NULL never happens, but the verifier must see the bound. */
static __always_inline struct cpu_state *cpu_state_of(__u64 cpu)
{
	OPAQUE(cpu);
	if (cpu >= config.cpu_count)
		return NULL;
	OPAQUE(cpu);
	return &cpu_states[cpu];
}
