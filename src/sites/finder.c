/* Hands each target to the part that knows its kind of site. */
#include "sites/finder.h"

#include "sites/headers.h"
#include "sites/kernel.h"
#include "sites/user.h"

struct finder *finder_new(const struct finder_options *options)
{
	struct finder *finder = memory_new(struct finder);

	finder->options = *options;
	if (options->processes.count)
		finder->options.pid = *options->processes.items;
	return finder;
}

void finder_free(struct finder *finder)
{
	if (!finder)
		return;
	kernel_free(finder->kernel);
	headers_free(finder->headers);
	user_free(finder->user);
	address_spaces_free(finder->spaces);
	map_free(&finder->said);
	arena_free(&finder->arena);
	free(finder);
}

void finder_warn(struct finder *finder, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = memory_vprintf(format, arguments);
	va_end(arguments);

	if (map_get_string(&finder->said, text))
		return;
	map_put_string(&finder->said, arena_strdup(&finder->arena, text), finder);
	warn_user(finder->options.warnings, "%s", text);
}

static struct sonde_error *sites_find(struct finder *finder, const struct target *target,
				      site_vector *sites, size_t *left_out)
{
	if (target->kind == TARGET_TRACEPOINT)
		return tracepoint_sites(finder, target, sites, left_out);
	if (target->kind > TARGET_USDT)
		return script_sites(finder, target, sites);
	if (target->is_syscall)
		return syscall_sites(finder, target, sites);
	if (!target->library)
		return kernel_sites(finder, target, sites, left_out);
	return user_sites_in_target(finder, target, sites, left_out);
}

struct sonde_error *finder_sites(struct finder *finder, const struct target *target,
				 site_vector *sites, size_t *left_out)
{
	size_t before = sites->count;

	*left_out = 0;
	TRY(error_place(sites_find(finder, target, sites, left_out), target->name_span));
	return headers_apply(finder, sites->items + before, sites->count - before);
}

enum hit_cause site_hit_cause(const struct site *site)
{
	switch (site->point.kind) {
	case POINT_KERNEL:
		return CAUSE_ANY_OR_TRAP;
	case POINT_TRACEPOINT:
	case POINT_RAW_TRACEPOINT:
		return strcmp(site->name, "sched_switch") != 0 ? CAUSE_ANY : CAUSE_SWITCH;
	case POINT_COUNTER:
		return CAUSE_ANY;
	default:
		return CAUSE_TASK;
	}
}
