/* Compiles a probe's text: finds its sites, and checks its expressions at each. */
#include "compiler/check/probe.h"

#include <string.h>

#include "base/text.h"
#include "compiler/check/check.h"
#include "sources/syscalls/table/lookup.h"

void probe_free(struct probe *probe)
{
	if (!probe)
		return;
	vector_free(&probe->lttng_filters);
	vector_free(&probe->lttng_excluded);
	vector_free(&probe->sites);
	error_free(probe->first_misfit);
	vector_free(&probe->events);
	vector_free(&probe->bodies);
	constants_free(&probe->constants);
	arena_free(&probe->arena);
	free(probe);
}

static struct sonde_error *predicate_add(struct checker *checker, const struct node *node)
{
	const struct expr **all = &checker->body->predicate;
	struct typed test;

	if (!node)
		return NULL;
	checker->make.span = node->span;
	TRY(check_scalar(checker, node, &test));
	*all = *all ? expr_select(&checker->make, *all, test.expr, expr_constant(&checker->make, 0))
		    : test.expr;
	return NULL;
}

static const struct node *lttng_predicate(struct probe *probe, const struct checker *checker,
					  const node_vector *filters)
{
	const struct site *site = checker->site;
	struct lttng_event event = { checker->is_return,
				     site->point.kind == POINT_TRACEPOINT ? site->category : NULL,
				     probe->options.lttng_field };

	if (!filters->count)
		return NULL;
	return lttng_filters_join(&probe->arena, filters->items, filters->count, &event);
}

/* Leaves out the hits that a probe with this predicate would keep, and no others. */
static struct sonde_error *exclusion_add(struct checker *checker, const struct node *node)
{
	const struct expr_maker *make = &checker->make;
	const struct expr **all = &checker->body->predicate;
	struct typed test;

	if (!node)
		return NULL;
	TRY(check_scalar(checker, node, &test));

	const struct expr *fails =
		expr_new(make, (struct expr){ EXPR_FAILS, .operands = { test.expr } });

	*all = *all ? expr_select(make, *all, fails, expr_constant(make, 0)) : fails;
	return NULL;
}

/* A one-liner is a predicate, with those of the filters, and one statement. */
static struct sonde_error *one_liner_check(struct probe *probe, struct checker *checker)
{
	struct body *body = checker->body;

	if (probe->syntax.has_signature)
		TRY(check_signature(checker, &probe->syntax));
	TRY(predicate_add(checker, probe->syntax.predicate));
	/* A filter over whole calls may look at their results too. */
	checker->is_return |= probe_is_call_filter(probe);
	TRY(predicate_add(checker, probe->filter));
	TRY(predicate_add(checker, lttng_predicate(probe, checker, &probe->lttng_filters)));
	TRY(exclusion_add(checker, lttng_predicate(probe, checker, &probe->lttng_excluded)));
	if (body->predicate && body->predicate->kind == EXPR_FAULT)
		return error_at(body->predicate->span, "%s cannot be tested for this: %s",
				checker->site->name, body->predicate->missing);
	checker->make.span = probe->target.span;
	TRY(check_action(checker, &probe->syntax, &body->statements));
	checker->event->schema = checker->outputs.items[0];
	return NULL;
}

/*
 * Finds the fields in which a scheduler tracepoint names threads, so that the event is kept if any
 * of those is traced. A wake-up fires in the waker, and would otherwise be missed.
 */
static struct sonde_error *named_tasks_find(struct checker *checker)
{
	static const char *const names[] = { "pid", "prev_pid", "next_pid", "src_pid", "dst_pid" };
	struct site *site = checker->site;
	size_t count = 0;

	if (site->point.kind != POINT_TRACEPOINT || strcmp(site->category, "sched") != 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(names) && count < ARRAY_SIZE(checker->body->named_tasks);
	     i++) {
		struct variable field = {};
		struct typed tid;

		if (!site->ops->variable(site, names[i], false, &field, NULL) ||
		    !type_is_integer(field.type))
			continue;
		TRY(check_variable(checker, &field, &tid));
		checker->body->named_tasks[count++] = typed_bits(checker, &tid);
	}
	return NULL;
}

static bool body_same(const struct body *a, const struct body *b)
{
	if (a->saved_count != b->saved_count || a->uses != b->uses ||
	    a->locals_size != b->locals_size ||
	    a->predicate_locals_size != b->predicate_locals_size)
		return false;
	for (uint32_t i = 0; i < a->saved_count; i++) {
		if (!expr_same(a->saved[i], b->saved[i]))
			return false;
	}
	return expr_same(a->named_tasks[0], b->named_tasks[0]) &&
	       expr_same(a->named_tasks[1], b->named_tasks[1]) &&
	       a->fields_size == b->fields_size && expr_same(a->predicate, b->predicate) &&
	       statement_same(a->statements, b->statements);
}

