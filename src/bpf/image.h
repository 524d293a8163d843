/* A BPF object file that was compiled with sonde and embedded in it. */
#pragma once

#include <stddef.h>

/* The build defines `const struct bpf_image NAME_bpf_image` for each NAME.bpf.c. */
struct bpf_image {
	const void *bytes; /* aligned to 8, as libelf needs to read it in place */
	size_t size;
};
