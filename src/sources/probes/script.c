/* A script while it runs: the maps that its probes share, and what it says at the end. */
#include "sources/probes/script.h"

#include <inttypes.h>

#include "event/script_shape.h"
#include "loader/maps.h"
#include "loader/program.h"
#include "sources/probes/script_clock.h"
#include "sources/probes/script_facts.h"
#include "sources/probes/script_stacks.h"
#include "sources/probes/script_stage.h"

struct script_source {
	struct source source;
	const struct script *script;
	struct tracer *tracer;
	struct source **probes; /* as in the script; NULL for one that is left out */
	size_t site_count;
	bool only_attaches;
	struct sink *stage;
	struct script_clock clock;
	struct script_maps maps;
	struct shared_data mishaps, control;
	int zeros;
	binding_vector bindings;
};

static struct script_source *script_source_of(struct source *source)
{
	return container_of(source, struct script_source, source);
}

static uint64_t mishap_count(const struct script_source *source, size_t line, enum mishap mishap)
{
	const volatile uint64_t *counts = source->mishaps.memory;

	return counts ? counts[line * MISHAP_COUNT + mishap] : 0;
}

static void script_missed(struct source *base, uint64_t counts[LOST_CAUSES])
{
	struct script_source *source = script_source_of(base);

	counts[LOST_TABLE_FULL] = 0;
	for (size_t line = 0; line < source->script->line_starts.count; line++)
		counts[LOST_TABLE_FULL] += mishap_count(source, line, MISHAP_MAP_FULL);
}

static void mishaps_report(struct script_source *source, size_t line)
{
	AUTO_FREE char *place = script_line_name(source->script, line);
	uint64_t count;

	if ((count = mishap_count(source, line, MISHAP_FAULT)))
		tracer_gap(source->tracer, (struct gap){ "unreadable_value", .hits = count },
			   "%s: %" PRIu64 " %s could not be read or computed, and became 0 or \"\"",
			   place, count, count == 1 ? "value" : "values");
	if ((count = mishap_count(source, line, MISHAP_MAP_FULL)))
		warn_user(tracer_options(source->tracer)->warnings,
			  "%s: %" PRIu64
			  " %s no room in the map; a map holds %u keys unless it is declared",
			  place, count, count == 1 ? "update found" : "updates found",
			  source->script->config.max_map_keys);
	if ((count = mishap_count(source, line, MISHAP_LONG_LOOP)))
		tracer_gap(source->tracer, (struct gap){ "long_loop", .hits = count },
			   "%s: %" PRIu64
			   " %s in this loop, after the %d turns that one hit may take",
			   place, count, count == 1 ? "hit ended" : "hits ended", LOOP_TURNS_MAX);
}

static volatile struct script_control *control_of(const struct script_source *source)
{
	return source->control.memory;
}

static void exit_notice(struct script_source *source)
{
	if (control_of(source)->exits)
		tracer_quit(source->tracer, (uint8_t)control_of(source)->status);
}

/*
 * Runs the probes of a kind in the script's order, each with its actions, until one calls exit().
 */
static struct sonde_error *probes_call(struct script_source *source, enum target_kind kind)
{
	const struct script *script = source->script;

	for (size_t i = 0; i < script->probes.count && !control_of(source)->exits; i++) {
		const struct target *target = &script->probes.items[i]->target;

		if (target->kind != kind || !source->probes[i])
			continue;

		int failure = probe_call(source->probes[i]);

		if (failure)
			return error_kernel(failure, "cannot run the %s probe", target->kind_name);
		TRY(tracer_drain(source->tracer));
	}
	exit_notice(source);
	return NULL;
}

/* With nothing to wait for, a script ends as soon as its begin probes and iterators have run. */
static bool has_more_to_come(const struct script_source *source)
{
	const struct tracee *scope = &tracer_options(source->tracer)->scope;

	vector_for_each(probe, &source->script->probes) {
		enum target_kind kind = (*probe)->target.kind;

		if (kind != TARGET_BEGIN && kind != TARGET_END && kind != TARGET_ITERATOR)
			return true;
	}
	return scope->command;
}