static uint32_t body_share(struct probe *probe, const struct body *body)
{
	vector_for_each(known, &probe->bodies) {
		if (body_same(known, body))
			return known - probe->bodies.items;
	}
	return vector_push(&probe->bodies, *body) - probe->bodies.items;
}

static bool shape_names_user_code(const struct shape *shape)
{
	for (uint32_t i = 0; i < shape->member_count; i++) {
		if (shape_names_user_code(shape->members[i].shape))
			return true;
	}
	return shape->show == SHOW_USER_SYMBOL || shape->show == SHOW_USER_STACK ||
	       (shape->element && shape_names_user_code(shape->element));
}

static enum event_kind event_kind_of(const struct probe *probe)
{
	if (probe->aggregate)
		return EVENT_AGGREGATE;
	if (probe->target.kind == TARGET_TRACEPOINT)
		return EVENT_TRACEPOINT;
	return probe->target.kind == TARGET_RETURN ? EVENT_RETURN : EVENT_PROBE;
}

static void checker_free(struct checker *checker)
{
	vector_free(&checker->outputs);
}

static struct sonde_error *site_check(struct probe *probe, struct site *site, struct map *shapes)
{
	struct body body = {};
	struct probe_event event = {
		site, .schema = { event_kind_of(probe), site->name, site->category,
				  .label = probe->options.label, .may_be = site->may_be }
	};
	CLEANUP(checker_free)
	struct checker checker = {
		.make = { &probe->arena, probe->target.span },
		.probe = probe,
		.site = site,
		.options = &probe->options,
		.constants = &probe->constants,
		.body = &body,
		.is_return = probe->target.kind == TARGET_RETURN,
		.saves_parameters = probe->target.kind == TARGET_RETURN || probe->target.is_syscall,
		.shapes = shapes,
		.event = &event,
		.script = probe->script,
	};

	TRY(probe->syntax.statements ? check_body(&checker, &probe->syntax)
				     : one_liner_check(probe, &checker));
	TRY(named_tasks_find(&checker));
	body.uses |= (body.predicate ? body.predicate->uses : 0) |
		     (body.statements ? body.statements->uses : 0);

	vector_for_each(output, &checker.outputs) {
		for (uint32_t i = 0; i < output->field_count; i++)
			probe->names_user_code |= shape_names_user_code(output->fields[i].shape);
	}
	event.outputs = vector_keep(&checker.outputs, &probe->arena);
	probe->output_count = MAX(probe->output_count, checker.outputs.count);
	probe->locals_size =
		MAX(probe->locals_size, MAX(body.locals_size, body.predicate_locals_size));
	probe->uses |= body.uses | (site->callers ? USE_MEMORY : 0);
	probe->tells_callers |= site->callers != NULL;
	event.body = body_share(probe, &body);
	vector_push(&probe->events, event);
	probe->warning = probe->warning ?: checker.warning;
	return NULL;
}

struct sonde_error *probe_check(struct probe *probe)
{
	AUTO_MAP struct map shapes = {};

	error_free(TAKE(probe->first_misfit));
	probe->events.count = probe->bodies.count = probe->unfit = 0;
	probe->uses = probe->output_count = probe->locals_size = 0;
	probe->warning = NULL;
	vector_for_each(site, &probe->sites) {
		struct sonde_error *misfit = site_check(probe, *site, &shapes);

		probe->unfit += !!misfit;
		probe->first_misfit = error_first(probe->first_misfit, misfit);
	}
	if (probe->events.count * probe->output_count > SITES_MAX)
		return error_at(
			probe->target.span,
			"this has %zu places that each print in %u ways, and a probe can have %d in all",
			probe->events.count, probe->output_count, SITES_MAX);
	return probe->events.count ? NULL : TAKE(probe->first_misfit);
}

static struct sonde_error *texts_parse(struct probe *probe)
{
	struct site *first = probe->sites.items[0];
	struct arena *arena = &probe->arena;
	struct syntax *syntax = &probe->syntax;

