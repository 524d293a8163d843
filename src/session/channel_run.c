/* Keeps a tracer's sources in step with a channel's rules. */
#include "session/channel_run.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "recording/lttng.h"
#include "run/run.h"
#include "session/handover.h"
#include "sources/probes/probes.h"
#include "sources/syscalls/syscalls.h"
#include "stages/calls.h"

#define CATCH_UP_STEP_MS 5
#define CATCH_UP_LIMIT (10 * NS_PER_S)

/* A source_spec, compiled. It lasts as long as the run, since the sink refers to its schemas. */
struct unit {
	const char *key;     /* the text of its source_spec, without the calls */
	struct probe *probe; /* NULL for calls without a filter, which need no generated code */
	struct syscall_set *calls;
	struct syscall_set *in_use; /* those of `calls` that are wanted, if it has no probe */
	struct source *source;	    /* while it is attached */
	bool is_optional, is_wanted, is_new;
	bool is_refused; /* by the kernel */
};

struct channel_run {
	struct channel_run_options options;
	struct arena arena;
	VECTOR(struct finder *) finders;
	VECTOR(struct unit *) units;
	struct run *base; /* which has no source of its own */
	struct tracer *tracer;
	struct tracking tracking; /* as the tracer has it */

	struct handovers handovers; /* the first stage on the way to the sink */
	struct sink last;
	uint64_t delivered; /* the sink has every event before this */
};

/* One change of a run's probes. */
struct change {
	struct channel_run *run;
	struct finder *finder; /* a new one each time, as modules and programs come and go */
	size_t left_out;
	struct sonde_error *first_refusal;
};

static struct sonde_error *last_event(struct sink *sink, const struct schema *schema,
				      const struct record *record)
{
	return sink_event(sink->next, schema, record);
}

static struct sonde_error *last_tick(struct sink *sink, uint64_t time)
{
	container_of(sink, struct channel_run, last)->delivered = time;
	return sink_tick(sink->next, time);
}

/* The stage is part of the run. */
static void last_free(struct sink *sink)
{
	sink_free(sink->next);
}

static const struct sink_ops last_ops = { .event = last_event,
					  .tick = last_tick,
					  .free = last_free };

struct channel_run *channel_run_new(const struct channel_run_options *options)
{
	struct channel_run *run = memory_new(struct channel_run);

	*run = (struct channel_run){ *options, .last.ops = &last_ops };
	handovers_init(&run->handovers);
	return run;
}

void channel_run_free(struct channel_run *run)
{
	if (!run)
		return;
	sink_free(&run->handovers.sink);
	run_free(run->base);
	vector_for_each(unit, &run->units)
		probe_free((*unit)->probe);
	vector_for_each(finder, &run->finders)
		finder_free(*finder);
	vector_free(&run->units);
	vector_free(&run->finders);
	tracking_free(&run->tracking);
	arena_free(&run->arena);
	free(run);
}

struct tracer *channel_run_tracer(const struct channel_run *run)
{
	return run->tracer;
}

struct sonde_error *channel_run_track(struct channel_run *run, const struct tracking *tracking)
{
	return tracking_apply(tracking, &run->tracking, run->tracer);
}

struct sonde_error *channel_run_start(struct channel_run *run, struct sink *sink)
{
	run->last.next = sink;
	run->handovers.sink.next = call_patch_stage_new(&run->last);
	return run_start(run->base);
}

struct sonde_error *channel_run_stop(struct channel_run *run, struct totals *totals)
{
	return run->base ? run_stop(run->base, totals) : NULL;
}

struct sonde_error *channel_run_catch_up(struct channel_run *run)
{
	uint64_t now = clock_of_events(), deadline = clock_now() + CATCH_UP_LIMIT;

	while (run->delivered < now && clock_now() < deadline)
		TRY(run_poll(run->base, CATCH_UP_STEP_MS));
	if (run->delivered < now)
		warn_user(run->options.warnings,
			  "the newest events are still on their way to the recording");
	return NULL;
}

static const char *filter_field(const char *category, const char *name, int64_t *added)
{
	name = lttng_kernel_field(category, name);
	*added = lttng_is_priority(category, name) ? -LTTNG_PRIORITY_BASE : 0;
	return name;
}

