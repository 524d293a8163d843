/*
 * Keeps a tracer's sources in step with a channel's rules.
 *
 * A change leaves attached whatever it can. When a function or a system call gets a further filter,
 * its probe stays, and a second one takes the hits that the first rejects. So no hit can be missed
 * or doubled, and a call that is under way keeps its exit. Only what cannot be done like this
 * replaces a source, by a handover.
 */
#include "session/channel_run.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/text.h"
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
	const char *event; /* what it records, whatever its filters and calls */
	const char *const *filters, *const *excluded;
	struct probe *probe; /* NULL for calls without a filter, which need no generated code */
	struct syscall_set *calls;
	struct syscall_set *active, *in_use; /* of `calls`: before the change, and after it */
	struct source *source;		     /* while it is attached */
	bool is_optional, is_wanted, is_new;
	bool must_depart; /* since a call of its own passes to another unit */
	bool is_refused;  /* by the kernel */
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
	struct arena arena;
	bool hands_over; /* calls pass between units, so those that gain them must be new */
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
	run->handovers.sink.next = call_patch_stage_new(&run->last, run->options.delay_max);
	return run_start(run->base);
}

struct sonde_error *channel_run_stop(struct channel_run *run, struct totals *totals)
{
	return run->base ? run_stop(run->base, totals) : NULL;
}

bool channel_run_over(const struct channel_run *run)
{
	return run_over(run->base);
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
		.contexts = &run->options.contexts,
		.label = needed->label,
		.all_fields = true,
		.with_ip = needed->with_ip,
		.with_parent_ip = needed->with_parent_ip,
		.lttng_filters = needed->filters,
		.lttng_excluded = needed->excluded,
		.lttng_field = filter_field,
		.calls = needed->calls,
	};

	if (needed->calls && !needed->filters && !needed->excluded)
		return NULL;
	if (!change->finder)
		change->finder = *vector_push(
			&run->finders,
			finder_new(&(struct finder_options){ .warnings = run->options.warnings }));
	TRY(probe_compile(change->finder, needed->text, &options, run->options.warnings, &probe));
	if (needed->filters || needed->excluded)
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
	change->first_refusal = error_first(
		change->first_refusal,
		error_prefix(error, "%.*s", (int)strcspn(unit->event, "\n"), unit->event));
	return NULL;
}

static void change_free(struct change *change)
{
	error_free(change->first_refusal);
	arena_free(&change->arena);
}

static void refusals_warn(const struct change *change)
{
	if (change->left_out)
		tracer_gap(change->run->tracer,
			   (struct gap){ "not_attached", .begin = clock_of_events() },
			   "%zu of the events are left out (the first: %s)", change->left_out,
			   change->first_refusal->message);
}

static bool filters_have(const char *const *filters, const char *filter)
{
	while (filters && *filters && strcmp(*filters, filter) != 0)
		filters++;
	return filters && *filters;
}

static bool filters_within(const char *const *part, const char *const *whole)
{
	while (part && *part && filters_have(whole, *part))
		part++;
	return !part || !*part;
}

static bool filters_same(const char *const *a, const char *const *b)
{
	return filters_within(a, b) && filters_within(b, a);
}

/* Copies those of `first` and `second` that are not `unwanted`. Gives NULL if none is left. */
static const char *const *filters_make(struct arena *arena, const char *const *first,
				       const char *const *second, const char *const *unwanted)
{
	const char *const *lists[] = { first, second };
	AUTO_VECTOR VECTOR(const char *) made = {};

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (const char *const *filter = lists[i]; filter && *filter; filter++)
			if (!filters_have(unwanted, *filter))
				vector_push(&made, arena_strdup(arena, *filter));
	if (!made.count)
		return NULL;
	vector_push(&made, NULL);
	return vector_keep(&made, arena);
}

static bool calls_are_none(const struct syscall_set *set)
{
	return !memcmp(set, &(struct syscall_set){}, sizeof(*set));
}

/* Moves the calls of `offered` out of `set`, and gives them. They are the unit's from here on. */
static struct syscall_set calls_take(struct syscall_set *set, const struct syscall_set *offered,
				     struct unit *unit)
{
	struct syscall_set taken;

	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++) {
		taken.words[i] = set->words[i] & offered->words[i];
		set->words[i] &= ~taken.words[i];
		unit->in_use->words[i] |= taken.words[i];
	}
	return taken;
}

