/* sonde list: what can be probed, and what a probe there can read. */
#include <errno.h>
#include <limits.h>

#include "base/buffer.h"
#include "command.h"
#include "compiler/parse/target.h"
#include "output/escape.h"
#include "sites/site.h"

struct list_settings {
	int pid;
	const char *vmlinux;
	bool names;
};

struct listing {
	const struct list_settings *settings;
	struct finder *finder;
	struct arena *arena;
	size_t lines, left_out;
};

struct entry {
	const char *target; /* as a probe would spell it */
	struct site *site;
};

/* A name with white space or punctuation in it needs quotes in a probe. */
static const char *name_quoted(struct arena *arena, const char *name)
{
	return strpbrk(name, " (*?[+@") ? arena_printf(arena, "\"%s\"", name) : name;
}

static const char *site_target(struct listing *listing, const struct target *target,
			       const struct site *site)
{
	const char *source = target->span.source + target->span.start;
	const char *name = name_quoted(listing->arena, site->name);
	int library_end = (int)(target->library_span.start + target->library_span.length -
				target->span.start);

	if (target->kind == TARGET_TRACEPOINT)
		return arena_printf(listing->arena, "t:%s:%s", site->category, name);
	if (target->kind == TARGET_USDT)
		return arena_printf(listing->arena, "%.*s:%s:%s", library_end, source,
				    site->category, name);
	if (target->has_offset || (target->place != PLACE_NAME && target->place != PLACE_GLOB))
		return arena_strndup(listing->arena, source, target->span.length);
	return arena_printf(listing->arena, "%.*s%s",
			    (int)(target->name_span.start - target->span.start), source, name);
}

static bool variable_at(struct site *site, uint32_t index, struct variable *variable)
{
	*variable = (struct variable){};
	return site->ops->nth_variable && site->ops->nth_variable(site, index, variable);
}

static const char *variable_text(struct arena *arena, const struct variable *variable)
{
	return variable->type ? type_text(arena, variable->type, variable->name) : variable->name;
}

/* Adds "(PARAMETERS) -> RESULT", or a tracepoint's "{ FIELDS }", where they are known. */
static void prototype_add(struct buffer *line, struct site *site)
{
	AUTO_ARENA struct arena arena = {};
	bool has_fields = site->point.kind == POINT_TRACEPOINT;
	struct variable variable, result = {};
	uint32_t count = 0;

	for (; variable_at(site, count, &variable) && (has_fields || variable.is_parameter);
	     count++)
		buffer_printf(line, "%s%s",
			      count	   ? ", "
			      : has_fields ? " { "
					   : "(",
			      variable_text(&arena, &variable));
	if (count)
		buffer_add_string(line, has_fields ? " }" : ")");

	/* Asking for the result fails just where a function is known to have none. */
	AUTO_ERROR struct sonde_error *none =
		site->ops->result ? site->ops->result(site, &result) : NULL;

	if (!count && (none || result.type))
		buffer_add_string(line, "(void)");
	if (result.type)
		buffer_printf(line, " -> %s", type_text(&arena, result.type, NULL));
}

/* Names come from files that anybody may have written. */
static void line_print(struct buffer *line)
{
	AUTO_BUFFER struct buffer safe = {};

	escape_name(&safe, buffer_string(line));
	puts(buffer_string(&safe));
	line->size = 0;
}

static void entry_print(struct listing *listing, const struct entry *entry, bool is_exact)
{
	AUTO_BUFFER struct buffer line = {};
	struct site *site = entry->site;
	struct variable variable;

	buffer_add_string(&line, entry->target);
	if (!listing->settings->names &&
	    (!is_exact || site->is_entry || site->point.kind == POINT_SYSCALL))
		prototype_add(&line, site);
	line_print(&line);
	listing->lines++;
	for (uint32_t i = 0; is_exact && variable_at(site, i, &variable); i++) {
		buffer_printf(&line, "    %s", variable_text(listing->arena, &variable));
		if (variable.missing)
			buffer_printf(&line, "  <%s>", variable.missing);
		line_print(&line);
	}
}

static int entry_compare(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return strcmp(a->target, b->target) ?: (a->site > b->site) - (a->site < b->site);
}

static struct sonde_error *target_list(struct listing *listing, const struct target *target)
{
	AUTO_VECTOR site_vector sites = {};
	AUTO_VECTOR VECTOR(struct entry) entries = {};
	size_t left_out;

	TRY(finder_sites(listing->finder, target, &sites, &left_out));
	listing->left_out += left_out;

	bool is_exact = !listing->settings->names && target->place != PLACE_GLOB &&
			!(target->kind == TARGET_TRACEPOINT && sites.count > 1);

