/*
 * The sites that only scripts have: counters, raw tracepoints, iterators, and sonde's own events.
 */
#include <fnmatch.h>
#include <linux/perf_event.h>

#include "base/text.h"
#include "sites/kernel.h"

static const struct counter_name {
	const char *name, *alias;
	uint32_t type, config;
	uint64_t period; /* unless the script gives one */
} counters[] = {
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
	{ "alignment-faults", "", SOFTWARE(ALIGNMENT_FAULTS), 1 },
	{ "bpf-output", "", SOFTWARE(BPF_OUTPUT), 1 },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), 1000 },
	{ "cpu-clock", "cpu", SOFTWARE(CPU_CLOCK), 1000000 },
	{ "cpu-migrations", "", SOFTWARE(CPU_MIGRATIONS), 1 },
	{ "dummy", "", SOFTWARE(DUMMY), 1 },
	{ "emulation-faults", "", SOFTWARE(EMULATION_FAULTS), 1 },
	{ "major-faults", "", SOFTWARE(PAGE_FAULTS_MAJ), 1 },
	{ "minor-faults", "", SOFTWARE(PAGE_FAULTS_MIN), 100 },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS), 100 },
	{ "task-clock", "", SOFTWARE(TASK_CLOCK), 1 },
	{ "backend-stalls", "", HARDWARE(STALLED_CYCLES_BACKEND), 1000000 },
	{ "branch-instructions", "branches", HARDWARE(BRANCH_INSTRUCTIONS), 100000 },
	{ "branch-misses", "", HARDWARE(BRANCH_MISSES), 100000 },
	{ "bus-cycles", "", HARDWARE(BUS_CYCLES), 100000 },
	{ "cache-misses", "", HARDWARE(CACHE_MISSES), 1000000 },
	{ "cache-references", "", HARDWARE(CACHE_REFERENCES), 1000000 },
	{ "cpu-cycles", "cycles", HARDWARE(CPU_CYCLES), 1000000 },
	{ "frontend-stalls", "", HARDWARE(STALLED_CYCLES_FRONTEND), 1000000 },
	{ "instructions", "", HARDWARE(INSTRUCTIONS), 1000000 },
	{ "ref-cycles", "", HARDWARE(REF_CPU_CYCLES), 1000000 },
};

/* Each has the member of its context that is NULL in the call that ends the walk. */
static const struct {
	const char *name, *object;
} iterators[] = { { "task", "task" }, { "task_file", "file" }, { "task_vma", "vma" } };

struct plain_site {
	struct site site;
	const struct type *context; /* of an iterator */
};

/* A raw tracepoint's types are looked up only if the probe names an argument. */
static const struct type_member *raw_parameters(struct site *site, uint32_t *count)
{
	static const char *const prefixes[] = { "__probestub_", "__traceiter_", "__bpf_trace_" };
	struct btf_types *types = kernel_types(finder_kernel(site->finder), site->module);
	struct arena *arena = &site->finder->arena;
	const struct type *function = NULL;

	*count = 0;
	if (!types)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes) && !function; i++)
		function = btf_types_function(types,
					      arena_printf(arena, "%s%s", prefixes[i], site->name),
					      &(uint32_t){ 0 });
	if (!function) {
		/* This has the types, but no names. */
		const struct type *pointer = btf_types_find(
			types, TYPE_TYPEDEF, arena_printf(arena, "btf_trace_%s", site->name), NULL);

		function = pointer ? type_target(pointer) : NULL;
	}

	const struct type_member *parameters = function ? type_members(function, count) : NULL;

	/* The first is the kernel's own pointer to whoever listens. */
	return *count ? (--*count, parameters + 1) : NULL;
}

static struct variable raw_argument_at(struct site *site, uint32_t index)
{
	struct arena *arena = &site->finder->arena;

	return (struct variable){
		.value = operand_load(arena, operand_add(arena, operand_context(arena), index * 8),
				      8, false),
		.is_parameter = true,
	};
}

static bool raw_nth_variable(struct site *site, uint32_t index, struct variable *found)
{
	uint32_t count;
	const struct type_member *parameters = raw_parameters(site, &count);

	if (index >= count)
		return false;
	*found = raw_argument_at(site, index);
	found->name = parameters[index].name;
	found->type = parameters[index].type;
	return true;
}

static struct sonde_error *raw_argument(struct site *site, uint32_t index, struct variable *found)
{
	uint32_t count;

	if (raw_nth_variable(site, index, found))
		return NULL;
	if (raw_parameters(site, &count))
		return error_new(ERROR_PROBE, "%s has %u argument%s", site->name, count,
				 count == 1 ? "" : "s");
	*found = raw_argument_at(site, index);
	return NULL;
}

static bool iterator_nth_variable(struct site *site, uint32_t index, struct variable *found)
{
	struct arena *arena = &site->finder->arena;

	*found = (struct variable){
		.name = "ctx",
		.type = type_pointer_to(arena,
					container_of(site, struct plain_site, site)->context),
		.value = operand_context(arena),
		.is_parameter = true,
	};
	return !index;
}

static bool variable_search(struct site *site, const char *name, bool global,
			    struct variable *found, struct suggestion *near)
{
	for (uint32_t i = 0; !global && site->ops->nth_variable(site, i, found); i++) {
		if (found->name && !strcmp(found->name, name))
			return true;
		if (found->name && near)
			suggestion_offer(near, found->name);
	}
	return false;
}

