/*
 * Links and loads BPF programs.
 *
 * Generated code and the routines of src/bpf/ call each other as BPF functions, which libbpf's
 * loader cannot arrange. The routines declare their maps and data `extern`, and each is bound by
 * name here, so loading needs neither CO-RE nor the kernel's BTF.
 */
#pragma once

#include <linux/bpf.h>

#include "base/error.h"
#include "bpf/code.h"
#include "bpf/image.h"

/* An `extern` of the routines: a map, the one value of an array map, or a kernel function. */
struct binding {
	const char *name;
	int fd;
	bool is_data;
	const void *frozen; /* the same bytes as in a frozen map, to be linked in as constants */
	size_t frozen_size;
	uint32_t function; /* its id in the kernel's BTF */

	/* In place of `fd`, for a map that is made only if a linked instruction refers to it. */
	struct sonde_error *(*get)(void *context, const char *name, int *fd);
	void *context;
};

struct program_spec {
	const char *name; /* shown by bpftool, after "sonde_" */
	enum bpf_prog_type type;
	uint32_t attach_type; /* the expected one, or 0 */
	uint32_t attach_btf_id;
	int attach_btf_fd;
	bool sleepable;

	/* The main function: generated code, or else the routine named `entry`. */
	const struct code *code;
	const char *entry;

	const struct bpf_image *const *images; /* where routines are found; ends with NULL */
	const struct binding *bindings;	       /* besides the loader's own */
	size_t binding_count;
	uint32_t workspace_size; /* of what routines that are VERIFIED_ONCE() take first */
};

struct loader;

/* Only the routines that are reached are linked. A verifier refusal is an ERROR_BUG. */
struct sonde_error *program_load(struct loader *loader, const struct program_spec *spec, int *fd);

/* The same for several, on two CPUs. Each of `fds` is set, to -1 if that one was not loaded. */
struct sonde_error *programs_load(struct loader *loader, const struct program_spec *specs,
				  size_t count, int *fds);
