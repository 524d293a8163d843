/* The stage that passes the events for which a predicate holds. */
#include <inttypes.h>

#include "compiler/check/check.h"
#include "compiler/eval/eval.h"
#include "compiler/eval/record_site.h"

struct filter_stage {
	struct sink sink;
	const struct warnings *warnings;
	struct arena arena;
	const struct node *syntax;
	struct constants constants;
	struct map predicates, shapes; /* by schema, and by type */
	struct sonde_error *first_misfit;
	bool fitted;
	uint64_t faults;
};

static const struct expr *predicate_bind(struct filter_stage *stage, const struct schema *schema)
{
	struct record_site site;
	struct probe_options options = {};
	struct body body = {};
	struct checker checker = { { &stage->arena, stage->syntax->span },
				   &site.site,
				   &options,
				   &stage->constants,
				   &body,
				   .is_return = true,
				   .shapes = &stage->shapes };
	struct typed test;

	record_site_init(&site, &stage->arena, schema);

	const struct node *node = NULL;
	struct sonde_error *misfit = record_site_adapt(&site, stage->syntax, &node)
					     ?: check_scalar(&checker, node, &test);

	stage->fitted |= !misfit;
	stage->first_misfit = error_first(stage->first_misfit, misfit);
	return misfit ? expr_constant(&checker.make, 0) : test.expr;
}

static struct sonde_error *filter_event(struct sink *sink, const struct schema *schema,
					const struct record *record)
{
	struct filter_stage *stage = container_of(sink, struct filter_stage, sink);
	const struct expr *predicate = map_get(&stage->predicates, (uintptr_t)schema);
	uint64_t holds;

	if (!predicate) {
		predicate = predicate_bind(stage, schema);
		map_put(&stage->predicates, (uintptr_t)schema, (void *)predicate);
	}
	if (expr_evaluate(&(struct evaluation){ schema, record, &stage->constants.bytes, NULL },
			  predicate, &holds))
		return holds ? sink_event(sink->next, schema, record) : NULL;
	stage->faults++;
	return NULL;
}

static struct sonde_error *filter_finish(struct sink *sink, const struct totals *totals)
{
	struct filter_stage *stage = container_of(sink, struct filter_stage, sink);

	TRY(sink_finish(sink->next, totals));
	if (stage->faults)
		warn_user(stage->warnings,
			  "the filter needs what was not recorded in %" PRIu64
			  " events, which count as false",
			  stage->faults);
	return stage->fitted ? NULL
			     : error_prefix(TAKE(stage->first_misfit), "the filter fits no event");
}

static void filter_free(struct sink *sink)
{
	struct filter_stage *stage = container_of(sink, struct filter_stage, sink);

	sink_free(sink->next);
	error_free(stage->first_misfit);
	map_free(&stage->predicates);
	map_free(&stage->shapes);
	constants_free(&stage->constants);
	arena_free(&stage->arena);
	free(stage);
}

static struct sonde_error *filter_parse(struct arena *arena, const char *predicate,
					const struct node **syntax)
{
	static const struct schema no_fields = { .name = "" };
	struct record_site site;

	record_site_init(&site, arena, &no_fields);
	return predicate_parse(arena, arena_strdup(arena, predicate), site_type_oracle(&site.site),
			       syntax);
}

struct sonde_error *filter_check(const char *predicate)
{
	AUTO_ARENA struct arena arena = {};
	const struct node *syntax;

	return filter_parse(&arena, predicate, &syntax);
}

struct sonde_error *filter_stage_new(const char *predicate, const struct warnings *warnings,
				     struct sink *next, struct sink **made)
{
	static const struct sink_ops ops = { .event = filter_event,
					     .finish = filter_finish,
					     .free = filter_free };
	struct filter_stage *stage = memory_new(struct filter_stage);
	AUTO_SINK struct sink *sink = &stage->sink;

	sink->ops = &ops;
	stage->warnings = warnings;
	TRY(filter_parse(&stage->arena, predicate, &stage->syntax));
	sink->next = next;
	*made = TAKE(sink);
	return NULL;
}