static struct sonde_error *source_spec_compile(struct change *change,
					       const struct source_spec *needed,
					       struct probe **compiled)
{
	struct channel_run *run = change->run;
	CLEANUP(probe_free_pointer) struct probe *probe = NULL;
	struct probe_options options = {
		.extras = run->options.extras,
		.label = needed->label,
		.all_fields = true,
		.with_ip = needed->with_ip,
		.with_parent_ip = needed->with_parent_ip,
		.lttng_filters = needed->filters,
		.lttng_field = filter_field,
		.calls = needed->calls,
	};

	if (needed->calls && !needed->filters)
		return NULL;
	if (!change->finder)
		change->finder = *vector_push(
			&run->finders,
			finder_new(&(struct finder_options){ .warnings = run->options.warnings }));
	TRY(probe_compile(change->finder, needed->text, &options, run->options.warnings, &probe));
	if (needed->filters)
		TRY(probe_generate(probe, NULL));
	if (probe->aggregate)
		return error_new(ERROR_USAGE,
				 "a session records events; 'sonde trace' takes aggregates");
	if (probe->names_user_code && run->tracer && !tracer_options(run->tracer)->stacks.wanted)
		return error_new(ERROR_OTHER,
				 "to name user code, a session must follow address spaces from its "
				 "start; stop it before enabling this event");
	*compiled = TAKE(probe);
	return NULL;
}

/* Of the many events that a glob matches, one that cannot be had is only left out. */
static struct sonde_error *refusal_take(struct change *change, struct unit *unit,
					struct sonde_error *error)
{
	if (!error || !unit->is_optional || error->code == ERROR_MEMORY)
		return error;
	unit->is_refused = true;
	change->left_out++;
	change->first_refusal =
		error_first(change->first_refusal,
			    error_prefix(error, "%.*s", (int)strcspn(unit->key, "\n"), unit->key));
	return NULL;
}

static void change_free(struct change *change)
{
	error_free(change->first_refusal);
}

static void refusals_warn(const struct change *change)
{
	if (change->left_out)
		tracer_gap(change->run->tracer,
			   (struct gap){ "not_attached", .begin = clock_of_events() },
			   "%zu of the events are left out (the first: %s)", change->left_out,
			   change->first_refusal->message);
}

static void source_spec_key(const struct source_spec *needed, struct buffer *key)
{
	buffer_printf(key, "%s\n%s\n%d%d", needed->text, needed->label ?: "", needed->with_ip,
		      needed->with_parent_ip);
	for (const char *const *filter = needed->filters; filter && *filter; filter++)
		buffer_printf(key, "%zu:%s", strlen(*filter), *filter);
}

/* If all of `part` is in `set`, takes it out. */
static bool calls_take(struct syscall_set *set, const struct syscall_set *part)
{
	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++) {
		if (part->words[i] & ~set->words[i])
			return false;
	}
	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		set->words[i] &= ~part->words[i];
	return true;
}

/*
 * Takes out of `set` what the unit can record for it. A source that is attached and needs no filter
 * is narrowed rather than replaced, as only it can end the calls that are under way.
 */
static bool unit_takes_calls(struct unit *unit, struct syscall_set *set)
{
	uint64_t any = 0;

	if (unit->probe || !unit->source)
		return calls_take(set, unit->calls);
	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++) {
		unit->in_use->words[i] = set->words[i] & unit->calls->words[i];
		any |= unit->in_use->words[i];
	}
	return any && calls_take(set, unit->in_use);
}

/* A program may have been rebuilt since its probe was last attached. */
static bool unit_is_current(const struct unit *unit)
{
	return unit->source || !unit->probe ||
	       unit->probe->events.items[0].site->point.kind != POINT_USER;
}

/*
 * Keeps the compiled units that already record what `needed` asks for, so that a change does not
 * load their programs again. Their calls leave `needed`. Returns whether nothing is left of it.
 */
