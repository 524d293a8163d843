/* Whom a tracer watches: its scope, as the maps that every kernel-side program tests. */
#pragma once

#include "base/process.h"
#include "bpf/config.h"
#include "loader/attach.h"
#include "loader/maps.h"
#include "tracer/contexts.h"
#include "tracer/tracer.h"

/* A process or thread whose end the tracer waits for. */
struct subject {
	int pid, tid; /* `tid` is 0 for a whole process */
	int pidfd;
	bool ended;
};

struct watch {
	struct shared_data state, cpus, followed, ignored;
	int config_fd, owners, translator, follower;
	struct context_maps contexts;
	struct links links;
	VECTOR(struct subject) subjects;
	uint64_t cgroup_seen_at; /* when its path was last looked up */
	bool cgroup_is_gone, has_sought_interrupts;
	struct binder *binder; /* from the first user probe that is bound to processes */
};

/* Completes and freezes the tracer's config, and starts to follow the tasks of its scope. */
struct sonde_error *watch_start(struct tracer *tracer);

/* After watch_start(), on the caller's thread: refuses a scope that nothing can match. */
struct sonde_error *watch_check(struct tracer *tracer);

/* Reports a gap if new tasks may have escaped it. */
void watch_finish(struct tracer *tracer);

void watch_free(struct tracer *tracer);

/* The kernel's own id for one of the tracer's PID namespace, or 0 if no task has it. */
uint32_t watch_kernel_id(const struct tracer *tracer, int id);

/* Makes the tracer wait for a process, or for one thread of it. */
struct sonde_error *watch_add_subject(struct tracer *tracer, int pid, int tid);

/* Whether the target has ended: its command, all its processes, or its cgroup. */
bool watch_ended(struct tracer *tracer);

/* Appends the living processes of a scope that names tasks, with their descendants. */
void watch_processes_list(const struct tracer *tracer, id_vector *pids);

/* Appends the processes that may be in any scope, and that ran before its probes were attached. */
void watch_candidates_list(const struct tracer *tracer, id_vector *pids);

/* Whether the scope may hold processes that the user neither named nor started through sonde. */
bool watch_takes_strangers(const struct tracer *tracer);

/* Leaves such a process out. Returns false if it was out already. */
bool watch_ignore(struct tracer *tracer, int pid);
