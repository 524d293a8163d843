/* Makes the table that tells the programs which calls are selected, and what to capture of each. */
#include "runtime/syscall_source.h"

#include <string.h>

static void plan_recipe_make(struct syscall_source *source, uint32_t plan, struct arena *arena,
			     struct recipe *recipe)
{
	const struct plan_origin *origin = &source->plans.items[plan];
	struct recipe_request request = { origin->index, origin->row, origin->variant,
					  &source->schema_options, source->string_size };

	recipe_make(&request, arena, recipe);
}

const struct recipe *plan_recipe(struct syscall_source *source, uint32_t plan)
{
	struct plan_origin *origin = &source->plans.items[plan];

	if (unlikely(!origin->recipe)) {
		struct recipe *recipe = arena_new(&source->arena, struct recipe);

		plan_recipe_make(source, plan, &source->arena, recipe);
		origin->recipe = recipe;
	}
	return origin->recipe;
}

/* Numbers the plans: each selected call's variants, then the call itself. */
static void origins_list(struct syscall_source *source, const struct syscall_set *selected,
			 uint16_t first[SYSCALL_INDEXES])
{
	const struct syscall_row *rows[SYSCALL_INDEXES] = {};
	struct syscall call;

	for (uint32_t cursor = 0; syscall_next(&cursor, &call);)
		rows[call.index] = call.row;
	vector_push(&source->plans, (struct plan_origin){});
	for (uint32_t index = 0; index < SYSCALL_INDEXES; index++) {
		const struct syscall_row *row = rows[index];

		if (selected && !syscall_set_has(selected, index))
			continue;
		first[index] = source->plans.count;
		for (const struct variant *variant = row ? row->variants : NULL;
		     variant && variant->conditions[0].mask; variant++)
			vector_push(&source->plans,
				    (struct plan_origin){ index, row, variant, NULL });
		vector_push(&source->plans, (struct plan_origin){ index, row, NULL, NULL });
	}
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

struct sonde_error *syscall_plans_make(struct syscall_source *source,
				       const struct syscall_set *selected,
				       struct call_settings *settings, int *fd)
{
	AUTO_FREE struct call_plans *table = memory_new(struct call_plans);
	uint32_t step_count = 0;
	bool executes = false;

	origins_list(source, selected, table->first);
	settings->selects_all = true;
	for (uint32_t index = 0; index < SYSCALL_INDEXES; index++)
		settings->selects_all &= table->first[index] != 0;
	for (uint32_t number = 1; number < source->plans.count; number++) {
		struct recipe recipe;

		plan_recipe_make(source, number, NULL, &recipe);

		uint32_t count = recipe.plan.entry_steps + recipe.plan.exit_steps;

		if (number >= PLANS_MAX || step_count + count > STEPS_MAX)
			return error_new(ERROR_BUG,
					 "the table of system calls has outgrown its map");
		recipe.plan.first_step = step_count;
		if (recipe.plan.entry_steps == 1 && recipe.steps->capture == CAPTURE_STRING &&
		    !recipe.steps->if_bits)
			recipe.plan.flags |= PLAN_ONE_STRING;
		table->plans[number] = recipe.plan;
		memcpy(&table->steps[step_count], recipe.steps, count * sizeof(*recipe.steps));
		step_count += count;
		for (uint32_t i = 0; i < count; i++)
			source->has_lists |= CAPTURE_IS_LIST(recipe.steps[i].capture);
		executes |= recipe.plan.flags & PLAN_EXECUTES;
	}
	ends_list(table, executes);
	return frozen_map_new("call_plans", table, sizeof(*table), fd);
}
