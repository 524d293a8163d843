/* `sonde script -l`: lists probes under the names that a script gives them. */
#include <fnmatch.h>

#include "base/text.h"
#include "compiler/parse/parser.h"
#include "lists.h"
#include "output/escape.h"
#include "script.h"
#include "sites/file_glob.h"

/* In the order in which they are listed. The others have no list, or need a file. */
static const char *const listed_kinds[] = { "fentry",	     "hardware", "iter",      "kprobe",
					    "rawtracepoint", "software", "tracepoint" };

struct listed {
	const char *name;
	struct site *site;
	const struct target *target;
};

struct listing {
	struct arena *arena;
	struct finder *finder;
	VECTOR(struct listed) entries;
};

static void listing_free(struct listing *listing)
{
	vector_free(&listing->entries);
	finder_free(listing->finder);
}

static bool is_trampoline(const struct target *target)
{
	return !strcmp(target->kind_name, "fentry") || !strcmp(target->kind_name, "fexit");
}

static const char *entry_name(struct arena *arena, const struct target *target,
			      const struct site *site)
{
	const char *kind = target->kind_name;

	if (site->point.kind == POINT_CALLED || target->kind == TARGET_PROFILE)
		return arena_printf(arena, "%s%s%s", kind, *target->name ? ":" : "", target->name);
	if (site->point.kind == POINT_COUNTER)
		return arena_printf(arena, "%s:%s:", kind, site->name);
	if (target->kind == TARGET_TRACEPOINT)
		return arena_printf(arena, "%s:%s:%s", kind, site->category, site->name);
	if (target->kind == TARGET_USDT)
		return arena_printf(arena, "%s:%s:%s:%s", kind, site->point.file_name,
				    site->category, site->name);
	if (site->point.kind == POINT_USER)
		return arena_printf(arena, strpbrk(site->name, ":( ") ? "%s:%s:\"%s\"" : "%s:%s:%s",
				    kind, site->point.file_name, site->name);
	if (is_trampoline(target) || target->kind == TARGET_RAW_TRACEPOINT || target->module)
		return arena_printf(arena, "%s:%s:%s", kind, site->module ?: "vmlinux", site->name);
	return arena_printf(arena, "%s:%s", kind, site->name);
}

/* Names come from files that anybody may have written. */
static void line_print(const char *indent, const char *text)
{
	AUTO_BUFFER struct buffer safe = {};

	escape_name(&safe, text);
	printf("%s%s\n", indent, buffer_string(&safe));
}

/* bpftrace puts the name after the whole type, but for the length of an array. */
static void member_print(const struct type *type, const char *name)
{
	AUTO_ARENA struct arena arena = {};

	if (!type || !name)
		return;
	line_print("    ",
		   type->kind == TYPE_ARRAY
			   ? type_text(&arena, type, name)
			   : arena_printf(&arena, "%s %s", type_text(&arena, type, NULL), name));
}

static void arguments_print(const struct listed *entry)
{
	struct site *site = entry->site;
	struct variable variable = {};
	uint32_t count = 0;

	for (uint32_t i = 0; site->ops->nth_variable && site->ops->nth_variable(site, i, &variable);
	     i++, variable = (struct variable){}) {
		if (site->point.kind == POINT_ITERATOR) {
			const struct type_member *members =
				type_members(type_target(variable.type), &count);

			/* The first is the kernel's own state of the walk. */
			for (uint32_t j = 1; j < count; j++) {
				const struct type_member *member =
					members[j].name
						? &members[j]
						: type_members(members[j].type, &(uint32_t){ 0 });

				member_print(member->type, member->name);
			}
		} else if (entry->target->kind == TARGET_USDT) {
			/* A site numbers them from 1, as one-liners do. */
			char name[16];

			snprintf(name, sizeof(name), "arg%u", i);
			member_print(variable.type, name);
		} else if (variable.is_parameter || site->point.kind == POINT_TRACEPOINT) {
			member_print(variable.type, variable.name);
		}
	}
	if (is_trampoline(entry->target) && site->ops->result) {
		AUTO_ERROR struct sonde_error *is_void = site->ops->result(site, &variable);

		if (!is_void)
			member_print(variable.type, "retval");
	}
}

static int entry_compare(const void *left, const void *right)
{
	return strcmp(((const struct listed *)left)->name, ((const struct listed *)right)->name);
}

static void entries_print(struct listing *listing, bool is_verbose)
{
	vector_sort(&listing->entries, entry_compare);
	vector_for_each(entry, &listing->entries) {
		if (entry > listing->entries.items && !entry_compare(entry, entry - 1))
			continue;
		line_print("", entry->name);
		if (is_verbose)
			arguments_print(entry);
	}
}

static void entries_add(struct listing *listing, const struct target *target,
			const site_vector *sites, const char *filter)
{
	vector_for_each(site, sites) {
		const char *name = entry_name(listing->arena, target, *site);

		if ((!is_trampoline(target) || (*site)->point.btf_id || !filter) &&
		    !fnmatch(filter ?: "*", name, 0))
			vector_push(&listing->entries, (struct listed){ name, *site, target });
	}
}

