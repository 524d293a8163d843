/* Decoded system calls, with the signals and exits around them, as the source of a run. */
#pragma once

#include "run/source.h"
#include "sources/syscalls/syscalls.h"

/* The description's stages say whether calls are summarised, and which paths are selected. */
struct call_source {
	struct run_source source; /* CALL_SOURCE */

	const char *list;   /* as syscall_select() takes it; NULL for all */
	const char *filter; /* a predicate over a call's parameters */
	bool only_failures;
	uint64_t min_duration;
	bool needs_paths; /* a stage reads them, whether or not they are shown */
	bool no_signals, no_exits;

	bool has_set; /* `set` is given in place of `list` */
	struct syscall_set set;
	struct probes *compiled_filter;
};

extern const struct run_source_ops call_source_ops;
#define CALL_SOURCE .source = { &call_source_ops }

/* How the description has any source capture whole calls. */
struct syscall_options run_spec_calls(const struct run_spec *spec);
