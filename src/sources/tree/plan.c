/* Finds the functions of a tree, and compiles the probes on them and on system calls. */
#include "compiler/parse/target.h"
#include "event/tree_call.h"
#include "sources/probes/probes.h"
#include "sources/tree/source.h"

bool tree_plan_is_of_kernel(const struct tree_plan *plan)
{
	return !plan->target.library;
}

static void pair_free(struct probe_pair *pair)
{
	probe_free(pair->entry);
	probe_free(pair->exit);
}

void tree_plan_free(struct tree_plan *plan)
{
	if (!plan)
		return;
	pair_free(&plan->root);
	pair_free(&plan->syscalls);
	vector_for_each(pair, &plan->pairs)
		pair_free(pair);
	vector_free(&plan->pairs);
	vector_free(&plan->attached);
	map_free(&plan->callee_of_site);
	map_free(&plan->schemas);
	callees_free(&plan->callees);
	finder_free(plan->finder);
	arena_free(&plan->arena);
	free(plan);
}

static struct sonde_error *pair_compile(struct tree_plan *plan, struct target target,
					const site_vector *entries, const site_vector *exits,
					enum tree_role role, struct probe_pair *pair)
{
	struct probe_options options = {
		.string_size = plan->options.string_size ?: TREE_STRING_SIZE,
		.tree = { role, plan->generation, plan->callees.list.items[0]->exit->is_go,
			  plan->attached.count },
	};

	if (!entries->count)
		return NULL;
	target.kind = TARGET_RETURN;
	TRY(probe_compile_for_tree(&target, exits, &options, &pair->exit));
	target.kind = TARGET_ENTRY;
	TRY(probe_compile_for_tree(&target, entries, &options, &pair->entry));
	if (!target.library || role == TREE_SYSCALL)
		return NULL;
	return probe_generate(pair->exit, NULL) ?: probe_generate(pair->entry, NULL);
}

static struct sonde_error *functions_compile(struct tree_plan *plan, struct target target,
					     enum tree_role role, bool only_new,
					     struct probe_pair *pair)
{
	AUTO_VECTOR site_vector entries = {}, exits = {};

	vector_for_each(each, &plan->callees.list) {
		struct callee *callee = *each;

		if (callee->choice != CALLEE_PROBED || callee->is_hot ||
		    callee->is_root != (role == TREE_ROOT) ||
		    (only_new && map_get(&plan->callee_of_site, (uintptr_t)callee->entry)))
			continue;
		map_put(&plan->callee_of_site, (uintptr_t)*vector_push(&entries, callee->entry),
			callee);
		map_put(&plan->callee_of_site, (uintptr_t)*vector_push(&exits, callee->exit),
			callee);
	}
	return pair_compile(plan, target, &entries, &exits, role, pair);
}

static struct sonde_error *callees_compile(struct tree_plan *plan, bool only_new)
{
	static const char name[] = "callees";
	/* As a glob, they share links, and one that the kernel refuses is only left out. */
	struct target target = { .library = plan->target.library,
				 .place = PLACE_GLOB,
				 .name = name,
				 .span = { name, 0, sizeof(name) - 1 } };
	struct probe_pair *pair = vector_push(&plan->pairs, (struct probe_pair){});

	TRY(functions_compile(plan, target, TREE_CALLEE, only_new, pair));
	if (!pair->entry) {
		plan->pairs.count--;
		return NULL;
	}
	vector_for_each(event, &pair->entry->events)
		vector_push(&plan->attached,
			    map_get(&plan->callee_of_site, (uintptr_t)event->site));
	return NULL;
}

struct sonde_error *tree_plan_compile_callees(struct tree_plan *plan)
{
	plan->generation++;
	plan->first_pair = plan->pairs.count;
	plan->attached.count = 0;
	return callees_compile(plan, false);
}

struct sonde_error *tree_plan_compile_additions(struct tree_plan *plan)
{
	return callees_compile(plan, true);
}

/* Frames of trampolines and of kprobes differ, so the root's two probes must be of one sort. */
static void mechanisms_align(struct probe_pair *pair)
{
	uint32_t uses = (pair->entry->uses | pair->exit->uses) & USE_FRAME;

	vector_for_each(body, &pair->entry->bodies)
		body->uses |= uses;
	vector_for_each(body, &pair->exit->bodies)
		body->uses |= uses;
}

