/* Trees of calls, as the source of a run. */
#include "run/tree_source.h"

#include "output/tree.h"

static struct tree_run_source *tree_of(struct run_source *source)
{
	return container_of(source, struct tree_run_source, source);
}

static struct sonde_error *tree_prepare(struct run_source *source, const struct run_spec *spec,
					const struct run_target *target, struct run_traits *traits)
{
	struct tree_run_source *tree = tree_of(source);
	struct finder_options finder = { .program = target->program,
					 .processes = target->processes,
					 .warnings = spec->warnings };

	TRY(tree_plan_new(&tree->options, &finder, &tree->plan));
	traits->has_stacks = true;
	traits->sees_kernel |= tree_plan_is_of_kernel(tree->plan);
	traits->needs_raw_calls |= tree_plan_is_of_kernel(tree->plan);
	return NULL;
}

static struct sonde_error *tree_source_attach(struct run_source *source,
					      const struct run_spec *spec, struct tracer *tracer)
{
	(void)spec;
	return tree_attach(tree_of(source)->plan, tracer);
}

static void tree_free(struct run_source *source)
{
	tree_plan_free(TAKE(tree_of(source)->plan));
}

const struct run_source_ops tree_run_source_ops = { tree_prepare, tree_source_attach, tree_free };

static struct sink *tree_sink_new(void *context, struct destination destination)
{
	const struct run_spec *spec = context;

	switch (spec->output.format) {
	case FORMAT_JSON:
		return tree_json_sink_new(destination);
	case FORMAT_PERFETTO:
		return perfetto_sink_new(destination);
	case FORMAT_FOLDED:
		return tree_profile_sink_new(destination, profile_folded);
	case FORMAT_FLAMEGRAPH:
		return tree_profile_sink_new(destination, profile_flamegraph);
	case FORMAT_PPROF:
		return tree_profile_sink_new(destination, profile_pprof);
	default:
		return tree_text_sink_new(destination, output_wants_colour(destination.fd));
	}
}

/* A stage that is done after so many whole trees. */
struct tree_limit {
	struct sink sink;
	uint64_t left;
};

static struct sonde_error *limit_event(struct sink *sink, const struct schema *schema,
				       const struct record *record)
{
	struct tree_limit *limit = container_of(sink, struct tree_limit, sink);

	limit->left -= tree_number(schema, record, TREE_IS_LAST);
	sink->done |= !limit->left;
	return sink_event(sink->next, schema, record);
}

static void limit_free(struct sink *sink)
{
	sink_free(sink->next);
	free(sink);
}

static struct sink *limit_new(void *context, struct sink *next)
{
	static const struct sink_ops ops = { .event = limit_event, .free = limit_free };
	const struct tree_run_source *tree = context;
	struct tree_limit *limit = memory_new(struct tree_limit);

	*limit = (struct tree_limit){ { &ops, .next = next }, tree->max_trees ?: UINT64_MAX };
	return &limit->sink;
}

struct sonde_error *tree_run_describe(struct tree_run_source *tree, struct run_spec *spec)
{
	if (spec->output.format == FORMAT_CTF)
		return error_new(ERROR_USAGE,
				 "a recording cannot hold trees; use --format json or perfetto");
	spec->sources[0] = &tree->source;
	spec->stage = (struct run_stage){ limit_new, tree };
	spec->layout.sink_new = tree_sink_new;
	spec->layout.context = spec;
	return NULL;
}
