/*
 * bpf_rdonly_cast(), which gives an address a kernel type. The verifier drops the call, so a member
 * is then read with a load rather than a helper. Linux 6.2 and later have it, given a JIT.
 */
#pragma once

#include <stdint.h>

struct tracer;

/* Ids in the kernel's BTF. */
struct cast {
	uint32_t function, type;
};

/* For a raw tracepoint's cast to `struct record`. Zeros if this kernel would refuse it. */
struct cast cast_find(struct tracer *tracer, const char *record);