static bool units_reuse(struct channel_run *run, struct source_spec *needed, const char *key,
			bool attached)
{
	vector_for_each(item, &run->units) {
		struct unit *unit = *item;

		if (!!unit->source != attached || strcmp(unit->key, key) != 0 ||
		    !unit_is_current(unit) || (unit->is_refused && !needed->is_optional) ||
		    (needed->calls && !unit_takes_calls(unit, needed->calls)))
			continue;
		unit->is_wanted = true;
		unit->is_optional = needed->is_optional;
		if (!needed->calls ||
		    !memcmp(needed->calls, &(struct syscall_set){}, sizeof(*needed->calls)))
			return true;
	}
	return false;
}

static struct sonde_error *source_spec_meet(struct change *change, struct source_spec *needed)
{
	struct channel_run *run = change->run;
	AUTO_BUFFER struct buffer key = {};
	struct unit unit = { .is_optional = needed->is_optional, .is_wanted = true };

	source_spec_key(needed, &key);
	unit.key = buffer_string(&key);
	if (units_reuse(run, needed, unit.key, true) || units_reuse(run, needed, unit.key, false))
		return NULL;
	TRY(refusal_take(change, &unit, source_spec_compile(change, needed, &unit.probe)));
	unit.key = arena_strdup(&run->arena, unit.key);
	if (needed->calls) {
		unit.calls = arena_copy(&run->arena, needed->calls, sizeof(*needed->calls));
		unit.in_use = arena_new(&run->arena, struct syscall_set);
	}
	vector_push(&run->units, arena_copy(&run->arena, &unit, sizeof(unit)));
	return NULL;
}

static struct sonde_error *units_choose(struct change *change, const struct rule *rules,
					size_t count, bool must_match)
{
	AUTO_ARENA struct arena arena = {};
	AUTO_VECTOR source_spec_vector specs = {};

	vector_for_each(unit, &change->run->units)
		(*unit)->is_wanted = (*unit)->is_new = false;
	TRY(rules_plan(&arena, rules, count, must_match, &specs));
	vector_for_each(needed, &specs)
		TRY(source_spec_meet(change, needed));
	if (must_match && specs.count && change->left_out == specs.count)
		return TAKE(change->first_refusal);
	return NULL;
}

static struct sonde_error *tracer_make(struct channel_run *run)
{
	struct run_spec spec = {
		.sink = &run->handovers.sink,
		.scope = { .changeable = true, .no_inherit = true },
		.stacks.wanted = run->options.extras & EXTRA_USER_STACK,
		.buffer_size = run->options.buffer_size,
		.warnings = run->options.warnings,
	};

	vector_for_each(unit, &run->units)
		spec.stacks.wanted |= (*unit)->probe && (*unit)->probe->names_user_code;
	TRY(run_open(&spec, &run->base));
	run->tracer = run_tracer(run->base);
	return NULL;
}

/* Whether the filters are false whatever happens, as when they name a field that is not there. */
static bool unit_is_idle(const struct unit *unit)
{
	if (!unit->probe)
		return unit->is_refused;
	vector_for_each(body, &unit->probe->bodies) {
		if (!body->predicate || !expr_is_constant(body->predicate, 0))
			return unit->is_refused;
	}
	return true;
}

static struct sonde_error *unit_attach(struct channel_run *run, struct unit *unit)
{
	struct syscall_options calls = { .calls = unit->calls,
					 .narrows = !unit->probe,
					 .paths = true,
					 .hides_paths = true,
					 .extras = run->options.extras };
	struct attach_options probes = { .expects_silence = true,
					 .calls = unit->calls ? &calls : NULL };
	struct source *source = NULL;

	TRY(unit->probe ? probe_attach(unit->probe, run->tracer, &probes, &source)
			: syscalls_add(run->tracer, &calls, &source));
	unit->source = source;
	unit->is_new = true;
	return NULL;
}

static struct sonde_error *units_attach(struct change *change)
{
	struct channel_run *run = change->run;

	if (!run->tracer)
		TRY(tracer_make(run));
	vector_for_each(unit, &run->units) {
		if ((*unit)->is_wanted && !(*unit)->source && !unit_is_idle(*unit))
			TRY(refusal_take(change, *unit, unit_attach(run, *unit)));
	}
	return NULL;
}

