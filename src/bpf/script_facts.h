/* What a script can ask about its own run. User space fills it in, and the programs read it. */
#pragma once

#include "bpf/config.h"

#define TASK_NAME_SIZE 16

struct script_facts {
	__u64 start_time;      /* on the clock of `nsecs` */
	__u32 command_pid;     /* 0 without a command */
	struct id_offsets ids; /* only if the script looks for tasks by their ids */
};