static bool kernel_constant(struct site *site, const char *name, int64_t *value,
			    const struct type **type)
{
	return kernel_enumerator(finder_kernel(site->finder), site->module, name, value, type);
}

static struct site *site_add(struct finder *finder, const char *name, struct point point,
			     site_vector *sites)
{
	static const struct site_ops plain = { .type = kernel_site_type,
					       .constant = kernel_constant };
	static const struct site_ops raw = { variable_search, raw_nth_variable, raw_argument,
					     .type = kernel_site_type,
					     .constant = kernel_constant };
	static const struct site_ops iterator = { variable_search, iterator_nth_variable,
						  .type = kernel_site_type,
						  .constant = kernel_constant };
	struct plain_site *added = arena_new(&finder->arena, struct plain_site);

	added->site = (struct site){ point.kind == POINT_RAW_TRACEPOINT ? &raw
				     : point.kind == POINT_ITERATOR	? &iterator
									: &plain,
				     finder, name, .point = point };
	return *vector_push(sites, &added->site);
}

static bool name_matches(const struct target *target, const char *name, struct suggestion *near)
{
	if (!fnmatch(target->name, name, 0))
		return true;
	suggestion_offer(near, name);
	return false;
}

static void counters_search(struct finder *finder, const struct target *target, site_vector *sites,
			    struct suggestion *near)
{
	uint32_t type = target->kind == TARGET_SOFTWARE ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE;

	for (const struct counter_name *row = counters; row < counters + ARRAY_SIZE(counters);
	     row++) {
		bool by_alias = *row->alias && !strcmp(target->name, row->alias);

		if (row->type == type && (by_alias || name_matches(target, row->name, near)))
			site_add(finder, by_alias ? row->alias : row->name,
				 (struct point){ POINT_COUNTER, .id = row->config,
						 .counter_type = type,
						 .period = target->number ?: row->period },
				 sites);
	}
}

static struct sonde_error *raw_tracepoints_search(struct finder *finder,
						  const struct target *target, site_vector *sites,
						  struct suggestion *near)
{
	static const char prefix[] = "__traceiter_";
	const struct kallsyms *kallsyms;

	/* BTF answers for one name of the kernel's own, and spares reading all its symbols. */
	struct btf_types *types = kernel_types(finder_kernel(finder), NULL);

	if (types && target->place == PLACE_NAME && !target->module &&
	    btf_types_function(types, arena_printf(&finder->arena, "%s%s", prefix, target->name),
			       &(uint32_t){ 0 })) {
		site_add(finder, target->name, (struct point){ .kind = POINT_RAW_TRACEPOINT },
			 sites);
		return NULL;
	}
	TRY(kernel_symbols(finder_kernel(finder), &kallsyms));
	vector_for_each(symbol, &kallsyms->symbols) {
		const char *name = symbol->name + strlen(prefix);

		if (starts_with(symbol->name, prefix) && !strchr(name, '.') &&
		    target_admits_module(target, symbol->module) &&
		    name_matches(target, name, near))
			site_add(finder, name, (struct point){ .kind = POINT_RAW_TRACEPOINT },
				 sites)
				->module = symbol->module;
	}
	return NULL;
}

static struct sonde_error *iterators_search(struct finder *finder, const struct target *target,
					    site_vector *sites, struct suggestion *near)
{
	for (size_t i = 0; i < ARRAY_SIZE(iterators); i++) {
		const char *name = iterators[i].name;
		struct point point = { .kind = POINT_ITERATOR };
		const struct type *context;
		struct type_member object;

		if (!name_matches(target, name, near))
			continue;
		TRY(finder_kernel_type(finder, NAME_STRUCT,
				       arena_printf(&finder->arena, "bpf_iter__%s", name),
				       &context));
		if (!type_member_find(context, iterators[i].object, &object) ||
		    !btf_types_function(kernel_types(finder_kernel(finder), NULL),
					arena_printf(&finder->arena, "bpf_iter_%s", name),
					&point.btf_id))
			continue;
		point.offset = object.bit_offset / 8;
		container_of(site_add(finder, name, point, sites), struct plain_site, site)
			->context = context;
	}
	return NULL;
}

struct sonde_error *script_sites(struct finder *finder, const struct target *target,
				 site_vector *sites)
{
	struct suggestion near = { .typed = target->name };
	size_t before = sites->count;

	if (target->kind == TARGET_RAW_TRACEPOINT)
		TRY(raw_tracepoints_search(finder, target, sites, &near));
	else if (target->kind == TARGET_ITERATOR)
		TRY(iterators_search(finder, target, sites, &near));
	else if (target->kind == TARGET_SOFTWARE || target->kind == TARGET_HARDWARE)
		counters_search(finder, target, sites, &near);
	else if (target->kind == TARGET_PROFILE)
		site_add(finder, target->kind_name,
			 (struct point){ POINT_COUNTER, .id = PERF_COUNT_SW_CPU_CLOCK,
					 .counter_type = PERF_TYPE_SOFTWARE,
					 .period = target->number,
					 .is_frequency = target->is_frequency },
			 sites);
	else
		site_add(finder, target->kind_name, (struct point){ .kind = POINT_CALLED }, sites);
	if (sites->count > before)
		return NULL;
	return error_new(ERROR_NOT_FOUND, "there is no %s:%s%s", target->kind_name, target->name,
			 suggestion_text(&near));
}
