/* Finds tracepoints in tracefs, and locates their fields. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "base/text.h"
#include "linux/kernel_fs.h"
#include "sites/kernel.h"

struct tracepoint_site {
	struct site site;
	struct event_format format;
};

static bool tracepoint_nth_variable(struct site *site, uint32_t index, struct variable *found)
{
	const struct event_format *format =
		&container_of(site, struct tracepoint_site, site)->format;
	struct arena *arena = &site->finder->arena;

	if (index >= format->field_count)
		return false;

	const struct format_field *field = &format->fields[index];
	const struct operand *fields = operand_context(arena);
	const struct operand *address = operand_add(arena, fields, field->offset);

	*found = (struct variable){ .name = field->name, .type = field->type, .address = address };
	if (field->storage == FIELD_INLINE)
		return true;
	found->size = operand_load(arena, operand_add(arena, fields, field->offset + 2), 2, false);
	if (field->storage == FIELD_REL_LOC)
		fields = operand_add(arena, fields, field->offset + 4);
	found->address = operand_binary(arena, OP_ADD, false, fields,
					operand_load(arena, address, 2, false));
	return true;
}

static bool tracepoint_variable(struct site *site, const char *name, bool global,
				struct variable *found, struct suggestion *near)
{
	const struct event_format *format =
		&container_of(site, struct tracepoint_site, site)->format;

	for (uint32_t i = 0; !global && i < format->field_count; i++) {
		if (!strcmp(format->fields[i].name, name))
			return tracepoint_nth_variable(site, i, found);
		if (near)
			suggestion_offer(near, format->fields[i].name);
	}
	return false;
}

/* A module's tracepoints are mostly in a category of its name. */
static bool tracepoint_constant(struct site *site, const char *name, int64_t *value,
				const struct type **type)
{
	return kernel_enumerator(finder_kernel(site->finder), site->category, name, value, type);
}

static const struct site_ops tracepoint_ops = {
	.variable = tracepoint_variable,
	.nth_variable = tracepoint_nth_variable,
	.type = kernel_site_type,
	.constant = tracepoint_constant,
};

typedef VECTOR(const char *) name_vector;

struct search {
	struct kernel *kernel;
	const struct target *target;
	int root;
	site_vector *sites;
	size_t left_out, categories;
	struct suggestion near;
};

/* The folders in events/`folder` that match, sorted. The others are offered as suggestions. */
static struct sonde_error *folders_match(struct search *search, const char *folder,
					 const char *pattern, struct suggestion *near,
					 name_vector *names)
{
	const char **name;

	TRY(tracefs_events_list(search->root, folder, &search->kernel->finder->arena, &name));
	for (; *name; name++) {
		if (!fnmatch(pattern, *name, 0))
			vector_push(names, *name);
		else
			suggestion_offer(near, *name);
	}
	return NULL;
}

static struct sonde_error *category_search(struct search *search, const char *category)
{
	struct finder *finder = search->kernel->finder;
	AUTO_VECTOR name_vector names = {};

	TRY(folders_match(search, category, search->target->name, &search->near, &names));

	/* These are ftrace's own kinds of record, which take no program. */
	if (!strcmp(category, "ftrace")) {
		search->left_out += names.count;
		return NULL;
	}
	vector_for_each(name, &names) {
		struct tracepoint_site *tracepoint =
			arena_new(&finder->arena, struct tracepoint_site);

		TRY(kernel_event_format(search->kernel, category, *name, &tracepoint->format));
		tracepoint->site = (struct site){
			.ops = &tracepoint_ops,
			.finder = finder,
			.name = *name,
			.category = category,
			.point = { .kind = POINT_TRACEPOINT, .id = tracepoint->format.id },
		};
		vector_push(search->sites, &tracepoint->site);
	}
	return NULL;
}

static struct sonde_error *categories_search(struct search *search, const char *pattern,
					     struct suggestion *near)
{
	AUTO_VECTOR name_vector categories = {};

	TRY(folders_match(search, "", pattern, near, &categories));
	search->categories = categories.count;
	vector_for_each(category, &categories)
		TRY(category_search(search, *category));
	return NULL;
}

static struct sonde_error *tracepoint_missing(struct search *search, struct suggestion *category)
{
	const struct target *target = search->target;
	AUTO_VECTOR site_vector elsewhere = {};
	struct search wider = *search;

	if (search->left_out)
		return error_new(ERROR_UNSUPPORTED,
				 "ftrace's own events are not tracepoints, and cannot be probed");
	wider.sites = &elsewhere;
	if (target->place != PLACE_GLOB)
		TRY(categories_search(&wider, "*", category));
	if (elsewhere.count)
		return error_place(error_new(ERROR_NOT_FOUND,
					     "there is no tracepoint %s:%s; did you mean '%s:%s'?",
					     target->library, target->name,
					     elsewhere.items[0]->category, target->name),
				   target->library_span);
	if (!search->categories)
		return error_place(
			error_new(ERROR_NOT_FOUND, "there is no category of tracepoints '%s'%s",
				  target->library,
				  category->best[0] ? suggestion_text(category)
						    : "; it may be in a module that is not loaded"),
			target->library_span);
	return error_new(ERROR_NOT_FOUND, "there is no tracepoint %s:%s%s", target->library,
			 target->name, suggestion_text(&search->near));
}

struct sonde_error *tracepoint_sites(struct finder *finder, const struct target *target,
				     site_vector *sites, size_t *left_out)
{
	struct search search = { .kernel = finder_kernel(finder),
				 .target = target,
				 .sites = sites,
				 .near = { .typed = target->name } };
	struct suggestion category = { .typed = target->library };
	size_t before = sites->count;

	TRY(kernel_tracefs(search.kernel, &search.root));
	TRY(categories_search(&search, target->library, &category));
	*left_out = search.left_out;
	return sites->count > before ? NULL : tracepoint_missing(&search, &category);
}

/*
 * These fire under the scheduler's locks, or those of timers, which interrupts take too. A task
 * that wakes itself takes none, so sched_waking and sched_wakeup are not among them.
 */
bool site_has_interrupts_off(const struct site *site)
{
	static const char *const names[] = {
		"sched_switch", "sched_wakeup_new", "sched_migrate_task", "sched_pi_setprio",
		"sched_stat_*", "hrtimer_start",    "timer_start",
	};

	for (size_t i = 0; site->point.kind == POINT_TRACEPOINT && i < ARRAY_SIZE(names); i++)
		if (!fnmatch(names[i], site->name, 0))
			return true;
	return false;
}
