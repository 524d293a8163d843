/* Kernel side: the cgroup of any task. The kernel's helpers know only the current one's. */
#pragma once

#include "bpf/kernel.h"

static __always_inline __u64 task_cgroup(const volatile struct cgroup_offsets *at, __u64 task)
{
	if (!at->task_cgroups)
		return 0;
	return KERNEL_READ(__u64, KERNEL_READ(__u64, task, at->task_cgroups), at->set_cgroup);
}

static __always_inline __u64 cgroup_id(const volatile struct cgroup_offsets *at, __u64 cgroup)
{
	return KERNEL_READ(__u64, KERNEL_READ(__u64, cgroup, at->cgroup_node), at->node_id);
}

/* Whether it is in the cgroup with this id, or in one below that. */
static __always_inline bool task_is_in_cgroup(const volatile struct cgroup_offsets *at, __u64 task,
					      __u64 ancestor)
{
	__u64 cgroup = task_cgroup(at, task);

#pragma nounroll
	for (int level = 0; cgroup && level < CGROUP_DEPTH_MAX; level++) {
		if (cgroup_id(at, cgroup) == ancestor)
			return true;
		cgroup = KERNEL_READ(__u64, cgroup, at->cgroup_parent);
	}
	return false;
}
