/*
 * Where the members that the routines read lie in the running kernel's structs. Finding one takes
 * a search of the kernel's BTF, so each group is looked up only by a run that needs it.
 */
#pragma once

#include "base/error.h"

struct loader;

/* Each names the struct that it fills in. */
enum offset_group {
	OFFSETS_TASKS,	       /* kernel_offsets */
	OFFSETS_PID_NAMESPACE, /* id_offsets */
	OFFSETS_PREEMPTION,    /* state; only arm64 has this */
	OFFSETS_STACK_COPIES,  /* kernel_offsets */
	OFFSETS_URETPROBES,    /* kernel_offsets; not every kernel has these */
	OFFSETS_KRETPROBES,    /* kernel_offsets; nor these */
	OFFSETS_PATHS,	       /* path_offsets */
	OFFSETS_CALLS,	       /* call_settings */
	OFFSETS_SECCOMP,       /* call_settings; nor this */
	OFFSETS_SIGNALS,       /* call_settings */
	OFFSETS_SOCKET_ENDS,   /* call_settings */
	OFFSETS_IPV6_ENDS,     /* call_settings; nor these */
	OFFSETS_UNIX_ENDS,     /* call_settings; nor these */
	OFFSETS_RINGS,	       /* call_settings; nor these */
	OFFSETS_SLEEPERS,      /* sleeper_settings */
	OFFSETS_WAITS,	       /* wait_offsets */
	OFFSETS_UNIX_SOCKETS,  /* wait_offsets; nor these */
	OFFSETS_CGROUPS,       /* cgroup_offsets; nor these */
	OFFSETS_PROFILE,       /* profile_settings */
	OFFSETS_COPY_GUARD,    /* guard_config */
};

/* Stops at a member that the kernel lacks, so a group's last one shows that it has them all. */
struct sonde_error *offsets_find(struct loader *loader, enum offset_group group, void *offsets);

/* A frozen map of OFFSETS_PATHS, for the walk of bpf/path.h. */
struct sonde_error *path_offsets_new(struct loader *loader, int *fd);
