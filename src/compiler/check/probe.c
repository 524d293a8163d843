/* Compiles a probe's text: finds its sites, and checks its expressions at each. */
#include "compiler/check/probe.h"

#include <string.h>

#include "base/text.h"
#include "compiler/check/check.h"
#include "sources/syscalls/table/lookup.h"

/* The rest of RECORD_SIZE_MAX is for the extras, of which a copied stack is the largest. */
#define VALUES_SIZE_MAX 40000

struct compiler {
	struct probe *probe;
	struct syntax syntax;
	const struct node *filter;
	VECTOR(const struct node *) lttng_filters;
	struct map shapes;
	const char *warning;
	size_t unfit;
	struct sonde_error *first_misfit;
};

static void compiler_free(struct compiler *compiler)
{
	map_free(&compiler->shapes);
	vector_free(&compiler->lttng_filters);
	error_free(compiler->first_misfit);
}

void probe_free(struct probe *probe)
{
	if (!probe)
		return;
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

/* A field that the event lacks makes one of LTTng's filters false, and leaves the others be. */
static struct sonde_error *lttng_predicate_add(struct checker *checker,
					       const struct compiler *compiler)
{
	const struct expr **all = &checker->body->predicate, *any = NULL;

	if (!compiler->lttng_filters.count)
		return NULL;
	checker->in_lttng_filter = true;
	vector_for_each(node, &compiler->lttng_filters) {
		struct typed test;

		checker->make.span = (*node)->span;
		checker->lacks_name = false;

		AUTO_ERROR struct sonde_error *error = check_scalar(checker, *node, &test);

		if (error && !checker->lacks_name)
			return TAKE(error);
		if (!error)
			any = any ? expr_select(&checker->make, any,
						expr_constant(&checker->make, 1), test.expr)
				  : test.expr;
	}
	checker->in_lttng_filter = false;

	const struct expr *never = expr_constant(&checker->make, 0);

	*all = *all && any ? expr_select(&checker->make, *all, any, never) : any ?: never;
	return NULL;
}

/* A task that is woken or switched to is not the current one, yet the event is about it. */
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
	if (a->capture_count != b->capture_count || a->saved_count != b->saved_count ||
	    a->uses != b->uses || a->measure_is_signed != b->measure_is_signed)
		return false;
	for (uint32_t i = 0; i < a->capture_count; i++) {
		if (!capture_same(&a->captures[i], &b->captures[i]))
			return false;
	}
	for (uint32_t i = 0; i < a->saved_count; i++) {
		if (!expr_same(a->saved[i], b->saved[i]))
			return false;
	}
	return expr_same(a->named_tasks[0], b->named_tasks[0]) &&
	       expr_same(a->named_tasks[1], b->named_tasks[1]) &&
	       a->fields_size == b->fields_size && expr_same(a->predicate, b->predicate) &&
	       expr_same(a->measure, b->measure);
}

static uint32_t body_share(struct probe *probe, const struct body *body)
{
	vector_for_each(known, &probe->bodies) {
		if (body_same(known, body))
			return known - probe->bodies.items;
	}
	return vector_push(&probe->bodies, *body) - probe->bodies.items;
}

static struct sonde_error *body_finish(struct body *body, struct span span)
{
	size_t size = 0;

	body->uses |= (body->predicate ? body->predicate->uses : 0) |
		      (body->measure ? body->measure->uses : 0);
	for (uint32_t i = 0; i < body->capture_count; i++) {
		body->uses |= capture_uses(&body->captures[i]);
		size += capture_size(&body->captures[i]);
	}
	if (size <= VALUES_SIZE_MAX)
		return NULL;
	return error_at(
		span,
		"the values of one event may take %d bytes, and these could take %zu; print fewer, or lower -Z",
		VALUES_SIZE_MAX, size);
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

static struct sonde_error *site_check(struct compiler *compiler, struct site *site)
{
	struct probe *probe = compiler->probe;
	struct body body = {};
	struct probe_event event = {
		site, .schema = { event_kind_of(probe), site->name, site->category,
				  .label = probe->options.label, .may_be = site->may_be }
	};
	struct checker checker = {
		.make = { &probe->arena, probe->target.span },
		.site = site,
		.options = &probe->options,
		.constants = &probe->constants,
		.body = &body,
		.is_return = probe->target.kind == TARGET_RETURN,
		.saves_parameters = probe->target.kind == TARGET_RETURN || probe->target.is_syscall,
		.shapes = &compiler->shapes,
	};

