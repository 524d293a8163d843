/* The stage that chooses among replayed events by time, thread, CPU and name. */
#include "recording/scope.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "base/text.h"
#include "event/call.h"
#include "event/value.h"
#include "recording/lttng.h"
#include "sources/syscalls/table/lookup.h"

/* A tracer counts its losses at least this often, unless it is stalled. */
#define LOSS_DELAY (100 * NS_PER_MS)

struct verdict {
	bool passes;
	int uid, duration, number; /* fields, or -1; the last is an unknown call's */
};

struct scope_stage {
	struct sink sink;
	struct replay_scope scope;
	struct arena arena;
	struct map schemas; /* to their verdicts */
	struct map entries; /* from a thread that is in a call, to `passed` or `dropped` */
	char passed, dropped;
	bool splits_calls; /* an entry and its exit could be judged differently */
	struct totals *totals;
};

static bool schema_is_call(const struct schema *schema)
{
	return schema->kind == EVENT_CALL_ENTRY || schema->kind == EVENT_CALL_EXIT;
}

/* Whether a list selects an event by its own name, LTTng's, its label or CATEGORY:NAME. */
static bool schema_is_listed(const struct schema *schema, const char *names)
{
	AUTO_ARENA struct arena arena = {};
	const char *category = schema->kind == EVENT_TRACEPOINT ? schema->category : NULL;
	const char *const spellings[] = {
		schema->name,
		schema->label,
		schema_is_call(schema) ? NULL : lttng_event_name(&arena, schema),
		category ? arena_printf(&arena, "%s:%s", category, schema->name) : NULL,
	};

	return syscall_list_has(names, spellings, ARRAY_SIZE(spellings));
}

static const struct verdict *verdict_for(struct scope_stage *stage, const struct schema *schema)
{
	struct verdict *verdict = map_get(&stage->schemas, (uintptr_t)schema);
	const struct replay_scope *scope = &stage->scope;

	if (verdict)
		return verdict;
	verdict = arena_new(&stage->arena, struct verdict);
	*verdict = (struct verdict){
		.uid = -1,
		.duration = schema_find_duration(schema),
		.number = scope->names && schema_is_call(schema) &&
					  !strcmp(schema->name, CALL_UNKNOWN)
				  ? schema_find(schema, "id")
				  : -1,
	};
	verdict->passes =
		(!scope->only_calls || schema_is_call(schema)) &&
		(!scope->names || verdict->number >= 0 || schema_is_listed(schema, scope->names));
	for (uint32_t i = 0; i < schema->field_count; i++)
		if (schema->fields[i].role == ROLE_CONTEXT &&
		    !strcmp(schema->fields[i].name, "uid"))
			verdict->uid = (int)i;
	map_put(&stage->schemas, (uintptr_t)schema, verdict);
	return verdict;
}

static bool list_has(struct id_list list, uint64_t id)
{
	for (size_t i = 0; i < list.count; i++)
		if ((uint32_t)list.items[i] == id)
			return true;
	return !list.count;
}

static bool covers(const struct replay_scope *scope, uint32_t cpu, uint64_t time)
{
	return time >= scope->begin && time <= scope->end && list_has(scope->cpus, cpu);
}

static bool read_number(const struct schema *schema, const struct record *record, int index,
			uint64_t *number)
{
	if (index < 0)
		return false;

	struct value value = record_field(schema, record, index);

	*number = value.bits;
	return value.state == VALUE_WHOLE;
}

static bool is_in_scope(const struct replay_scope *scope, const struct verdict *verdict,
			const struct schema *schema, const struct record *record)
{
	uint64_t number;

	if (!covers(scope, record->cpu, record->time))
		return false;
	if ((scope->pids.count || scope->tids.count) &&
	    !(scope->pids.count && list_has(scope->pids, record->pid)) &&
	    !(scope->tids.count && list_has(scope->tids, record->tid)))
		return false;
	if (scope->uids.count &&
	    !(read_number(schema, record, verdict->uid, &number) && list_has(scope->uids, number)))
		return false;
	if (read_number(schema, record, verdict->number, &number)) {
		AUTO_FREE char *name = memory_printf(UNKNOWN_CALL_PREFIX "%d", (int)number);

		return syscall_list_has(scope->names, (const char *const[]){ name }, 1);
	}
	return !scope->min_duration || schema_is_call(schema) ||
	       (read_number(schema, record, verdict->duration, &number) &&
		number >= scope->min_duration);
}

