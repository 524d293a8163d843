/* Matches rules against the kernel's events, so that each event is recorded once. */
#include "session/rule.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "base/map.h"
#include "base/suggest.h"
#include "base/text.h"
#include "compiler/parse/syntax.h"
#include "linux/kernel_fs.h"
#include "recording/lttng.h"

#define EVENT_NAME_MAX 255
/* Scripts ask for these events, and every recording has them. */
#define STATEDUMP "lttng_statedump_"

/* The rules' filters for one event. */
struct demand {
	VECTOR(const char *) filters;
	bool is_unfiltered, is_named;
};

struct planner {
	struct arena *arena;
	const struct rule *rules;
	size_t count;
	bool must_match;
	source_spec_vector *specs;
};

#define for_each_enabled(rule, planner, of_kind)                                                   \
	for (const struct rule *rule = (planner)->rules;                                           \
	     rule < (planner)->rules + (planner)->count; rule++)                                   \
		if (rule->is_enabled && rule->kind == (of_kind))

static bool is_glob(const char *name)
{
	return strpbrk(name, "*?[%");
}

static void demand_add(struct demand *demand, const struct rule *rule)
{
	demand->is_named |= !is_glob(rule->name);
	demand->is_unfiltered |= !rule->filter;
	vector_for_each(filter, &demand->filters) {
		if (rule->filter && !strcmp(*filter, rule->filter))
			return;
	}
	if (rule->filter)
		vector_push(&demand->filters, rule->filter);
}

static bool demand_is_made(const struct demand *demand)
{
	return demand->is_unfiltered || demand->filters.count;
}

/* Consumes the demand. */
static struct source_spec demand_spec(struct arena *arena, struct demand *demand)
{
	struct source_spec needed = { .is_optional = !demand->is_named };

	vector_push(&demand->filters, NULL);
	if (!demand->is_unfiltered)
		needed.filters = vector_keep(&demand->filters, arena);
	vector_free(&demand->filters);
	return needed;
}

static int tracepoint_compare(const void *a, const void *b)
{
	return strcmp(((const struct tracepoint_name *)a)->lttng,
		      ((const struct tracepoint_name *)b)->lttng);
}

/* ftrace's own records take no program, and system calls are events of another kind. */
static bool category_is_listed(const char *category)
{
	return strcmp(category, "ftrace") != 0 && strcmp(category, "syscalls") != 0 &&
	       strcmp(category, "raw_syscalls") != 0;
}

struct sonde_error *tracepoints_list(struct arena *arena, tracepoint_vector *tracepoints)
{
	AUTO_CLOSE int root = -1;
	const char **category, **name;

	TRY(tracefs_root_open(&root));
	TRY(tracefs_events_list(root, "", arena, &category));
	for (; *category; category++) {
		if (!category_is_listed(*category))
			continue;
		TRY(tracefs_events_list(root, *category, arena, &name));
		for (; *name; name++) {
			const char *lttng = lttng_tracepoint_name(arena, *category, *name);

			vector_push(tracepoints,
				    (struct tracepoint_name){ *category, *name, lttng });
		}
	}
	vector_sort(tracepoints, tracepoint_compare);
	return NULL;
}

static bool tracepoint_matches(const struct tracepoint_name *tracepoint, const char *pattern)
{
	size_t length = strlen(tracepoint->category);

	if (!strncmp(pattern, tracepoint->category, length) && pattern[length] == ':')
		pattern += length + 1;
	return !fnmatch(pattern, tracepoint->lttng, 0) || !fnmatch(pattern, tracepoint->name, 0);
}

static struct sonde_error *tracepoint_rule_check(const tracepoint_vector *tracepoints,
						 const char *pattern)
{
	struct suggestion near = { .typed = pattern };
	struct syscall call;

	if (starts_with(pattern, STATEDUMP))
		return NULL;
	vector_for_each(tracepoint, tracepoints) {
		if (tracepoint_matches(tracepoint, pattern))
			return NULL;
	}
	if (syscall_by_name(ABI_NATIVE, pattern, &call))
		return error_new(ERROR_NOT_FOUND,
				 "there is no tracepoint '%s'; for the system call, add --syscall",
				 pattern);
	vector_for_each(tracepoint, tracepoints)
		suggestion_offer(&near, tracepoint->lttng);
	return error_new(ERROR_NOT_FOUND, "there is no tracepoint '%s'%s", pattern,
			 near.best[0] ? suggestion_text(&near)
				      : "; 'sonde session list -k' shows those there are");
}

