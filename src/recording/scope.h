/* Chooses among replayed events, as a tracer's scope does among live ones. */
#pragma once

#include "base/process.h"
#include "event/sink.h"

/* With an empty list of ids, any passes. */
struct replay_scope {
	uint64_t begin, end; /* both included */
	struct id_list pids, tids, cpus;
	struct id_list uids; /* by the context "uid" */
	const char *names;   /* as syscall_select() takes them, for any kind of event; or NULL */
	bool only_calls;
	uint64_t min_duration; /* for the events that are no system calls */
};

/* A name that is neither recorded nor a system call is a slip, and not a wish for no output. */
struct sonde_error *scope_names_check(const char *names, const struct schema *const *schemas,
				      size_t count);

/*
 * A call's exit goes the way of its entry. The losses and gaps within the scope are added to
 * `totals`. That and what `scope` points to must outlive the stage.
 */
struct sink *scope_stage_new(const struct replay_scope *scope, struct totals *totals,
			     struct sink *next);
