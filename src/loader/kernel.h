/* The bpf() system call, and what its failures mean. */
#pragma once

#include <linux/bpf.h>

#include "base/error.h"

#define POINTER(pointer) ((uint64_t)(uintptr_t)(pointer))

/* BPF_LINK_CREATE's argument, with the members that older headers lack. */
struct link_request {
	uint32_t program, target, attach_type, flags;
	union {
		struct {
			uint64_t path, offsets, semaphores, cookies;
			uint32_t count, flags, pid, unused;
		} uprobes;
		struct {
			uint32_t flags, count;
			uint64_t symbols, addresses, cookies;
		} kprobes;
		uint64_t perf_cookie;
	};
};

/*
 * Returns the result or a negative errno. libbpf's wrappers would load programs of their own to
 * test the kernel, and may change RLIMIT_MEMLOCK, which the traced command inherits.
 */
int kernel_bpf(enum bpf_cmd command, void *attributes, size_t size);
#define KERNEL_BPF(command, attributes) kernel_bpf(command, attributes, sizeof(*(attributes)))

/* "sonde_" and as much of `name` as the kernel takes. */
void kernel_object_name(char out[BPF_OBJ_NAME_LEN], const char *name);

/* For a failed bpf() or perf_event_open(): error_errno(), with a remedy where there is one. */
struct sonde_error *error_kernel(int number, const char *format, ...) PRINTF(2) MUST_CHECK;

/* Whether this process may trace at all: its capabilities, its user namespace and lockdown. */
struct sonde_error *privilege_check(void);
struct sonde_error *error_lockdown(void);

/* Above the number of every CPU that can ever be online. */
uint32_t cpus_possible(void);

/* How many are online now. */
uint32_t cpus_online(void);

/*
 * A virtual machine may have hundreds of possible CPUs and one online, so what is large is made for
 * each seat. Every CPU that is online gets a seat of its own, and the others share those in turn.
 */
struct cpu_state;
void cpus_seat(struct cpu_state *cpus, uint32_t count);

/* Takes the next range off a list such as "0,2-3". False at the end or at bad text. */
bool cpu_list_next(const char **list, uint32_t *first, uint32_t *last);

bool capability_held(int capability);