bool tracepoint_is_foreign(const char *pattern)
{
	AUTO_ARENA struct arena arena = {};
	AUTO_VECTOR tracepoint_vector tracepoints = {};
	AUTO_ERROR struct sonde_error *error = tracepoints_list(&arena, &tracepoints);
	struct suggestion near = { .typed = pattern };
	struct syscall call;

	vector_for_each(tracepoint, &tracepoints) {
		if (tracepoint_matches(tracepoint, pattern))
			return false;
		suggestion_offer(&near, tracepoint->lttng);
	}
	return !error && !near.best[0] && !syscall_by_name(ABI_NATIVE, pattern, &call);
}

static struct sonde_error *tracepoints_plan(struct planner *planner)
{
	AUTO_VECTOR tracepoint_vector tracepoints = {};

	for_each_enabled(rule, planner, RULE_TRACEPOINT)
	{
		if (!tracepoints.count)
			TRY(tracepoints_list(planner->arena, &tracepoints));
		if (planner->must_match)
			TRY(tracepoint_rule_check(&tracepoints, rule->name));
	}
	vector_for_each(tracepoint, &tracepoints) {
		struct demand demand = {};

		for_each_enabled(rule, planner, RULE_TRACEPOINT)
		{
			if (tracepoint_matches(tracepoint, rule->name))
				demand_add(&demand, rule);
		}
		if (demand_is_made(&demand))
			vector_push(planner->specs, demand_spec(planner->arena, &demand))->text =
				arena_printf(planner->arena, "t:\"%s\":\"%s\"",
					     tracepoint->category, tracepoint->name);
	}
	return NULL;
}

/* Selects by the names that `sonde syscalls` takes, and by LTTng's. */
static struct sonde_error *calls_select(const char *pattern, struct syscall_set *set)
{
	AUTO_ERROR struct sonde_error *error = syscall_select(pattern, set);
	struct syscall call;
	bool is_found = !error;

	if (error)
		*set = (struct syscall_set){};
	for (uint32_t cursor = 0; syscall_next(&cursor, &call);) {
		if (fnmatch(pattern, lttng_call_name(call.name, call.abi == ABI_COMPAT), 0) == 0) {
			syscall_set_add(set, call.index);
			is_found = true;
		}
	}
	if (!is_found)
		return TAKE(error);
	if (!memcmp(set, &(struct syscall_set){}, sizeof(*set)))
		return error_new(ERROR_NOT_FOUND, "this machine has no system call '%s'", pattern);
	return NULL;
}

static bool node_names_result(const struct node *node)
{
	for (uint32_t i = 0; i < node->operand_count; i++) {
		if (node_names_result(node->operands[i]))
			return true;
	}
	return node->kind == NODE_NAME && !strcmp(node->token->text, "ret");
}

/* A filter on the result can only decide at the exit, for which the entry then waits. */
struct sonde_error *source_spec_settle(struct arena *arena, struct source_spec *needed)
{
	const char *const *lists[] = { needed->filters, needed->excluded };
	const struct node *tree;

	for (size_t i = 0; needed->calls && i < ARRAY_SIZE(lists); i++) {
		for (const char *const *filter = lists[i]; filter && *filter; filter++) {
			TRY(lttng_filter_parse(arena, *filter, &tree));
			if (node_names_result(tree))
				needed->text = "r:sys:*";
		}
	}
	return NULL;
}

/* Calls with the same filters share a probe, since each probe runs at every call of any kind. */
static struct sonde_error *calls_plan(struct planner *planner)
{
	struct arena *arena = planner->arena;
	struct syscall_set *sets = arena_array(arena, struct syscall_set, planner->count);
	AUTO_MAP struct map groups = {};

