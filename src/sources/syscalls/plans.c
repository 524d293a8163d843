/* Makes the table that tells the programs which calls are selected, and what to capture of each. */
#include "sources/syscalls/source.h"

#include <string.h>

#include "base/parallel.h"

static void capture_plan_build(struct syscall_source *source, uint32_t plan, struct arena *arena,
			       struct capture_plan *capture_plan)
{
	struct capture_plan_request request = { source->plans.items[plan].from,
						&source->schema_options, source->string_size };

	capture_plan_make(&request, arena, capture_plan);
}

const struct capture_plan *capture_plan_of(struct syscall_source *source, uint32_t plan)
{
	struct plan_origin *origin = &source->plans.items[plan];

	if (likely(__atomic_load_n(&origin->capture_plan, __ATOMIC_ACQUIRE)))
		return origin->capture_plan;

	TAKE_TURN;

	if (!origin->capture_plan) {
		struct capture_plan *capture_plan = arena_new(&source->arena, struct capture_plan);

		capture_plan_build(source, plan, &source->arena, capture_plan);
		__atomic_store_n(&origin->capture_plan, capture_plan, __ATOMIC_RELEASE);
	}
	return origin->capture_plan;
}

uint32_t plan_find(struct syscall_source *source, struct plan_source from)
{
	for (uint32_t plan = 0; plan < source->plans.count; plan++) {
		const struct plan_source *known = &source->plans.items[plan].from;

		if (known->index == from.index && known->row == from.row &&
		    known->variant == from.variant && known->inner_row == from.inner_row &&
		    known->inner_variant == from.inner_variant)
			return plan;
	}
	vector_push(&source->plans, (struct plan_origin){ .from = from });
	return source->plans.count - 1;
}

static bool condition_holds(const struct condition *condition, const __u64 *arguments)
{
	return (arguments[condition->argument] & condition->mask) == condition->value;
}

const struct variant *variant_find(const struct syscall_row *row, const __u64 *arguments)
{
	for (const struct variant *variant = row->variants; variant && variant->conditions[0].mask;
	     variant++)
		if (condition_holds(&variant->conditions[0], arguments) &&
		    condition_holds(&variant->conditions[1], arguments))
			return variant;
	return NULL;
}

static bool test_alike(const struct variant *a, const struct variant *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(a->conditions); i++)
		if (a->conditions[i].argument != b->conditions[i].argument ||
		    a->conditions[i].mask != b->conditions[i].mask)
			return false;
	return true;
}

static uint64_t variant_key(const struct variant *variant)
{
	return (uint64_t)variant->conditions[0].value << 32 | variant->conditions[1].value;
}

/* The search ends at the last of equals, so the one that the table has first goes there. */
static int origin_compare(const void *first, const void *second)
{
	const struct plan_source *one = first, *other = second;
	const struct variant *a = one->inner_variant ?: one->variant;
	const struct variant *b = other->inner_variant ?: other->variant;

	if (variant_key(a) != variant_key(b))
		return variant_key(a) < variant_key(b) ? -1 : 1;
	return (a < b) - (a > b);
}

/* Numbers a row's variants, and then the row itself. False if they make too many runs. */
static bool row_list(struct syscall_source *source, struct plan_source from,
		     struct call_plans *table)
{
	const struct syscall_row *row = from.inner_row ?: from.row;
	const struct variant **own = from.inner_row ? &from.inner_variant : &from.variant;
	uint32_t runs = 0;

	for (*own = row ? row->variants : NULL; *own && (*own)->conditions[0].mask; runs++) {
		const struct variant *first = *own;
		size_t start = source->plans.count;

		for (; test_alike(first, *own) && *own - first < 1 << RUN_HALVINGS_MAX; ++*own)
			vector_push(&source->plans, (struct plan_origin){ .from = from });
		qsort(source->plans.items + start, *own - first, sizeof(struct plan_origin),
		      origin_compare);
		table->plans[start % PLANS_MAX].run = *own - first;
	}
	*own = NULL;
	vector_push(&source->plans, (struct plan_origin){ .from = from });
	return runs <= RUNS_OF_PLANS_MAX;
}

/* Numbers the plans of the selected calls, then those of their blocks. False if they do not fit. */
static bool origins_list(struct syscall_source *source, const struct syscall_set *selected,
			 struct call_plans *table)
{
	const struct syscall_row *rows[SYSCALL_INDEXES] = {};
	struct syscall call;

