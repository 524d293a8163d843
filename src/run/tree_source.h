/* Trees of calls, as the source of a run. Its events are those of event/tree_call.h. */
#pragma once

#include "run/source.h"
#include "sources/tree/tree.h"

#define TREE_OVERHEAD_DEFAULT 10
#define TREE_STRING_SIZE_MAX 1024

struct tree_run_source {
	struct run_source source;
	struct tree_options options;
	uint64_t max_trees; /* 0 for no limit */
	struct tree_plan *plan;
};

extern const struct run_source_ops tree_run_source_ops;

#define TREE_SOURCE .source.ops = &tree_run_source_ops

/* Gives a run the source, its stage and its formats. Both must stay where they are. */
struct sonde_error *tree_run_describe(struct tree_run_source *tree, struct run_spec *spec);
