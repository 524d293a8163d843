/*
 * Turns a handle's options into the source of a profile, threads, why, a tree, a script or a tool.
 */
#include "api/handle.h"
#include "bpf/tree.h"
#include "output/profile.h"
#include "run/profile_source.h"
#include "run/script_source.h"
#include "run/thread_source.h"
#include "run/tool.h"
#include "run/tree_source.h"
#include "run/why_source.h"

static struct sink *stacks_sink_new(void *context, struct destination destination)
{
	(void)context;
	return profile_sink_new(destination, profile_stacks, NULL);
}

static struct sonde_error *profile_prepare(struct sonde *sonde, struct run_spec *spec)
{
	static const enum output_format formats[] = { FORMAT_TEXT, FORMAT_FOLDED, FORMAT_FLAMEGRAPH,
						      FORMAT_PPROF };
	const struct sonde_options *options = &sonde->options;
	struct profile_source *profile = arena_new(&sonde->arena, struct profile_source);

	*profile = (struct profile_source){
		PROFILE_SOURCE,
		.options = { .hz = options->hz, .wakers = options->flags & SONDE_WAKERS },
	};
	TRY(profile_mode_choose(options->flags & SONDE_OFF_CPU, options->flags & SONDE_WALL,
				&profile->options.mode));
	profile_source_describe(profile, spec);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		TRY(reports_add(&sonde->reports, output_format_names[formats[i]], formats[i],
				&spec->layout, spec));
	return reports_add(&sonde->reports, "stacks", FORMAT_JSON,
			   &(struct output_options){ .sink_new = stacks_sink_new }, spec);
}

static struct sonde_error *threads_prepare(struct sonde *sonde, struct run_spec *spec)
{
	struct run_source *threads = arena_new(&sonde->arena, struct run_source);

	*threads = (struct run_source){ THREAD_SOURCE };
	thread_source_describe(threads, spec);
	return reports_add(&sonde->reports, "text", FORMAT_TEXT, &spec->layout, spec);
}

static struct sonde_error *why_prepare(struct sonde *sonde, struct run_spec *spec)
{
	const struct sonde_options *options = &sonde->options;
	struct why_source *why = arena_new(&sonde->arena, struct why_source);

	*why = (struct why_source){ .list = options->calls,
				    .error = options->error,
				    .max_probes = options->max_probes };
	why_source_describe(why, spec);
	return NULL;
}

static struct sonde_error *tree_prepare(struct sonde *sonde, const char *target,
					struct run_spec *spec)
{
	const struct sonde_options *options = &sonde->options;
	struct tree_run_source *tree = arena_new(&sonde->arena, struct tree_run_source);

	if (!target)
		return error_new(ERROR_USAGE, "name a function, such as ./app:handle or vfs_read");
	if (options->max_probes > TREE_CALLEES_MAX || options->string_size > TREE_STRING_SIZE_MAX)
		return error_new(ERROR_USAGE,
				 "for a tree, 'max_probes' can be at most %d and 'string_size' %d",
				 TREE_CALLEES_MAX, TREE_STRING_SIZE_MAX);
	*tree = (struct tree_run_source){
		TREE_SOURCE,
		.options = { .text = arena_strdup(&sonde->arena, target),
			     .callees = { .depth = options->depth,
					  .max_functions = options->max_probes,
					  .only = options->only,
					  .skip = options->skip,
					  .also = options->also },
			     .min_time = options->min_time_ns,
			     .max_overhead =
				     (double)(options->max_overhead ?: TREE_OVERHEAD_DEFAULT),
			     .string_size = options->string_size },
		.max_trees = options->max_events,
	};
	spec->stages.selection.max_events = 0;
	return tree_run_describe(tree, spec);
}

/* Such a probe needs its signal blocked in every thread, and the threads are the caller's. */
static struct sonde_error *signal_probes_refuse(struct script_run *run, const struct script *script)
{
	(void)run;
	vector_for_each(probe, &script->probes) {
		if ((*probe)->target.kind == TARGET_SIGNAL)
			return error_new(ERROR_USAGE,
					 "a self:signal probe works only in 'sonde script'");
	}
	return NULL;
}

static struct sonde_error *script_prepare(struct sonde *sonde, const char *text,
					  const char *const *parameters, struct run_spec *spec)
{
	const struct sonde_options *options = &sonde->options;
	struct script_run *script = arena_new(&sonde->arena, struct script_run);

	if (!text)
		return error_new(ERROR_USAGE, "give the text of a script");
	*script = (struct script_run){
		.text = arena_strdup(&sonde->arena, text),
		.input = { options->file, parameters, options->named, options->include_folders,
			   .is_unsafe = options->flags & SONDE_UNSAFE },
		.style = { .is_quiet = true,
			   .buffering = BUFFERING_FULL,
			   .maps = reports_add_buffer(&sonde->reports, "maps"),
			   .remarks = &sonde->warnings },
		.inspect = signal_probes_refuse,
	};
	script_run_describe(script, spec);
	sonde->reports.withholds_events = true;
	return reports_add(&sonde->reports, "text", FORMAT_TEXT, &spec->layout, spec);
}

static struct sonde_error *tool_prepare(struct sonde *sonde, const char *name,
					struct run_spec *spec)
{
	const char *const *given = sonde->options.parameters;
	const char **operands = arena_array(&sonde->arena, const char *, 2);
	const struct tool *tool;

	TRY(tool_find(name ?: "", &tool));

	struct tool_help help = tool_help(tool, &sonde->arena);

	*operands = given ? *given : help.default_operand;
	if (given && !help.operand)
		return error_new(ERROR_USAGE, "%s takes no operand", tool->name);
	if (help.operand && (!*operands || (given && given[1])))
		return error_new(ERROR_USAGE, "%s takes one operand, %s", tool->name, help.operand);
	/* The script would take 1s for so many nanoseconds, whatever it counts in. */
	for (const char *const *word = sonde->options.named; word && *word; word++) {
		const char *value = strchr(*word, '=');

		if (value && value[1] && strchr("-0123456789", value[1]) &&
		    value[1 + strspn(value + 1, "0123456789")])
			return error_new(ERROR_USAGE, "%s: a tool's numbers have no sign or unit",
					 *word);
	}
	return script_prepare(sonde, tool->text, operands, spec);
}

struct sonde_error *command_describe(struct sonde *sonde, const char *target, struct run_spec *spec)
{
	switch (sonde->kind) {
	case HANDLE_PROFILE:
		return profile_prepare(sonde, spec);
	case HANDLE_THREADS:
		return threads_prepare(sonde, spec);
	case HANDLE_WHY:
		return why_prepare(sonde, spec);
	case HANDLE_TREE:
		return tree_prepare(sonde, target, spec);
	case HANDLE_SCRIPT:
		return script_prepare(sonde, target, sonde->options.parameters, spec);
	default:
		return tool_prepare(sonde, target, spec);
	}
}
