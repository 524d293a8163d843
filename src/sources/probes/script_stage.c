/*
 * The stage that carries out a script's actions on maps, files and commands, in their order.
 *
 * A map is read when its print() arrives, and may by then name a stack whose record is still in a
 * ring. Its rows therefore wait until the stream has passed the time of reading, and so does all
 * that comes after them.
 */
#include "sources/probes/script_stage.h"

#include "base/clock.h"
#include "event/script_shape.h"
#include "output/script_output.h"
#include "sources/probes/script_commands.h"

struct waiting {
	const struct schema *schema;
	struct record *record;
	struct snapshot snapshot; /* of a map */
	uint64_t until;
};

struct script_stage {
	struct sink sink;
	const struct script *script;
	const struct script_maps *maps;
	VECTOR(struct waiting) queue;
};

static struct script_stage *stage_of(struct sink *sink)
{
	return container_of(sink, struct script_stage, sink);
}

static struct live_map *map_named(const struct script_stage *stage, const char *name)
{
	struct live_map *live = stage->maps->items;

	while (strcmp(live->map->name, name) != 0)
		live++;
	return live;
}

static uint64_t optional_field(const struct schema *schema, const struct record *record,
			       uint32_t index)
{
	return index < schema->field_count ? record_field(schema, record, index).bits : 0;
}

static struct sonde_error *action_run(struct script_stage *stage, const struct schema *schema,
				      const struct record *record, struct snapshot *snapshot)
{
	const struct script_action *action = schema->script_action;
	struct sink *output = stage->sink.next;

	if (action && action->kind == ACTION_CAT)
		return script_cat(output, schema, record, stage->script->config.max_cat_bytes);
	if (action && action->kind == ACTION_SYSTEM)
		return script_system(output, schema, record);
	if (!action || action->kind != ACTION_MAP)
		return sink_event(output, schema, record);
	if (!action->prints)
		return NULL;

	const struct live_map *live = map_named(stage, action->text);

	snapshot_add_default(snapshot, live);

	struct map_listing listing =
		live_map_list(live, snapshot, optional_field(schema, record, 0),
			      optional_field(schema, record, 1));

	return script_output_map(output, &listing);
}

static void queue_drop(struct script_stage *stage, size_t count)
{
	struct waiting *items = stage->queue.items;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		free(items[i].record);
		snapshot_free(&items[i].snapshot);
	}
	stage->queue.count -= count;
	memmove(items, items + count, stage->queue.count * sizeof(*items));
}

static struct sonde_error *queue_run(struct script_stage *stage, uint64_t time)
{
	struct sonde_error *error = NULL;
	size_t done = 0;

	while (!error && done < stage->queue.count && stage->queue.items[done].until <= time) {
		struct waiting *waiting = &stage->queue.items[done++];

		error = action_run(stage, waiting->schema, waiting->record, &waiting->snapshot);
	}
	queue_drop(stage, done);
	return error;
}

static struct sonde_error *stage_event(struct sink *sink, const struct schema *schema,
				       const struct record *record)
{
	const struct script_action *action = schema->script_action;
	struct script_stage *stage = stage_of(sink);
	const struct script_context *context = stage->script->context;

	if (likely(!action && !stage->queue.count))
		return sink_event(sink->next, schema, record);

	CLEANUP(snapshot_free) struct snapshot snapshot = {};
	bool is_map = action && action->kind == ACTION_MAP;
	bool waits = is_map && action->prints && context && context->saves_stacks;

	if (is_map)
		TRY(live_map_read(map_named(stage, action->text), action->reset, &snapshot));
	if (!waits && !stage->queue.count)
		return action_run(stage, schema, record, &snapshot);
	vector_push(&stage->queue,
		    (struct waiting){ schema,
				      memcpy(memory_alloc(record->size), record, record->size),
				      snapshot, waits ? clock_of_events() : 0 });
	snapshot = (struct snapshot){};
	return NULL;
}

static struct sonde_error *stage_tick(struct sink *sink, uint64_t time)
{
	return queue_run(stage_of(sink), time) ?: sink_tick(sink->next, time);
}

struct sonde_error *script_stage_conclude(struct sink *sink)
{
	struct script_stage *stage = stage_of(sink);

	TRY(queue_run(stage, UINT64_MAX));
	script_output_separate(sink->next);
	if (!stage->script->config.print_maps_on_exit)
		return NULL;
	vector_for_each(live, stage->maps) {
		CLEANUP(snapshot_free) struct snapshot snapshot = {};

		TRY(live_map_read(live, RESET_NONE, &snapshot));

		struct map_listing listing = live_map_list(live, &snapshot, 0, 1);

		TRY(script_output_map(sink->next, &listing));
	}
	return NULL;
}

static void stage_free(struct sink *sink)
{
	struct script_stage *stage = stage_of(sink);

	queue_drop(stage, stage->queue.count);
	vector_free(&stage->queue);
	sink_free(sink->next);
	free(stage);
}

struct sink *script_stage_new(const struct script *script, const struct script_maps *maps,
			      struct sink *output)
{
	static const struct sink_ops ops = { .event = stage_event,
					     .tick = stage_tick,
					     .free = stage_free };
	struct script_stage *stage = memory_new(struct script_stage);

	*stage = (struct script_stage){ { &ops, .next = output }, script, .maps = maps };
	return &stage->sink;
}