static struct sonde_error *sites_list(struct listing *listing, const struct target *target,
				      const char *filter)
{
	AUTO_VECTOR site_vector sites = {};
	size_t left_out;

	TRY(finder_sites(listing->finder, target, &sites, &left_out));
	entries_add(listing, arena_copy(listing->arena, target, sizeof(*target)), &sites, filter);
	return NULL;
}

static struct sonde_error *files_list(struct listing *listing, struct target target)
{
	AUTO_VECTOR path_vector paths = {};
	AUTO_ERROR struct sonde_error *first = NULL;

	TRY(files_glob(listing->finder, listing->arena, target.library, &paths));
	vector_for_each(path, &paths) {
		target.library = *path;

		struct sonde_error *error = sites_list(listing, &target, NULL);

		if (error && error->code != ERROR_NOT_FOUND)
			return error;
		first = error_first(first, error);
	}
	return listing->entries.count ? NULL : TAKE(first);
}

/* `usdt:FILE` and `uprobe:FILE` stand for all that the file has. */
static char *pattern_complete(struct arena *arena, const char *pattern)
{
	static const char *const kinds[] = { "usdt:", "U:", "uprobe:", "u:", "uretprobe:", "ur:" };
	bool lacks_name = false;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		lacks_name |=
			starts_with(pattern, kinds[i]) && !strchr(pattern + strlen(kinds[i]), ':');
	return arena_printf(arena, "%s%s", pattern, lacks_name ? ":*" : "");
}

static struct sonde_error *target_list(struct listing *listing, const char *pattern,
				       const char *filter)
{
	struct script_probe probe = {};

	TRY(script_target_parse(listing->arena, pattern_complete(listing->arena, pattern),
				(struct span){ pattern, 0, strlen(pattern) }, &probe));
	return target_has_file_glob(&probe.target) ? files_list(listing, probe.target)
						   : sites_list(listing, &probe.target, filter);
}

/* A pattern with no kind is matched with whole names. A kind that this kernel lacks is left out. */
static struct sonde_error *kinds_list(struct listing *listing, const char *pattern)
{
	for (size_t i = 0; i < ARRAY_SIZE(listed_kinds); i++) {
		struct sonde_error *error = target_list(
			listing, arena_printf(listing->arena, "%s:*", listed_kinds[i]), pattern);

		if (error && error->code == ERROR_PERMISSION)
			return error;
		error_free(error);
	}
	return listing->entries.count
		       ? NULL
		       : error_new(ERROR_NOT_FOUND, "no probe matches '%s'", pattern);
}

/* `-lv 'struct NAME'` shows the members of a type of the kernel's. */
static struct sonde_error *record_print(struct listing *listing, enum name_space space,
					const char *pattern)
{
	const struct type *type;
	uint32_t count;

	TRY(finder_kernel_type(listing->finder, space, strchr(pattern, ' ') + 1, &type));

	const struct type_member *members = type_members(type, &count);

	printf("%s {\n", pattern);
	for (uint32_t i = 0; i < count; i++) {
		if (space == NAME_ENUM)
			printf("\t%s = %jd,\n", members[i].name, (intmax_t)members[i].value);
		else if (members[i].bit_size)
			printf("\t%s: %u;\n",
			       type_text(listing->arena, members[i].type, members[i].name),
			       members[i].bit_size);
		else
			printf("\t%s;\n",
			       type_text(listing->arena, members[i].type, members[i].name));
	}
	puts("};");
	return NULL;
}

struct sonde_error *script_list_pattern(struct invocation *invocation,
					const struct run_settings *settings, const char *pattern,
					bool is_verbose)
{
	static const char *const tags[] = {
		[NAME_STRUCT] = "struct ", [NAME_UNION] = "union ", [NAME_ENUM] = "enum "
	};
	CLEANUP(listing_free) struct listing listing = { .arena = invocation->arena };
	struct finder_options options = { .warnings = invocation->warnings };

	TRY(ids_parse(invocation->arena, "-p", settings->pids, ID_TASK, &options.processes));
	listing.finder = finder_new(&options);
	for (enum name_space space = NAME_STRUCT; space <= NAME_ENUM; space++) {
		if (!strncmp(pattern, tags[space], strlen(tags[space])))
			return record_print(&listing, space, pattern);
	}
	TRY(pattern[strcspn(pattern, ":*?")] == ':' ? target_list(&listing, pattern, "*")
						    : kinds_list(&listing, pattern));
	entries_print(&listing, is_verbose);
	return NULL;
}

void script_list_probes(const struct script *script, bool is_verbose)
{
	AUTO_ARENA struct arena arena = {};
	CLEANUP(listing_free) struct listing listing = { .arena = &arena };

	vector_for_each(probe, &script->probes)
		entries_add(&listing, &(*probe)->target, &(*probe)->sites, NULL);
	entries_print(&listing, is_verbose);
}