	if (compiler->syntax.has_signature)
		TRY(check_signature(&checker, &compiler->syntax));
	TRY(predicate_add(&checker, compiler->syntax.predicate));
	/* A filter over whole calls may look at their results too. */
	checker.is_return |= probe_is_call_filter(probe);
	TRY(predicate_add(&checker, compiler->filter));
	TRY(lttng_predicate_add(&checker, compiler));
	if (body.predicate && body.predicate->kind == EXPR_FAULT)
		return error_at(body.predicate->span, "%s cannot be tested for this: %s",
				site->name, body.predicate->missing);
	checker.make.span = probe->target.span;
	TRY(check_action(&checker, &compiler->syntax, &event));
	TRY(named_tasks_find(&checker));
	TRY(body_finish(&body, probe->target.span));

	for (uint32_t i = 0; i < event.schema.field_count; i++)
		probe->names_user_code |= shape_names_user_code(event.schema.fields[i].shape);
	probe->uses |= body.uses | (site->callers ? USE_MEMORY : 0);
	probe->tells_callers |= site->callers != NULL;
	event.body = body_share(probe, &body);
	vector_push(&probe->events, event);
	compiler->warning = compiler->warning ?: checker.warning;
	return NULL;
}

static struct sonde_error *texts_parse(struct compiler *compiler, struct site *first)
{
	struct probe *probe = compiler->probe;
	struct arena *arena = &probe->arena;
	struct syntax *syntax = &compiler->syntax;

	TRY(probe_parse(arena, &probe->target, site_type_oracle(first), syntax));
	if (probe->options.filter)
		TRY(predicate_parse(arena, probe->options.filter, site_type_oracle(first),
				    &compiler->filter));
	for (const char *const *text = probe->options.lttng_filters; text && *text; text++)
		TRY(lttng_filter_parse(arena, arena_strdup(arena, *text),
				       vector_push(&compiler->lttng_filters, NULL)));
	probe->options.lttng_filters = NULL;
	if (syntax->has_signature && probe->target.kind == TARGET_TRACEPOINT)
		return error_at(probe->target.span,
				"a tracepoint has fields, not a parameter list");
	probe->aggregate = syntax->aggregate;
	probe->has_action = syntax->format || syntax->value_count || syntax->aggregate;
	probe->options.extras |= action_stack_keys(syntax);
	return NULL;
}

static void outcome_warn(const struct compiler *compiler, size_t left_out,
			 const struct warnings *warnings)
{
	const struct probe *probe = compiler->probe;
	const char *target = probe->text + probe->target.span.start;
	int length = (int)probe->target.span.length;
	AUTO_BUFFER struct buffer why = {};

	if (compiler->warning)
		warn_user(warnings, "%s", compiler->warning);
	if (left_out)
		buffer_printf(&why, "; %zu cannot be probed", left_out);
	/* A filter over system calls is meant for those that have its names. */
	if (compiler->unfit && !(probe_is_call_filter(probe) && probe->options.filter))
		buffer_printf(&why, "; %zu left out that the probe does not fit (the first: %s)",
			      compiler->unfit, compiler->first_misfit->message);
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

struct sonde_error *probe_compile(struct finder *finder, const char *text,
				  const struct probe_options *options,
				  const struct warnings *warnings, struct probe **compiled)
{
	CLEANUP(probe_free_pointer) struct probe *probe = memory_new(struct probe);
	CLEANUP(compiler_free) struct compiler compiler = { .probe = probe };
	AUTO_VECTOR site_vector sites = {};
	size_t left_out = 0;

	if (options->string_size > STRING_SIZE_MAX)
		return error_new(ERROR_USAGE, "strings can be read up to %d bytes",
				 STRING_SIZE_MAX);
	probe->text = arena_strndup(&probe->arena, text, PROBE_LENGTH_MAX + 1);
	probe->options = *options;
	probe->options.label = text_keep(&probe->arena, options->label);
	probe->options.filter = text_keep(&probe->arena, options->filter);

	TRY(target_parse(&probe->arena, probe->text, &probe->target));
	TRY(error_place(finder_sites(finder, &probe->target, &sites, &left_out),
			probe->target.span));
	if (options->calls)
		TRY(sites_narrow(&sites, TAKE(probe->options.calls)));
	if (sites.count > SITES_MAX)
		return error_at(probe->target.span,
				"this matches %zu places, and a probe can have %d", sites.count,
				SITES_MAX);
	TRY(texts_parse(&compiler, sites.items[0]));
	vector_for_each(site, &sites) {
		struct sonde_error *misfit = site_check(&compiler, *site);

		compiler.unfit += !!misfit;
		compiler.first_misfit = error_first(compiler.first_misfit, misfit);
	}
	if (!probe->events.count)
		return TAKE(compiler.first_misfit);
	outcome_warn(&compiler, left_out, warnings);
	*compiled = TAKE(probe);
	return NULL;
}