static bool calls_within(const struct syscall_set *part, const struct syscall_set *whole)
{
	for (size_t i = 0; i < ARRAY_SIZE(part->words); i++) {
		if (part->words[i] & ~whole->words[i])
			return false;
	}
	return true;
}

/* A program may have been rebuilt since its probe was last attached. */
static bool unit_is_current(const struct unit *unit)
{
	return !unit->probe || unit->probe->events.items[0].site->point.kind != POINT_USER;
}

/* Whether an attached unit keeps only events that are needed, and that no other unit keeps. */
static bool unit_serves(const struct unit *unit, const struct source_spec *needed,
			const char *event)
{
	if (!unit->source || unit->must_depart || strcmp(unit->event, event) != 0 ||
	    !filters_same(unit->excluded, needed->excluded))
		return false;
	if (!unit->filters || (!needed->calls && !needed->only_widens))
		return filters_same(unit->filters, needed->filters);
	return !needed->filters || filters_within(unit->filters, needed->filters);
}

static struct sonde_error *source_spec_meet(struct change *change, struct source_spec needed,
					    const char *event);

/* Keeps the unit, and finds others for the events that its filters reject. */
static struct sonde_error *unit_keep(struct change *change, struct unit *unit,
				     struct source_spec needed)
{
	unit->is_wanted = true;
	unit->is_optional = needed.is_optional;
	if (filters_same(unit->filters, needed.filters))
		return NULL;
	needed.filters = filters_make(&change->arena, needed.filters, NULL, unit->filters);
	needed.excluded = filters_make(&change->arena, needed.excluded, unit->filters, NULL);
	return source_spec_meet(change, needed, unit->event);
}

/* Leaves in `needed` the calls that no attached unit has, or with `resumes` ever had. */
static struct sonde_error *calls_keep(struct change *change, struct source_spec needed,
				      const char *event, bool resumes)
{
	for (size_t i = 0; i < change->run->units.count; i++) {
		struct unit *unit = change->run->units.items[i];
		struct source_spec part = needed;

		if (!unit_serves(unit, &needed, event))
			continue;

		struct syscall_set taken =
			calls_take(needed.calls, resumes ? unit->calls : unit->active, unit);

		part.calls = &taken;
		if (!calls_are_none(&taken))
			TRY(unit_keep(change, unit, part));
	}
	return NULL;
}

/* Takes up units that were compiled for an earlier change. Returns whether nothing is left. */
static bool units_reuse(struct channel_run *run, struct source_spec *needed, const char *event)
{
	vector_for_each(item, &run->units) {
		struct unit *unit = *item;

		if (unit->source || strcmp(unit->event, event) != 0 ||
		    !filters_same(unit->filters, needed->filters) ||
		    !filters_same(unit->excluded, needed->excluded) || !unit_is_current(unit) ||
		    (unit->is_refused && !needed->is_optional) ||
		    (needed->calls && !calls_within(unit->calls, needed->calls)))
			continue;
		unit->is_wanted = true;
		unit->is_optional = needed->is_optional;
		if (needed->calls)
			calls_take(needed->calls, unit->calls, unit);
		if (!needed->calls || calls_are_none(needed->calls))
			return true;
	}
	return false;
}

static struct sonde_error *unit_add(struct change *change, struct source_spec needed,
				    const char *event)
{
	struct arena *arena = &change->run->arena;
	struct unit unit = { arena_strdup(arena, event),
			     filters_make(arena, needed.filters, NULL, NULL),
			     filters_make(arena, needed.excluded, NULL, NULL),
			     .is_optional = needed.is_optional, .is_wanted = true };

	TRY(source_spec_settle(&change->arena, &needed));
	if (needed.calls) {
		needed.calls = unit.calls = arena_copy(arena, needed.calls, sizeof(*needed.calls));
		unit.in_use = arena_copy(arena, needed.calls, sizeof(*needed.calls));
		unit.active = arena_new(arena, struct syscall_set);
	}
	TRY(refusal_take(change, &unit, source_spec_compile(change, &needed, &unit.probe)));
	vector_push(&change->run->units, arena_copy(arena, &unit, sizeof(unit)));
	return NULL;
}

static struct sonde_error *source_spec_meet(struct change *change, struct source_spec needed,
					    const char *event)
{
	if (needed.calls) {
		TRY(calls_keep(change, needed, event, false));
		if (!change->hands_over)
			TRY(calls_keep(change, needed, event, true));
		if (calls_are_none(needed.calls))
			return NULL;
	} else {
		vector_for_each(unit, &change->run->units)
			if (unit_serves(*unit, &needed, event))
				return unit_keep(change, *unit, needed);
	}
	return units_reuse(change->run, &needed, event) ? NULL : unit_add(change, needed, event);
}