static struct sonde_error *syscalls_compile(struct tree_plan *plan)
{
	bool is_32bit = plan->callees.list.items[0]->exit->is_32bit;
	AUTO_VECTOR site_vector all = {}, sites = {};
	struct target target;
	size_t left_out;

	TRY(target_parse(&plan->arena, "sys:*", &target));
	TRY(finder_sites(plan->finder, &target, &all, &left_out));
	vector_for_each(site, &all)
		if ((*site)->point.is_compat == is_32bit &&
		    callee_name_is_wanted(&plan->options.callees,
					  arena_printf(&plan->arena, "sys:%s", (*site)->name)))
			vector_push(&sites, *site);
	return pair_compile(plan, target, &sites, &sites, TREE_SYSCALL, &plan->syscalls);
}

static struct sonde_error *root_parse(struct tree_plan *plan)
{
	struct target *target = &plan->target;

	TRY(target_parse(&plan->arena, arena_strdup(&plan->arena, plan->options.text), target));
	if (target->is_syscall)
		return error_at(
			target->span,
			"for what the kernel does in a system call, name its function: sys_%s",
			target->name);
	if (target->kind > TARGET_RETURN || (target->has_offset && target->number) ||
	    target->place == PLACE_LINE || target->place == PLACE_RELATIVE_LINE)
		return error_at(target->span, "a tree begins at a whole function: FUNCTION in the "
					      "kernel, or PROGRAM:FUNCTION");
	target->kind = TARGET_RETURN;
	return NULL;
}

static struct sonde_error *plan_fill(struct tree_plan *plan, const struct warnings *warnings)
{
	struct callee_options *search = &plan->options.callees;
	AUTO_VECTOR site_vector roots = {};
	size_t left_out;

	TRY(root_parse(plan));
	plan->shown_depth = MIN(search->depth ?: TREE_DEPTH_MAX, TREE_DEPTH_MAX);
	if (!search->depth)
		search->depth = tree_plan_is_of_kernel(plan) ? TREE_KERNEL_DEPTH : TREE_USER_DEPTH;
	if (tree_plan_is_of_kernel(plan))
		plan->shown_depth = MIN(plan->shown_depth, search->depth);
	search->max_functions =
		MIN(search->max_functions ?: TREE_FUNCTIONS_DEFAULT, TREE_CALLEES_MAX);
	TRY(error_place(finder_sites(plan->finder, &plan->target, &roots, &left_out),
			plan->target.span));
	if (roots.count > search->max_functions)
		return error_at(plan->target.span, "this matches %zu functions; narrow it",
				roots.count);
	vector_for_each(root, &roots)
		if ((*root)->is_go != roots.items[0]->is_go)
			return error_at(plan->target.span,
					"this matches functions of Go and others; narrow it");
	TRY(callees_find(&plan->callees, &roots, search));
	TRY(functions_compile(plan, plan->target, TREE_ROOT, false, &plan->root));
	if (plan->root.exit->first_misfit)
		return TAKE(plan->root.exit->first_misfit);
	probe_warn_outcome(plan->root.exit, warnings);
	mechanisms_align(&plan->root);
	TRY(probe_generate(plan->root.exit, NULL));
	TRY(tree_plan_compile_callees(plan));
	if (plan->callees.crowded_out)
		warn_user(
			warnings,
			"probing the nearest %zu functions, and leaving out %zu or more; see --max-probes, --skip and --only",
			plan->callees.probed, plan->callees.crowded_out);
	return tree_plan_is_of_kernel(plan) ? NULL : syscalls_compile(plan);
}

struct sonde_error *tree_plan_new(const struct tree_options *options,
				  const struct finder_options *finder, struct tree_plan **plan)
{
	*plan = memory_new(struct tree_plan);
	(*plan)->options = *options;
	(*plan)->finder = finder_new(finder);

	struct sonde_error *error = plan_fill(*plan, finder->warnings);

	if (error)
		tree_plan_free(TAKE(*plan));
	return error;
}
