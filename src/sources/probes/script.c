/* A script while it runs: the maps that its probes share, and what it says at the end. */
#include "sources/probes/script.h"

#include <inttypes.h>

#include "loader/maps.h"
#include "loader/program.h"
#include "sources/probes/script_facts.h"
#include "sources/probes/script_maps.h"
#include "sources/probes/script_stacks.h"

struct script_source {
	struct source source;
	const struct script *script;
	struct tracer *tracer;
	struct live_map *maps;
	size_t map_count; /* that are open */
	struct shared_data mishaps;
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
	uint64_t count;

	if ((count = mishap_count(source, line, MISHAP_FAULT)))
		tracer_gap(source->tracer, (struct gap){ "unreadable_value", .hits = count },
			   "line %zu: %" PRIu64
			   " %s could not be read or computed, and became 0 or \"\"",
			   line + 1, count, count == 1 ? "value" : "values");
	if ((count = mishap_count(source, line, MISHAP_MAP_FULL)))
		warn_user(tracer_options(source->tracer)->warnings,
			  "line %zu: %" PRIu64
			  " %s no room in the map; a map holds %u keys unless it is declared",
			  line + 1, count, count == 1 ? "update found" : "updates found",
			  source->script->config.max_map_keys);
	if ((count = mishap_count(source, line, MISHAP_LONG_LOOP)))
		tracer_gap(source->tracer, (struct gap){ "long_loop", .hits = count },
			   "line %zu: %" PRIu64
			   " %s in this loop, after the %d turns that one hit may take",
			   line + 1, count, count == 1 ? "hit ended" : "hits ended",
			   LOOP_TURNS_MAX);
}

static struct sonde_error *script_finish(struct source *base, struct sink *sink)
{
	struct script_source *source = script_source_of(base);

	for (size_t i = 0; i < source->map_count; i++)
		TRY(live_map_deliver(&source->maps[i], tracer_cpu_count(source->tracer), sink));
	for (size_t line = 0; line < source->script->line_starts.count; line++)
		mishaps_report(source, line);
	script_stacks_report(source->script);
	return NULL;
}

static void script_source_free(struct source *base)
{
	struct script_source *source = script_source_of(base);

	for (size_t i = 0; i < source->map_count; i++)
		fd_close(&source->maps[i].fd);
	free(source->maps);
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
	source->maps = memory_alloc(script->maps.count * sizeof(*source->maps));
	vector_for_each(map, &script->maps) {
		struct live_map *live = &source->maps[source->map_count];

		/* Only a site that the probe did not fit has named this one. */
		if (!(*map)->key || !(*map)->value)
			continue;
		TRY(live_map_open(live, *map));
		source->map_count++;
		vector_push(&source->bindings, (struct binding){ (*map)->name, .fd = live->fd });
	}
	return NULL;
}

struct sonde_error *script_attach(const struct script *script, struct tracer *tracer,
				  const struct attach_options *options)
{
	static const struct source_ops ops = { .missed = script_missed,
					       .finish = script_finish,
					       .free = script_source_free };
	struct script_source *source = memory_new(struct script_source);
	struct attach_options shared = *options;

	*source = (struct script_source){
		.source.ops = &ops, .script = script, .tracer = tracer, .zeros = -1
	};
	TRY(tracer_add_source(tracer, &source->source));
	TRY(script_facts_attach(tracer, vector_push(&source->bindings, (struct binding){})));
	TRY(script_stacks_attach(script, tracer, &source->bindings));
	TRY(shared_make(source));
	shared.bindings = source->bindings.items;
	shared.binding_count = source->bindings.count;
	shared.expects_silence = true;
	vector_for_each(probe, &script->probes)
		TRY(probe_attach(*probe, tracer, &shared, NULL));
	return NULL;
}

struct sonde_error *script_generate(const struct script *script, struct buffer *listing)
{
	vector_for_each(probe, &script->probes)
		TRY(probe_generate(*probe, listing));
	return NULL;
}
