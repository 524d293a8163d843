/* The system calls of scheduling and priorities. */
#include "sources/syscalls/table/rows.h"

/* clang-format off */
/* A mask may end in the middle of a word. */
static const struct variant affinity_variants[] = {
	WHEN(HAS(1, 1), [2] = IN(user_mask_ptr, bytes, COUNT(1))),
	WHEN(HAS(1, 2), [2] = IN(user_mask_ptr, bytes, COUNT(1))),
	{},
};

static const struct syscall_row rows[] = {
	BARE(sched_yield, 24, 158, 124, 0, R_INT),
	CALL(getpriority, 140, 96, 141, 0, R_INT, AS(which, priority_which), INT(who)),
	CALL(setpriority, 141, 97, 140, 0, R_INT, AS(which, priority_which), INT(who),
		INT(niceval)),
	CALL(sched_setparam, 142, 154, 118, 0, R_INT, INT(pid), IN(param, sched_param)),
	CALL(sched_getparam, 143, 155, 121, 0, R_INT, INT(pid), OUT(param, sched_param)),
	CALL(sched_setscheduler, 144, 156, 119, 0, R_INT, INT(pid), AS(policy, scheduler),
		IN(param, sched_param)),
	CALL(sched_getscheduler, 145, 157, 120, 0, R_INT, INT(pid)),
	CALL(sched_get_priority_max, 146, 159, 125, 0, R_INT, AS(policy, policy)),
	CALL(sched_get_priority_min, 147, 160, 126, 0, R_INT, AS(policy, policy)),
	CALL(sched_rr_get_interval, 148, 161, 127, 0, R_INT, INT(pid), OUT(interval, timespec)),
	VARIED(sched_setaffinity, affinity, 203, 241, 122, 0, R_INT, INT(pid), UINT(len),
		IN(user_mask_ptr, cpus, BYTES(1))),
	CALL(sched_getaffinity, 204, 242, 123, 0, R_INT, INT(pid), UINT(len),
		OUT(user_mask_ptr, cpus, RESULT_BYTES(1))),
	CALL(ioprio_set, 251, 289, 30, 0, R_INT, INT(which), INT(who), INT(ioprio)),
	CALL(ioprio_get, 252, 290, 31, 0, R_INT, INT(which), INT(who)),
	CALL(getcpu, 309, 318, 168, 0, R_INT, OUT(cpup, uint), OUT(nodep, uint), ADDRESS(unused)),
	CALL(sched_setattr, 314, 351, 274, 0, R_INT, INT(pid), ADDRESS_OF(uattr, sched_attr),
		HEX(flags)),
	CALL(sched_getattr, 315, 352, 275, 0, R_INT, INT(pid), ADDRESS_OF(uattr, sched_attr),
		UINT(usize), HEX(flags)),
	CALL(membarrier, 324, 375, 283, 0, R_INT, INT(cmd), HEX(flags), INT(cpu_id)),
};
/* clang-format on */

const struct syscall_rows scheduling_syscalls = { rows, ARRAY_SIZE(rows) };
