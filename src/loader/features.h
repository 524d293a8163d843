/* What the running kernel can do. sonde tries each thing, and never compares versions. */
#pragma once

#include "loader/program.h"

enum feature {
	FEATURE_KPROBE,
	FEATURE_KPROBE_MULTI,
	FEATURE_FENTRY,
	FEATURE_UPROBE,
	FEATURE_UPROBE_MULTI,
	FEATURE_UPROBE_SYSCALL, /* a probe on a nop of ten bytes needs no trap */
	FEATURE_SHADOW_STACK,	/* a process can have one */
	FEATURE_SLEEPING_CALLS, /* a program on a system call's tracepoint may wait for a page */
	FEATURE_SLEEPABLE_TRACEPOINT, /* and so may one on a raw tracepoint */
	FEATURE_COUNT,
};

/* Fails on a kernel that is too old for any run. */
struct sonde_error *kernel_age_check(struct loader *loader);

/* Asks once, and remembers. */
bool kernel_has(struct loader *loader, enum feature feature);

/* Says that the kernel lacks a feature, and what to do about it. */
struct sonde_error *error_feature(enum feature feature);

/* Loads a program that does nothing. Gives -1 if the kernel refuses it. */
int idle_program(struct loader *loader, struct program_spec spec);

/* The number of a source of perf events, such as "kprobe"; or -1 if the kernel lacks it. */
int pmu_type(const char *name);

/*
 * The ids in the kernel's BTF for a call of bpf_rdonly_cast(), which gives an address a kernel
 * type. The verifier drops the call, so a member is then read with a load rather than a helper.
 * Linux 6.2 and later have it, given a JIT.
 */
struct cast {
	uint32_t function, type;
};

/* For a raw tracepoint's cast to `struct record`. Zeros if this kernel would refuse it. */
struct cast cast_find(struct loader *loader, const char *record);