static struct sonde_error *script_begin(struct source *base)
{
	struct script_source *source = script_source_of(base);

	if (source->only_attaches || !has_more_to_come(source))
		tracer_quit(source->tracer, EXIT_SUCCESS);
	if (source->only_attaches)
		return NULL;
	return probes_call(source, TARGET_BEGIN) ?: probes_call(source, TARGET_ITERATOR);
}

static struct sonde_error *script_start(struct source *base)
{
	struct script_source *source = script_source_of(base);

	return script_clock_start(&source->clock, &control_of(source)->exits)
		       ?: script_output_flush(source->stage->next);
}

static struct sonde_error *script_tick(struct source *base, struct sink *sink, uint64_t time)
{
	(void)sink, (void)time;
	exit_notice(script_source_of(base));
	return NULL;
}

static void script_detach(struct source *base)
{
	script_clock_stop(&script_source_of(base)->clock);
}

static struct sonde_error *script_end(struct source *base)
{
	struct script_source *source = script_source_of(base);

	if (source->only_attaches)
		return NULL;
	/* The status of -c's command is not the script's. */
	if (tracer_options(source->tracer)->scope.is_companion)
		tracer_quit(source->tracer, EXIT_SUCCESS);
	exit_notice(source);
	control_of(source)->exits = 0;
	return probes_call(source, TARGET_END);
}

static struct sonde_error *script_finish(struct source *base, struct sink *sink)
{
	struct script_source *source = script_source_of(base);

	(void)sink;
	if (source->only_attaches)
		return NULL;
	TRY(script_stage_conclude(source->stage) ?: script_output_flush(source->stage->next));
	if (source->clock.failure)
		tracer_gap(source->tracer, (struct gap){ .cause = "failed" },
			   "an interval or signal probe could not be run: %s",
			   strerror(source->clock.failure));
	for (size_t line = 0; line < source->script->line_starts.count; line++)
		mishaps_report(source, line);
	script_stacks_report(source->script);
	return NULL;
}

static void script_source_free(struct source *base)
{
	struct script_source *source = script_source_of(base);

	vector_for_each(live, &source->maps)
		live_map_close(live);
	free(source->maps.items);
	free(source->probes);
	shared_data_free(&source->control);
	fd_close(&source->zeros);
	shared_data_free(&source->mishaps);
	vector_free(&source->bindings);
	free(source);
}

static struct sonde_error *shared_make(struct script_source *source)
{
	const struct script *script = source->script;
	AUTO_FREE void *zeros = memory_alloc(LOCALS_SIZE_MAX);

	TRY(frozen_map_new("zeros", zeros, LOCALS_SIZE_MAX, &source->zeros));
	vector_push(&source->bindings,
		    (struct binding){ "script_zeros", source->zeros, .is_data = true });
	TRY(shared_data_new("mishaps", script->line_starts.count * MISHAP_COUNT * sizeof(uint64_t),
			    &source->mishaps));
	vector_push(&source->bindings,
		    (struct binding){ "script_mishaps", source->mishaps.fd, .is_data = true });
	TRY(shared_data_new("control", offsetof(struct script_control, sides[script->maps.count]),
			    &source->control));
	vector_push(&source->bindings,
		    (struct binding){ "script_control", source->control.fd, .is_data = true });
	source->maps.items = memory_alloc(script->maps.count * sizeof(struct live_map));
	vector_for_each(map, &script->maps) {
		/* Only a site that the probe did not fit has named this one. */
		if (!(*map)->key || !(*map)->value)
			continue;

		struct live_map *live = &source->maps.items[source->maps.count++];

		TRY(live_map_open(live, *map, source->tracer,
				  &control_of(source)->sides[(*map)->index]));
		for (int side = 0; side < 2; side++) {
			vector_push(&source->bindings,
				    (struct binding){ (*map)->sides[side], .fd = live->fds[side] });
			vector_push(
				&source->bindings,
				(struct binding){ (*map)->spills[side], .fd = live->spills[side] });
		}
	}
	return NULL;
}