	vector_for_each(site, &sites) {
		if (!(*site)->point.is_compat)
			vector_push(&entries,
				    (struct entry){ site_target(listing, target, *site), *site });
	}
	vector_sort(&entries, entry_compare);

	/* One place may have several sites, and other variables at each. */
	vector_for_each(entry, &entries)
		if (is_exact || entry == entries.items ||
		    strcmp(entry->target, entry[-1].target) != 0)
			entry_print(listing, entry, is_exact);
	return NULL;
}

/* A pattern may stop where a name would follow: "c:", "t:sched", "./app". */
static const char *pattern_complete(struct arena *arena, const char *pattern)
{
	const char *last_colon = strrchr(pattern, ':');

	if (!*pattern || (last_colon && !last_colon[1]))
		pattern = arena_printf(arena, "%s*", pattern);
	if (last_colon ? strchr("tu", pattern[0]) && strrchr(pattern, ':') == pattern + 1
		       : strchr(pattern, '/') && !strchr(pattern, '@'))
		return arena_printf(arena, "%s:*", pattern);
	return pattern;
}

/* A glob over functions also finds the static probes that lie beside them. */
static const char *companion_pattern(struct listing *listing, const struct target *target)
{
	const char *source = target->span.source;

	if (listing->settings->names || target->place != PLACE_GLOB ||
	    target->kind != TARGET_ENTRY || target->is_syscall)
		return NULL;
	if (!target->library)
		return arena_printf(listing->arena, "t:*:%s", source + target->name_span.start);
	return arena_printf(listing->arena, "u:%s", source + target->library_span.start);
}

static struct sonde_error *pattern_list(struct listing *listing, const char *pattern,
					const struct warnings *warnings)
{
	struct target target;

	TRY(target_parse(listing->arena, pattern_complete(listing->arena, pattern), &target));

	const char *rest = target.span.source + target.span.start + target.span.length;

	if (rest[strspn(rest, " \t\r\n")])
		return error_new(ERROR_USAGE, "a pattern is a probe's target alone, without '%s'",
				 rest);

	const char *companion = companion_pattern(listing, &target);
	AUTO_ERROR struct sonde_error *error = target_list(listing, &target);
	AUTO_ERROR struct sonde_error *other =
		companion ? target_parse(listing->arena, companion, &target)
				    ?: target_list(listing, &target)
			  : NULL;

	if (listing->lines && other && other->code == ERROR_PERMISSION)
		warn_user(warnings, "only functions are listed: %s", other->message);
	return listing->lines ? NULL : TAKE(error);
}

static struct sonde_error *list_run(struct invocation *invocation)
{
	const struct list_settings *settings = invocation->settings;
	CLEANUP(finder_free_pointer)
	struct finder *finder = finder_new(&(struct finder_options){
		.pid = settings->pid,
		.vmlinux = settings->vmlinux,
		.warnings = settings->names ? NULL : invocation->warnings,
	});
	struct listing listing = { settings, finder, .arena = invocation->arena };

	TRY(pattern_list(&listing, invocation->operands.count ? invocation->operands.items[0] : "",
			 invocation->warnings));
	if ((fflush(stdout) || ferror(stdout)) && errno != EPIPE)
		return error_errno(errno, "cannot write to standard output");
	if (listing.left_out && !settings->names)
		warn_user(invocation->warnings, "%zu more cannot be probed", listing.left_out);
	return NULL;
}

static const struct option_row rows[] = {
	{ 'p', "pid", "PID", "look for libraries as this process has them",
	  OPTION_INTEGER(struct list_settings, pid, 1, INT_MAX) },
	{ 0, "vmlinux", "FILE", "the kernel's debug file, for lines and locals",
	  OPTION_STRING(struct list_settings, vmlinux) },
	{ 0, "names", NULL, "print only the targets, one a line",
	  OPTION_FLAG(struct list_settings, names) },
	{},
};

const struct command list_command = {
	.name = "list",
	.summary = "show what can be probed",
	.usage = "[PATTERN]",
	.description =
		"PATTERN is a probe's target, and may hold globs. Without one, all kernel functions "
		"and tracepoints are listed. For one exact place, its variables follow.",
	.examples =
		(const struct example[]){
			{ "sonde list 'vfs_*'", "Kernel functions, with their prototypes." },
			{ "sonde list t:sched", "The scheduler's tracepoints, with their fields." },
			{ "sonde list ./server", "A program's functions and USDT probes." },
			{ "sonde list ./server:parse.c@72", "The variables at a line." },
			{},
		},
	.groups = (const struct option_group[]){ { .rows = rows }, {} },
	.settings_size = sizeof(struct list_settings),
	.max_operands = 1,
	.run = list_run,
};