/* Kernels differ in the order in which they run two probes of a function. */
static bool unit_runs_in_order(const struct unit *unit)
{
	return unit->calls || unit->probe->events.items[0].site->point.kind >= POINT_TRACEPOINT;
}

/* A grace period on either side of the instant lets every hit that was under way finish. */
static struct handover handover_make(const struct channel_run *run)
{
	struct handover handover;
	bool arrives = false, departs = false;

	vector_for_each(unit, &run->units) {
		if (!(*unit)->source || !unit_runs_in_order(*unit))
			continue;
		arrives |= (*unit)->is_new;
		departs |= !(*unit)->is_wanted;
	}
	handover.start = handover.instant = handover.end = clock_of_events();
	if (arrives && departs) {
		syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
		handover.instant = clock_of_events();
		syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
		handover.end = clock_of_events();
	}
	return handover;
}

/* Whether a new unit takes over a function from this one, with no order between their records. */
static bool unit_is_replaced_unordered(const struct channel_run *run, const struct unit *old)
{
	if (!old->source || old->is_wanted || unit_runs_in_order(old))
		return false;
	vector_for_each(unit, &run->units)
		if ((*unit)->source && (*unit)->is_new && !unit_runs_in_order(*unit) &&
		    !strcmp((*unit)->probe->events.items->schema.name,
			    old->probe->events.items->schema.name))
			return true;
	return false;
}

/* The old and the new sources are all attached. Puts the new in charge. */
static void handovers_change(struct channel_run *run)
{
	const struct handover overlapping = handover_make(run);
	const uint64_t now = overlapping.instant;

	vector_for_each(unit, &run->units)
		if (unit_is_replaced_unordered(run, *unit))
			tracer_gap(run->tracer, (struct gap){ "probe_changed", now, .end = now },
				   "the probe on %s was replaced, so a hit at that instant may be "
				   "missing or doubled",
				   (*unit)->probe->events.items->schema.name);
	vector_for_each(item, &run->units) {
		struct unit *unit = *item;

		if (!unit->source)
			continue;

		struct handover handover =
			unit_runs_in_order(unit) ? overlapping : (struct handover){ now, now, now };

		if (unit->is_new)
			handover_arrive(&run->handovers, unit->source->id, handover);
		else if (!unit->is_wanted)
			handover_depart(&run->handovers, unit->source->id, handover);
		else if (!unit->probe)
			syscalls_narrow(unit->source, unit->in_use);
	}
}

/* Removes the sources that were replaced, or else the new ones, unheard. */
static void sources_prune(struct channel_run *run, bool commits)
{
	vector_for_each(item, &run->units) {
		struct unit *unit = *item;

		if (unit->source && (commits ? !unit->is_wanted : unit->is_new))
			tracer_remove_source(run->tracer, TAKE(unit->source));
		unit->is_new = false;
	}
}

struct sonde_error *channel_run_apply(struct channel_run *run, const struct rule *rules,
				      size_t count)
{
	CLEANUP(change_free) struct change change = { .run = run };
	struct sonde_error *error;

	TRY(units_choose(&change, rules, count, false));
	error = units_attach(&change);
	if (!error) {
		handovers_change(run);
		refusals_warn(&change);
	}
	sources_prune(run, !error);
	return error;
}

struct sonde_error *rule_try(const struct rule *rule, bool asks_kernel,
			     const struct warnings *warnings)
{
	struct channel_run_options options = { .buffer_size = 1,
					       .warnings = asks_kernel ? warnings : NULL };
	CLEANUP(channel_run_free_pointer) struct channel_run *run = channel_run_new(&options);
	CLEANUP(change_free) struct change change = { .run = run };
	bool is_idle = rule->filter;

	TRY(rule_check(rule));
	TRY(units_choose(&change, rule, 1, true));
	vector_for_each(unit, &run->units)
		is_idle &= unit_is_idle(*unit);
	if (is_idle)
		warn_user(
			warnings,
			"the filter is never true for '%s'; does it name a field that the event lacks?",
			rule->name);
	return asks_kernel && rule->location ? units_attach(&change) : NULL;
}