/* Where the script allows it, a place that the kernel will not probe is only left out. */
static struct sonde_error *probe_add(struct script_source *source, size_t index)
{
	const struct probe *probe = source->script->probes.items[index];
	const struct script_config *config = &source->script->config;
	struct attach_options options = { .max_probes = config->max_probes ?: SCRIPT_PROBES_DEFAULT,
					  .expects_silence = true,
					  .bindings = source->bindings.items,
					  .binding_count = source->bindings.count };
	AUTO_ERROR struct sonde_error *error =
		probe_attach(probe, source->tracer, &options, &source->probes[index]);

	if (!error)
		source->site_count += probe->events.count;
	if (!error || error->code != ERROR_UNSUPPORTED ||
	    (config->missing_probes != MISSING_PROBES_WARN &&
	     config->missing_probes != MISSING_PROBES_IGNORE))
		return TAKE(error);
	if (config->missing_probes == MISSING_PROBES_WARN)
		warn_user(tracer_options(source->tracer)->warnings, "leaving out a probe: %s",
			  error->message);
	return NULL;
}

/*
 * Probes on one event are to run in the script's order, so some must be attached backwards. A hit
 * that is deferred to a call's exit is to run before the probes there.
 */
static struct sonde_error *probes_add(struct script_source *source)
{
	struct probe *const *probes = source->script->probes.items;
	size_t count = source->script->probes.count;

	source->probes = memory_alloc(count * sizeof(struct source *));
	for (size_t i = 0; i < count; i++) {
		if (probe_attaches_first(probes[i]))
			TRY(probe_add(source, i));
	}
	for (size_t i = 0; i < count; i++) {
		if (!probe_attaches_first(probes[i]) &&
		    !probe_runs_newest_first(probes[i], source->tracer))
			TRY(probe_add(source, i));
		if (probes[i]->target.kind == TARGET_INTERVAL ||
		    probes[i]->target.kind == TARGET_SIGNAL)
			script_clock_add(&source->clock, &probes[i]->target, source->probes[i]);
	}
	for (size_t i = count; i--;) {
		if (probe_runs_newest_first(probes[i], source->tracer))
			TRY(probe_add(source, i));
	}
	return source->site_count
		       ? NULL
		       : error_new(ERROR_PROBE, "none of the script's probes could be attached");
}

struct sonde_error *script_attach(const struct script *script, struct tracer *tracer,
				  bool only_attaches, struct script_source **attached)
{
	static const struct source_ops ops = { .begin = script_begin,
					       .start = script_start,
					       .tick = script_tick,
					       .missed = script_missed,
					       .detach = script_detach,
					       .end = script_end,
					       .finish = script_finish,
					       .free = script_source_free };
	struct binding facts;

	/* First, so that the facts are known when the begin probes run. */
	TRY(script_facts_attach(tracer, script->context && script->context->finds_tasks, &facts));

	struct script_source *source = *attached = memory_new(struct script_source);

	*source = (struct script_source){ .source.ops = &ops,
					  .script = script,
					  .tracer = tracer,
					  .only_attaches = only_attaches,
					  .zeros = -1 };
	TRY(tracer_add_source(tracer, &source->source));
	vector_push(&source->bindings, facts);
	TRY(script_stacks_attach(script, tracer, &source->bindings));
	return shared_make(source) ?: probes_add(source);
}

struct sink *script_sink_new(struct script_source *source, struct destination destination,
			     struct script_style style)
{
	style.probe_count = source->site_count;
	return source->stage = script_stage_new(source->script, &source->maps,
						script_output_new(destination, &style));
}

struct sonde_error *script_generate(const struct script *script, struct buffer *listing)
{
	vector_for_each(probe, &script->probes)
		TRY(probe_generate(*probe, listing));
	return NULL;
}
