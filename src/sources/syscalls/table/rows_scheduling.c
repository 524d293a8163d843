/* The system calls of scheduling and priorities. */
#include "sources/syscalls/table/rows.h"

/* clang-format off */
/* A mask may end in the middle of a word. */
static const struct variant affinity_variants[] = {
	WHEN(HAS(1, 1), [2] = IN(user_mask_ptr, bytes, COUNT(1))),
	WHEN(HAS(1, 2), [2] = IN(user_mask_ptr, bytes, COUNT(1))),
	{},
};

#define SCHED_ATTR_SIZE_LEAST 48

DECODED(sched_attr, 56, PART(0, size, u32), PART(4, sched_policy, policy),
	PART(8, sched_flags, sched_flags), PART(16, sched_nice, s32), PART(20, sched_priority, u32),
	PART(24, sched_runtime, u64), PART(32, sched_deadline, u64), PART(40, sched_period, u64),
	PART(48, sched_util_min, u32), PART(52, sched_util_max, u32));
PLAIN(sched_attr, KERNEL(sched_attr));

#define IO_PRIORITY(class, number, level)                                                          \
	{ "IOPRIO_PRIO_VALUE(IOPRIO_CLASS_" class ", " #level ")", (number) << 13 | (level), 0 }
#define IO_CLASS(...)                                                                              \
	IO_PRIORITY(__VA_ARGS__, 0), IO_PRIORITY(__VA_ARGS__, 1), IO_PRIORITY(__VA_ARGS__, 2),     \
	IO_PRIORITY(__VA_ARGS__, 3), IO_PRIORITY(__VA_ARGS__, 4), IO_PRIORITY(__VA_ARGS__, 5),     \
	IO_PRIORITY(__VA_ARGS__, 6), IO_PRIORITY(__VA_ARGS__, 7)

KEPT_SET(SHOW_ENUM, io_priority, int32_t, "", IO_CLASS("NONE", 0), IO_CLASS("RT", 1), IO_CLASS("BE", 2),
	IO_CLASS("IDLE", 3));

static const struct syscall_row rows[] = {
	BARE(sched_yield, 24, 158, 124, 0, R_INT),
	CALL(getpriority, 140, 96, 141, 0, R_INT, AS(which, priority_which), INT(who)),
	CALL(setpriority, 141, 97, 140, 0, R_INT, AS(which, priority_which), INT(who),
		INT(niceval)),
	CALL(sched_setparam, 142, 154, 118, 0, R_INT, INT(pid), IN(param, sched_param)),
	CALL(sched_getparam, 143, 155, 121, 0, R_INT, INT(pid), OUT(param, sched_param)),
	CALL(sched_setscheduler, 144, 156, 119, 0, R_INT, INT(pid), AS(policy, scheduler),
		IN(param, sched_param)),
	NAMED(sched_getscheduler, policy, 145, 157, 120, 0, R_INT, INT(pid)),
	CALL(sched_get_priority_max, 146, 159, 125, 0, R_INT, AS(policy, policy)),
	CALL(sched_get_priority_min, 147, 160, 126, 0, R_INT, AS(policy, policy)),
	CALL(sched_rr_get_interval, 148, 161, 127, 0, R_INT, INT(pid), OUT(interval, timespec)),
	VARIED(sched_setaffinity, affinity, 203, 241, 122, 0, R_INT, INT(pid), UINT(len),
		IN(user_mask_ptr, cpus, BYTES(1))),
	CALL(sched_getaffinity, 204, 242, 123, 0, R_INT, INT(pid), UINT(len),
		OUT(user_mask_ptr, cpus, RESULT_BYTES(1))),
	CALL(ioprio_set, 251, 289, 30, 0, R_INT, AS(which, ioprio_who), INT(who),
		AS(ioprio, io_priority)),
	NAMED(ioprio_get, io_priority, 252, 290, 31, 0, R_INT, AS(which, ioprio_who), INT(who)),
	CALL(getcpu, 309, 318, 168, 0, R_INT, OUT(cpup, uint), OUT(nodep, uint), ADDRESS(unused)),
	CALL(sched_setattr, 314, 351, 274, 0, R_INT, INT(pid),
		IN(uattr, sched_attr, OWN_SIZE(0, SCHED_ATTR_SIZE_LEAST), .is_overwritten = true),
		HEX(flags)),
	CALL(sched_getattr, 315, 352, 275, 0, R_INT, INT(pid),
		OUT(uattr, sched_attr, OWN_SIZE(0, SCHED_ATTR_SIZE_LEAST)), UINT(usize),
		AS(flags, sched_query_flags)),
	CALL(membarrier, 324, 375, 283, 0, R_INT, AS(cmd, membarrier_command),
		AS(flags, membarrier_flags), INT(cpu_id)),
};
/* clang-format on */

const struct syscall_rows scheduling_syscalls = { rows, ARRAY_SIZE(rows) };
