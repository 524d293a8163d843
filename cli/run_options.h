/*
 * The options that every tracing command has, and the description of a run that they stand for.
 * A command puts a struct run_settings into its own settings, lists the groups below, and adds
 * what is its own:
 *
 *	struct my_source mine = { MY_SOURCE, .rate = settings->rate };
 *	struct run_spec spec;
 *
 *	TRY(run_describe(invocation, &settings->run, &spec));
 *	spec.sources[0] = &mine.source;
 *	return tracing_run(invocation, &spec);
 *
 * A row here has a letter only if it is the same in every command. OPTION_LETTER gives the others.
 */
#pragma once

#include "columns.h"
#include "command.h"
#include "output.h"
#include "run/spec.h"

enum call_graph {
	CALL_GRAPH_DWARF,
	CALL_GRAPH_FP
};

struct run_settings {
	struct string_list pids, tids;
	const char *unit, *container, *cgroup, *uid, *cpus, *user;
	bool no_inherit, include_self, probes_all;
	uint64_t duration;

	struct run_context context;
	enum call_graph call_graph;
	uint32_t max_stack;
	struct string_list symbol_files;
	uint64_t buffer_size, buffer_pages;
	struct overhead_options overhead;

	struct column_settings columns;
	struct output_settings output;
};

extern const struct option_row target_rows[], narrowing_rows[], stack_rows[], unwinding_rows[],
	value_rows[], deadline_rows[], running_rows[], overhead_rows[], placement_rows[];

/* Option groups, for the struct run_settings that lies `at` an offset in a command's settings. */
/* clang-format off */
#define TARGET_GROUP(at) { "Whom to trace", target_rows, at }, { "Whom to trace", narrowing_rows, at }
#define UNWINDING_GROUP(at) { "Stacks", unwinding_rows, at }
#define STACK_GROUP(at) { "Stacks", stack_rows, at }, UNWINDING_GROUP(at)
#define VALUE_GROUP(at) { "Values", value_rows, at }
#define SELECTION_GROUP(title, at) { title, selection_rows, (at) + offsetof(struct run_settings, columns) }
#define COLUMN_GROUP(title, at) { title, column_rows, (at) + offsetof(struct run_settings, columns) }
#define OUTPUT_GROUP(at) { "Output", output_rows, (at) + offsetof(struct run_settings, output) }
#define PLAIN_OUTPUT_GROUP(at) { "Output", plain_output_rows, (at) + offsetof(struct run_settings, output) }
#define RUNNING_GROUP(at) { "Running", deadline_rows, at }, { "Running", running_rows, at }
#define OVERHEAD_GROUP(at) { "Running", overhead_rows, at }, { "Running", placement_rows, at }
/* clang-format on */

/* Fills in all but the sources. If the command cannot be run, the status becomes 126 or 127. */
struct sonde_error *run_describe(struct invocation *invocation, const struct run_settings *settings,
				 struct run_spec *spec);

/* For a command with the OVERHEAD_GROUP: what holds if --max-overhead is not given. */
struct sonde_error *overhead_describe(const struct invocation *invocation, struct run_spec *spec);