static struct sonde_error *specs_meet(struct change *change, const source_spec_vector *specs)
{
	vector_for_each(unit, &change->run->units) {
		(*unit)->is_wanted = (*unit)->is_new = false;
		if ((*unit)->calls)
			*(*unit)->in_use = (struct syscall_set){};
	}
	vector_for_each(spec, specs) {
		struct source_spec needed = *spec;

		if (spec->calls)
			needed.calls =
				arena_copy(&change->arena, spec->calls, sizeof(*spec->calls));
		TRY(source_spec_meet(change, needed,
				     arena_printf(&change->arena, "%s\n%s\n%d%d", spec->text,
						  spec->label ?: "", spec->with_ip,
						  spec->with_parent_ip)));
	}
	return NULL;
}

/*
 * Two sources cannot be narrowed and widened at one instant. So a unit that would lose a call to
 * another has to be replaced as a whole. Returns whether that makes the choice of units void.
 */
static bool handovers_foresee(struct change *change)
{
	struct syscall_set gained = {};
	bool is_void = false;

	vector_for_each(unit, &change->run->units)
		for (size_t i = 0; (*unit)->calls && i < ARRAY_SIZE(gained.words); i++)
			gained.words[i] |= (*unit)->in_use->words[i] & ~(*unit)->active->words[i];
	vector_for_each(item, &change->run->units) {
		struct unit *unit = *item;

		for (size_t i = 0; unit->calls && i < ARRAY_SIZE(gained.words); i++)
			if (!unit->must_depart &&
			    gained.words[i] & unit->active->words[i] & ~unit->in_use->words[i])
				is_void = change->hands_over = unit->must_depart = true;
	}
	return is_void;
}

static struct sonde_error *units_choose(struct change *change, const struct rule *rules,
					size_t count, bool must_match)
{
	AUTO_VECTOR source_spec_vector specs = {};

	vector_for_each(unit, &change->run->units)
		(*unit)->must_depart = false;
	TRY(rules_plan(&change->arena, rules, count, must_match, &specs));
	do
		TRY(specs_meet(change, &specs));
	while (handovers_foresee(change));
	if (must_match && specs.count && change->left_out == specs.count)
		return TAKE(change->first_refusal);
	return NULL;
}

static struct id_list target_pids(struct channel_run *run)
{
	AUTO_VECTOR id_vector pids = {};

	for (const char **pid = list_split(&run->arena, run->options.target.pids); *pid; pid++)
		vector_push(&pids, (int)strtol(*pid, NULL, 10));
	return (struct id_list){ pids.count ? vector_keep(&pids, &run->arena) : NULL, pids.count };
}

/* Processes that a start has named are followed as by any command, and `track` has no say. */
static struct sonde_error *tracer_make(struct channel_run *run)
{
	const struct session_target *target = &run->options.target;
	struct id_list pids = target_pids(run);
	struct run_spec spec = {
		.sink = &run->handovers.sink,
		.scope = { .pids = pids.items,
			   .pid_count = pids.count,
			   .no_inherit = target->no_inherit || !pids.count,
			   .cgroup = target->cgroup,
			   .probes_all = target->probes_all,
			   .changeable = !pids.count },
		.unit = target->unit,
		.container = target->container,
		.duration = target->duration,
		.context.set = &run->options.contexts,
		.stacks.wanted = run->options.extras & EXTRA_USER_STACK,
		.buffer_size = run->options.buffer_size,
		.read_interval = run->options.delay_max,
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
					 .narrows = true,
					 .paths = true,
					 .hides_paths = true,
					 .extras = run->options.extras,
					 .exit_extras = run->options.extras &
							~(EXTRA_KERNEL_STACK | EXTRA_USER_STACK),
					 .contexts = &run->options.contexts };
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

/* Kernels differ in the order in which they run two probes of a function, which none replaces. */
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

/* The old and the new sources are all attached. Puts the new in charge. */
static void handovers_change(struct channel_run *run)
{
	const struct handover overlapping = handover_make(run);
	const uint64_t now = overlapping.instant;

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
		else if (unit->calls)
			syscalls_narrow(unit->source, unit->in_use);
		if (unit->calls)
			*unit->active = *unit->in_use;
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