static struct sonde_error *scope_event(struct sink *sink, const struct schema *schema,
				       const struct record *record)
{
	struct scope_stage *stage = container_of(sink, struct scope_stage, sink);
	const struct verdict *verdict = verdict_for(stage, schema);
	bool passes = verdict->passes && is_in_scope(&stage->scope, verdict, schema, record);
	uint64_t thread = record_key(record, record->tid);

	if (stage->splits_calls && verdict->passes && schema->kind == EVENT_CALL_ENTRY) {
		map_put(&stage->entries, thread, passes ? &stage->passed : &stage->dropped);
	} else if (stage->splits_calls && verdict->passes && schema->kind == EVENT_CALL_EXIT) {
		const char *entry = map_remove(&stage->entries, thread);

		passes = entry ? entry == &stage->passed : passes;
	}
	return passes ? sink_event(sink->next, schema, record) : NULL;
}

/* A loss lies at or before its time, so one just after the range may be within it. */
static struct sonde_error *scope_lost(struct sink *sink, const struct loss *loss)
{
	struct scope_stage *stage = container_of(sink, struct scope_stage, sink);
	uint64_t end = stage->scope.end, time = loss->time;

	if (!covers(&stage->scope, loss->cpu, time > end && time - end <= LOSS_DELAY ? end : time))
		return NULL;
	totals_add_loss(stage->totals, loss->cause, loss->count);
	return sink_lost(sink->next, loss);
}

static struct sonde_error *scope_gap(struct sink *sink, const struct gap *gap)
{
	struct scope_stage *stage = container_of(sink, struct scope_stage, sink);

	if (gap->begin > stage->scope.end || (gap->end && gap->end < stage->scope.begin))
		return NULL;
	totals_add_gap(stage->totals, gap);
	return sink_gap(sink->next, gap);
}

static struct sonde_error *scope_finish(struct sink *sink, const struct totals *totals)
{
	(void)totals;
	return sink_finish(sink->next, container_of(sink, struct scope_stage, sink)->totals);
}

static void scope_free(struct sink *sink)
{
	struct scope_stage *stage = container_of(sink, struct scope_stage, sink);

	sink_free(sink->next);
	map_free(&stage->schemas);
	map_free(&stage->entries);
	arena_free(&stage->arena);
	free(stage);
}

struct sink *scope_stage_new(const struct replay_scope *scope, struct totals *totals,
			     struct sink *next)
{
	static const struct sink_ops ops = {
		.event = scope_event,
		.lost = scope_lost,
		.gap = scope_gap,
		.finish = scope_finish,
		.free = scope_free,
	};
	struct scope_stage *stage = memory_new(struct scope_stage);

	stage->sink = (struct sink){ .ops = &ops, .next = next };
	stage->scope = *scope;
	stage->totals = totals;
	totals->begin = scope->begin;
	totals->end = scope->end;
	stage->splits_calls =
		scope->begin || scope->end != UINT64_MAX || scope->cpus.count || scope->uids.count;
	return &stage->sink;
}

struct sonde_error *scope_names_check(const char *names, const struct schema *const *schemas,
				      size_t count)
{
	AUTO_FREE char *copy = memory_strdup(names);
	char *rest = copy;

	for (const char *item; (item = strtok_r(rest, LIST_SEPARATORS, &rest));) {
		struct syscall_set calls;

		item += *item == '!';
		item += strncmp(item, "trace=", strlen("trace=")) ? 0 : strlen("trace=");
		item += *item == '!';

		bool is_known = !*item;
		struct suggestion near = { .typed = item };

		for (size_t i = 0; i < count && !is_known; i++) {
			is_known = schema_is_listed(schemas[i], item);
			suggestion_offer(&near, schemas[i]->label ?: schemas[i]->name);
		}

		AUTO_ERROR struct sonde_error *error =
			is_known ? NULL : syscall_select(item, &calls);

		if (error && near.best[0])
			return error_new(ERROR_USAGE, "no such event was recorded: '%s'%s", item,
					 suggestion_text(&near));
		if (error)
			return error_new(ERROR_USAGE, "no such event was recorded, and %s",
					 error->message);
	}
	return NULL;
}
