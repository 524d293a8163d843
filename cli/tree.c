/* `sonde tree`: the calls beneath each call of a function. */
#include "call_options.h"
#include "compiler/check/probe.h"
#include "lists.h"
#include "run/tree_source.h"
#include "run_options.h"
#include "tracing.h"

struct tree_settings {
	struct run_settings run;
	struct tree_options tree;
	uint64_t max_trees;
	struct string_list only, skip, also;
};

static const struct option_row callee_rows[] = {
	{ 0, "depth", "N", "how many calls deep to go; 8 in a program, 3 in the kernel",
	  OPTION_INTEGER(struct tree_settings, tree.callees.depth, 1, 1000) },
	MIN_DURATION_ROWS(struct tree_settings, tree.min_time),
	{ 0, "only", "GLOB", "show only these callees; a system call is sys:NAME",
	  OPTION_STRINGS(struct tree_settings, only) },
	{ 0, "skip", "GLOB", "leave out these, and what only they call",
	  OPTION_STRINGS(struct tree_settings, skip) },
	{ 0, "also", "GLOB", "probe these too, for calls through pointers",
	  OPTION_STRINGS(struct tree_settings, also) },
	{ 'M', "max-events", "N", "stop after so many trees",
	  OPTION_INTEGER(struct tree_settings, max_trees, 1, INT64_MAX) },
	{ 0, "string-size", "N", "most bytes read of a string",
	  OPTION_INTEGER(struct tree_settings, tree.string_size, 1, TREE_STRING_SIZE_MAX),
	  .initial = "64" },
	{},
};

static const struct option_row cost_rows[] = {
	{ 0, "max-probes", "N", "how many functions to probe, nearest first",
	  OPTION_INTEGER(struct tree_settings, tree.callees.max_functions, 1, TREE_CALLEES_MAX),
	  .initial = "256" },
	{},
};

static struct sonde_error *tree_run(struct invocation *invocation)
{
	const struct tree_settings *settings = invocation->settings;
	struct tree_run_source tree = { TREE_SOURCE, .options = settings->tree,
					.max_trees = settings->max_trees };
	struct arena *arena = invocation->arena;
	struct run_spec spec;

	if (!invocation->operands.count)
		return error_new(ERROR_USAGE, "name a function, such as ./app:handle or vfs_read");
	if (invocation->operands.count > 1)
		return error_new(
			ERROR_USAGE,
			"a tree has one target; put it and its predicate in single quotes, "
			"and a command after --");
	tree.options.text = invocation->operands.items[0];
	tree.options.callees.only = list_finish(arena, settings->only, "");
	tree.options.callees.skip = list_finish(arena, settings->skip, "");
	tree.options.callees.also = list_finish(arena, settings->also, "");
	TRY(run_describe(invocation, &settings->run, &spec));
	if (!option_given(invocation, "max-overhead"))
		spec.overhead.percent = TREE_OVERHEAD_DEFAULT;
	TRY(overhead_describe(invocation, &spec));

	/* A tree gives up its hottest callees one by one, and not all its probes at once. */
	tree.options.max_overhead = spec.overhead.percent;
	spec.overhead =
		(struct overhead_options){ .keeps_addresses = spec.overhead.keeps_addresses };
	TRY(tree_run_describe(&tree, &spec));
	return tracing_run(invocation, &spec);
}

#define RUN offsetof(struct tree_settings, run)

static const struct option_group tree_groups[] = {
	TARGET_GROUP(RUN),
	{ "Which calls", callee_rows, 0 },
	{ "Cost", cost_rows, 0 },
	{ "Cost", overhead_rows, RUN },
	{ "Cost", placement_rows, RUN },
	{ "Output", file_output_rows, RUN + offsetof(struct run_settings, output) },
	RUNNING_GROUP(RUN),
	{},
};

const struct command tree_command = {
	.name = "tree",
	.summary = "show the calls beneath a function, and where its time went",
	.usage = "'TARGET [(PREDICATE)]' [-- COMMAND...]",
	.description =
		"A target is FUNCTION in the kernel, or PROGRAM:FUNCTION or LIBRARY:FUNCTION. "
		"Each call of it gives a tree of the functions and system calls beneath it, with "
		"their durations, arguments and results. The predicate is a return probe's, so it "
		"can test $latency, retval and the arguments. Callees that cost more than "
		"--max-overhead, 10% unless given, are dropped.",
	.examples =
		(const struct example[]){
			{ "sonde tree './server:handle ($latency > 10ms)' -p 1234",
			  "What did the slow requests do?" },
			{ "sonde tree 'do_sys_openat2 (retval < 0)' -- cat /nowhere",
			  "What does the kernel do in an open that fails?" },
			{},
		},
	.groups = tree_groups,
	.settings_size = sizeof(struct tree_settings),
	.max_operands = OPERANDS_ANY,
	.child = CHILD_AFTER_DASHES,
	.run = tree_run,
};
