/* What floor.c and floor.bpf.c share. */
#pragma once

#include <linux/types.h>

struct floor_settings {
	__u64 path_register; /* the offset of a call's second argument in the saved registers */
};

struct floor_record {
	__u64 time, task;
	__u64 value; /* the call's number at entry, and its result at exit */
	char path[64];
};
