/* The names and shapes that LTTng gives the contexts of sessions. */
#include "event/context.h"

#include <string.h>

static const struct shape shape_flag = { .kind = SHAPE_INT, .size = 1 };
static const struct shape shape_flag_or_unknown = { .kind = SHAPE_INT,
						    .size = 1,
						    .is_signed = true };

const struct field context_fields[CONTEXT_KINDS] = {
	[CONTEXT_VPPID] = { "vppid", &shape_s32, .role = ROLE_CONTEXT },
	[CONTEXT_EUID] = { "euid", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_SUID] = { "suid", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_EGID] = { "egid", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_SGID] = { "sgid", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_VUID] = { "vuid", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_VEUID] = { "veuid", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_VSUID] = { "vsuid", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_VGID] = { "vgid", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_VEGID] = { "vegid", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_VSGID] = { "vsgid", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_CGROUP_NS] = { "cgroup_ns", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_IPC_NS] = { "ipc_ns", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_MNT_NS] = { "mnt_ns", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_NET_NS] = { "net_ns", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_TIME_NS] = { "time_ns", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_UTS_NS] = { "uts_ns", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_PID_NS] = { "pid_ns", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_USER_NS] = { "user_ns", &shape_u32, .role = ROLE_CONTEXT },
	[CONTEXT_MIGRATABLE] = { "migratable", &shape_flag, .role = ROLE_CONTEXT },
	[CONTEXT_PREEMPTIBLE] = { "preemptible", &shape_flag, .role = ROLE_CONTEXT },
	[CONTEXT_INTERRUPTIBLE] = { "interruptible", &shape_flag_or_unknown, .role = ROLE_CONTEXT },
	[CONTEXT_NEED_RESCHEDULE] = { "need_reschedule", &shape_flag, .role = ROLE_CONTEXT },
};

int context_kind_find(const char *name)
{
	for (int kind = 0; kind < CONTEXT_KINDS; kind++)
		if (!strcmp(context_fields[kind].name, name))
			return kind;
	return -1;
}

uint32_t context_set_size(const struct context_set *set)
{
	return set ? __builtin_popcount(set->kinds) + set->counter_count : 0;
}

uint32_t context_set_describe(const struct context_set *set, struct field *fields)
{
	uint32_t count = 0;

	for (int kind = 0; set && kind < CONTEXT_KINDS; kind++)
		if (set->kinds & BIT(kind))
			fields[count++] = context_fields[kind];
	for (uint32_t i = 0; set && i < set->counter_count; i++)
		fields[count++] =
			(struct field){ set->counters[i].name, &shape_u64, .role = ROLE_CONTEXT };
	return count;
}