	TRY(probe_parse(arena, &probe->target, site_type_oracle(first), syntax));
	if (probe->options.filter)
		TRY(predicate_parse(arena, probe->options.filter, site_type_oracle(first),
				    &probe->filter));
	for (const char *const *text = probe->options.lttng_filters; text && *text; text++)
		TRY(lttng_filter_parse(arena, arena_strdup(arena, *text),
				       vector_push(&probe->lttng_filters, NULL)));
	for (const char *const *text = probe->options.lttng_excluded; text && *text; text++)
		TRY(lttng_filter_parse(arena, arena_strdup(arena, *text),
				       vector_push(&probe->lttng_excluded, NULL)));
	probe->options.lttng_filters = probe->options.lttng_excluded = NULL;
	if (syntax->has_signature && probe->target.kind == TARGET_TRACEPOINT)
		return error_at(probe->target.span,
				"a tracepoint has fields, not a parameter list");
	probe->aggregate = syntax->aggregate;
	probe->has_action = syntax->format || syntax->value_count || syntax->aggregate;
	probe->options.extras |= action_stack_keys(syntax);
	return NULL;
}

void probe_warn_outcome(const struct probe *probe, const struct warnings *warnings)
{
	const char *target = probe->text + probe->target.span.start;
	int length = (int)probe->target.span.length;
	AUTO_BUFFER struct buffer why = {};

	if (probe->warning)
		warn_user(warnings, "%s", probe->warning);
	if (probe->left_out)
		buffer_printf(&why, "; %zu cannot be probed", probe->left_out);
	/* A filter over system calls is meant for those that have its names. */
	if (probe->unfit && !(probe_is_call_filter(probe) && probe->options.filter))
		buffer_printf(&why, "; %zu left out that the probe does not fit (the first: %s)",
			      probe->unfit, probe->first_misfit->message);
	if (why.size)
		warn_user(warnings, "%.*s: probing %zu %s%s", length, target, probe->events.count,
			  probe->events.count == 1 ? "place" : "places", buffer_string(&why));
}

static struct sonde_error *sites_narrow(site_vector *sites, const struct syscall_set *calls)
{
	size_t kept = 0;

	vector_for_each(site, sites) {
		const struct point *point = &(*site)->point;
		enum syscall_abi abi = point->is_compat ? ABI_COMPAT : ABI_NATIVE;

		if (syscall_set_has(calls, SYSCALL_INDEX(abi, point->id)))
			sites->items[kept++] = *site;
	}
	sites->count = kept;
	return kept ? NULL : error_new(ERROR_NOT_FOUND, "none of these system calls is selected");
}

struct sonde_error *probe_find_sites(struct probe *probe, struct finder *finder)
{
	TRY(error_place(finder_sites(finder, &probe->target, &probe->sites, &probe->left_out),
			probe->target.span));
	if (probe->options.calls)
		TRY(sites_narrow(&probe->sites, TAKE(probe->options.calls)));
	if (probe->sites.count > SITES_MAX)
		return error_at(probe->target.span,
				"this matches %zu places, and a probe can have %d",
				probe->sites.count, SITES_MAX);
	return NULL;
}

struct sonde_error *probe_compile(struct finder *finder, const char *text,
				  const struct probe_options *options,
				  const struct warnings *warnings, struct probe **compiled)
{
	CLEANUP(probe_free_pointer) struct probe *probe = memory_new(struct probe);

	if (options->string_size > STRING_SIZE_MAX)
		return error_new(ERROR_USAGE, "strings can be read up to %d bytes",
				 STRING_SIZE_MAX);
	probe->text = arena_strndup(&probe->arena, text, PROBE_LENGTH_MAX + 1);
	probe->options = *options;
	probe->options.label = text_keep(&probe->arena, options->label);
	probe->options.filter = text_keep(&probe->arena, options->filter);

	TRY(target_parse(&probe->arena, probe->text, &probe->target));
	TRY(probe_find_sites(probe, finder));
	TRY(texts_parse(probe));
	TRY(probe_check(probe));
	probe_warn_outcome(probe, warnings);
	*compiled = TAKE(probe);
	return NULL;
}

struct sonde_error *probe_compile_for_tree(const struct target *target, const site_vector *sites,
					   const struct probe_options *options,
					   struct probe **compiled)
{
	CLEANUP(probe_free_pointer) struct probe *probe = memory_new(struct probe);

	probe->text = target->span.source;
	probe->target = *target;
	probe->options = *options;
	probe->options.all_fields = true;
	vector_for_each(site, sites)
		vector_push(&probe->sites, *site);
	TRY(texts_parse(probe));
	if (probe->has_action)
		return error_at(target->span, "a tree shows arguments and results by itself, so "
					      "only a predicate in parentheses may follow this");
	probe->has_action = true;
	if (target->kind != TARGET_RETURN)
		probe->syntax.predicate = NULL;
	TRY(probe_check(probe));
	*compiled = TAKE(probe);
	return NULL;
}
