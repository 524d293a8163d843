/* What all the programs of one run share while they are linked, loaded and attached. */
#pragma once

#include "base/vector.h"
#include "bpf/placement.h"
#include "loader/closer.h"
#include "loader/program.h"

struct btf_peek;

/* A zeroed one may be closed. */
struct loader {
	struct btf_peek *btf;		 /* the running kernel's */
	VECTOR(struct binding) bindings; /* that every program may use */
	uint32_t features, features_asked;
	struct closer closer;
	uint64_t trap_costs[TRAP_UNTAKEN]; /* 0 until measured */

	/*
	 * While a program of a perf event runs, an interrupt on its CPU fires no kprobe, tracepoint
	 * probe or sampler. Set this if the run will have none of those.
	 */
	bool may_mask_probes;
	bool has_call_events;	 /* they have been chosen; see call_hooks.h */
	uint32_t call_events[3]; /* ids in tracefs, or zeros for the raw tracepoints */
};

struct sonde_error *loader_open(struct loader *loader);
void loader_close(struct loader *loader);