	for_each_enabled(rule, planner, RULE_SYSCALL)
		TRY(calls_select(rule->name, &sets[rule - planner->rules]));
	for (uint32_t index = 0; index < SYSCALL_INDEXES; index++) {
		struct demand demand = {};

		for_each_enabled(rule, planner, RULE_SYSCALL)
		{
			if (syscall_set_has(&sets[rule - planner->rules], index))
				demand_add(&demand, rule);
		}
		if (!demand_is_made(&demand))
			continue;

		size_t key_size = demand.is_unfiltered ? 0 : demand.filters.count * sizeof(char *);
		struct source_spec needed = demand_spec(arena, &demand);
		const void *key = needed.filters ?: (const void *)"";

		needed.calls = map_get_bytes(&groups, key, key_size);
		if (!needed.calls) {
			needed.calls = arena_new(arena, struct syscall_set);
			needed.is_optional = false;
			map_put_bytes(&groups, key, key_size, needed.calls);
			vector_push(planner->specs, needed)->text = "sys:*";
		}
		syscall_set_add(needed.calls, index);
	}
	return NULL;
}

/* Rules of one name have one location, and differ in their filters alone. */
static struct sonde_error *place_plan(struct planner *planner, const struct rule *first)
{
	struct arena *arena = planner->arena;
	struct demand demand = {};
	struct source_spec needed;

	for_each_enabled(rule, planner, first->kind)
	{
		if (strcmp(rule->name, first->name) != 0)
			continue;
		if (rule < first)
			return NULL;
		demand_add(&demand, rule);
	}
	needed = demand_spec(arena, &demand);
	needed.label = first->name;
	needed.only_widens = true;
	needed.with_ip = first->kind != RULE_SPEC;
	needed.with_parent_ip = first->kind == RULE_FUNCTION || first->kind == RULE_FUNCTION_ENTRY;
	/* The newest kprobe runs first, and the entry must see the return address unhooked. */
	if (first->kind == RULE_FUNCTION) {
		needed.label = arena_printf(arena, "%s_exit", first->name);
		TRY(location_probe(arena, first, true, &needed.text));
		vector_push(planner->specs, needed);
		needed.label = arena_printf(arena, "%s_entry", first->name);
	}
	TRY(location_probe(arena, first, false, &needed.text));
	vector_push(planner->specs, needed);
	return NULL;
}

struct sonde_error *rules_plan(struct arena *arena, const struct rule *rules, size_t count,
			       bool must_match, source_spec_vector *specs)
{
	struct planner planner = { arena, rules, count, must_match, specs };

	if (!count)
		return NULL;
	for (const struct rule *rule = rules; rule < rules + count; rule++) {
		if (rule->is_enabled && rule->location)
			TRY(place_plan(&planner, rule));
	}
	TRY(calls_plan(&planner));
	return tracepoints_plan(&planner);
}

struct sonde_error *rule_check(const struct rule *rule)
{
	bool is_placed = rule->kind != RULE_TRACEPOINT && rule->kind != RULE_SYSCALL;
	bool is_plain = *rule->name && strlen(rule->name) <= EVENT_NAME_MAX;
	AUTO_ARENA struct arena arena = {};
	const struct node *tree;

	for (const uint8_t *at = (const uint8_t *)rule->name; *at; at++)
		is_plain &= !iscntrl(*at);
	if (!is_plain)
		return error_new(ERROR_USAGE,
				 "the name of an event has 1 to %d bytes, and no control character",
				 EVENT_NAME_MAX);
	if (is_placed != !!rule->location)
		return error_new(ERROR_USAGE, "--%s takes %s location", rule_kind_names[rule->kind],
				 is_placed ? "a" : "no");
	if (is_placed && is_glob(rule->name))
		return error_new(ERROR_USAGE, "'%s' is to be a probe's name, and cannot be a glob",
				 rule->name);
	return rule->filter ? lttng_filter_parse(&arena, rule->filter, &tree) : NULL;
}