	for (uint32_t cursor = 0; syscall_next(&cursor, &call);)
		rows[call.index] = call.row;
	vector_push(&source->plans, (struct plan_origin){});
	for (uint32_t index = 0; index < SYSCALL_INDEXES; index++) {
		if (selected && !syscall_set_has(selected, index))
			continue;
		table->first[index] = source->plans.count;
		if (!row_list(source, (struct plan_source){ index, .row = rows[index] }, table))
			return false;
	}
	for (size_t plan = 1, count = source->plans.count; plan < count; plan++) {
		struct plan_source from = source->plans.items[plan].from;

		from.inner_row = syscall_block_row(from.variant);
		if (!from.inner_row)
			continue;
		table->plans[plan % PLANS_MAX].inner = source->plans.count;
		if (!row_list(source, from, table))
			return false;
	}
	return source->plans.count <= PLANS_MAX;
}

static void end_add(struct call_plans *table, uint32_t number)
{
	for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++)
		table->may_end[SYSCALL_INDEX(abi, number)] = true;
}

/*
 * rt_sigreturn ends with the number -1. An exec ends in the ABI of the new program, with that
 * ABI's number for execve on x86-64, and with its own on arm64.
 */
static void ends_list(struct call_plans *table, bool executes)
{
	struct syscall call;

	for (uint32_t index = 0; index < SYSCALL_INDEXES; index++)
		table->may_end[index] = table->first[index] != 0;
	end_add(table, -1);
	for (uint32_t cursor = 0; executes && syscall_next(&cursor, &call);)
		if (!strcmp(call.name, "execve") || !strcmp(call.name, "execveat"))
			end_add(table, call.number);
}

static bool entry_is_one_string(const struct capture_plan *plan, bool hides_paths)
{
	const struct capture_step *string = &plan->steps[0], *start = &plan->steps[1];

	if (!plan->kernel.entry_steps || string->capture != CAPTURE_STRING || string->if_bits)
		return false;
	if (plan->kernel.entry_steps != 2 || !hides_paths)
		return plan->kernel.entry_steps == 1;
	return (start->capture == CAPTURE_START_PATH && start->argument == string->argument) ||
	       (start->capture == CAPTURE_DIRFD_PATH && start->argument + 1 == string->argument);
}

struct sonde_error *syscall_plans_make(struct syscall_source *source,
				       const struct syscall_set *selected,
				       struct call_settings *settings, int *fd)
{
	AUTO_FREE struct call_plans *table = memory_new(struct call_plans);
	uint32_t step_count = 0, pointee_count = 0;
	bool executes = false, fits = origins_list(source, selected, table);

	settings->selects_all = true;
	for (uint32_t index = 0; index < SYSCALL_INDEXES; index++)
		settings->selects_all &= table->first[index] != 0;
	for (uint32_t number = 1; number < source->plans.count; number++) {
		struct capture_plan capture_plan;

		capture_plan_build(source, number, NULL, &capture_plan);

		uint32_t count = capture_plan.kernel.entry_steps + capture_plan.kernel.exit_steps;

		if (!fits || capture_plan.overflows || step_count + count > STEPS_MAX ||
		    pointee_count + capture_plan.pointee_count > POINTEES_MAX)
			return error_new(ERROR_BUG,
					 "the table of system calls has outgrown its map");
		capture_plan.kernel.first_step = step_count;
		capture_plan.kernel.run = table->plans[number].run;
		capture_plan.kernel.inner = table->plans[number].inner;
		if (entry_is_one_string(&capture_plan, settings->hides_paths))
			capture_plan.kernel.flags |= PLAN_ONE_STRING;
		table->plans[number] = capture_plan.kernel;
		memcpy(&table->steps[step_count], capture_plan.steps,
		       count * sizeof(*capture_plan.steps));
		memcpy(&table->pointees[pointee_count], capture_plan.pointees,
		       capture_plan.pointee_count * sizeof(*capture_plan.pointees));
		for (uint32_t i = 0; i < count; i++) {
			table->steps[step_count++].first_pointee += pointee_count;
			source->has_lists |= CAPTURE_IS_LIST(capture_plan.steps[i].capture);
			source->has_regions |= capture_plan.steps[i].capture == CAPTURE_REGIONS;
			source->has_rings |= capture_plan.steps[i].capture == CAPTURE_SUBMISSIONS;
			source->checks_files |=
				capture_plan.steps[i].written >= WRITTEN_UNLESS_DISCARDED ||
				capture_plan.steps[i].capture >= CAPTURE_NETLINK;
		}
		for (uint32_t i = 0; i < capture_plan.pointee_count; i++)
			source->checks_files |= capture_plan.pointees[i].flags & POINTEE_DESCRIPTOR;
		pointee_count += capture_plan.pointee_count;
		executes |= capture_plan.kernel.flags & PLAN_EXECUTES;
	}
	ends_list(table, executes);
	return frozen_map_new("call_plans", table, sizeof(*table), fd);
}
