/* Compiles a script: finds each probe's sites, and checks them all until the types have settled. */
#include "compiler/check/script.h"

#include "sites/file_glob.h"

#define PASSES_MAX 100

void script_free(struct script *script)
{
	if (!script)
		return;
	vector_for_each(probe, &script->probes)
		probe_free(*probe);
	vector_free(&script->probes);
	vector_free(&script->maps);
	vector_free(&script->line_starts);
	map_free(&script->inference.variables);
	map_free(&script->inference.records);
	vector_free(&script->inference.hoisted);
	error_free(script->inference.first_wait);
	arena_free(&script->arena);
	free(script);
}

static void lines_index(struct script *script)
{
	for (uint32_t i = 0; i < script->syntax.source_count; i++) {
		const struct script_file *file = &script->syntax.sources[i];

		for (const char *at = file->text; at;
		     at = strchr(at, '\n'), at = at ? at + 1 : NULL)
			vector_push(&script->line_starts,
				    (struct line_start){ i, at - file->text });
	}
}

uint32_t script_line(const struct script *script, struct span span)
{
	size_t low = 0, high = script->line_starts.count;
	uint32_t file = script->syntax.source_count - 1;

	while (file && script->syntax.sources[file].text != span.source)
		file--;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;
		struct line_start start = script->line_starts.items[middle];
		bool is_before =
			start.file == file ? start.offset <= span.start : start.file < file;

		*(is_before ? &low : &high) = middle;
	}
	return low;
}

char *script_line_name(const struct script *script, uint32_t line)
{
	uint32_t file = script->line_starts.items[line].file;
	const struct script_file *source = &script->syntax.sources[file];
	uint32_t number = line + 1 - script_line(script, (struct span){ .source = source->text });

	return file ? memory_printf("%s:%u", source->path, number)
		    : memory_printf("line %u", number);
}

static bool is_same_function(const struct site *a, const struct site *b)
{
	const struct point *first = &a->point, *second = &b->point;

	if (first->kind != second->kind || first->offset != second->offset)
		return false;
	if (first->kind == POINT_USER)
		return first->file == second->file && !strcmp(a->name, b->name);
	return first->kind == POINT_KERNEL && first->address == second->address &&
	       (first->address ||
		(first->symbol && second->symbol && !strcmp(first->symbol, second->symbol)));
}

/*
 * A list may name a function both where it once was and where it is now. The finder follows such
 * moves and renamings, so the action would run twice for each call.
 */
static bool is_listed_already(const struct script *script, const struct probe *probe)
{
	vector_for_each(each, &script->probes) {
		const struct probe *other = *each;
		bool is_same = other->syntax.statements == probe->syntax.statements &&
			       !strcmp(other->target.kind_name, probe->target.kind_name) &&
			       other->sites.count == probe->sites.count;

		for (size_t i = 0; is_same && i < probe->sites.count; i++)
			is_same = is_same_function(other->sites.items[i], probe->sites.items[i]);
		if (is_same)
			return true;
	}
	return false;
}

static struct sonde_error *probe_add(struct script *script, struct finder *finder,
				     const struct script_probe *parsed)
{
	CLEANUP(probe_free_pointer) struct probe *probe = memory_new(struct probe);

	*probe =
		(struct probe){ .text = script->text,
				.options = { .string_size = MAX(script->config.max_strlen, 2) - 1 },
				.target = parsed->target,
				.syntax = parsed->syntax,
				.script = script,
				.has_action = true };
	TRY(probe_find_sites(probe, finder));
	if (!is_listed_already(script, probe))
		vector_push(&script->probes, TAKE(probe));
	return NULL;
}

/* A wildcard in the name of a file gives a probe for each file that has the place. */
static struct sonde_error *probes_add(struct script *script, struct finder *finder,
				      const struct script_probe *parsed)
{
	const struct target *target = &parsed->target;

	if (!target_has_file_glob(target))
		return probe_add(script, finder, parsed);

	AUTO_VECTOR path_vector paths = {};
	AUTO_ERROR struct sonde_error *first = NULL;
	struct script_probe one = *parsed;
	size_t before = script->probes.count;

	TRY(error_place(files_glob(finder, &script->arena, target->library, &paths), target->span));
	vector_for_each(path, &paths) {
		one.target.library = *path;

		struct sonde_error *error = probe_add(script, finder, &one);

		if (error && error->code != ERROR_NOT_FOUND)
			return error;
		first = error_first(first, error);
	}
	return script->probes.count == before ? TAKE(first) : NULL;
}

/* Older scripts list the names that a function has had in different kernels, and expect one. */
static struct sonde_error *list_find(struct script *script, struct finder *finder,
				     const struct script_probe *list, size_t count,
				     const struct warnings *warnings)
{
	enum missing_probes policy = script->config.missing_probes;
	AUTO_ERROR struct sonde_error *first = NULL;
	AUTO_VECTOR VECTOR(const char *) notes = {};
	size_t before = script->probes.count;

	for (const struct script_probe *parsed = list; parsed < list + count; parsed++) {
		struct sonde_error *error = probes_add(script, finder, parsed);
		struct span name = parsed->target.span;

		if (!error && policy == MISSING_PROBES_FALLBACK)
			return NULL;
		if (!error)
			continue;
		if (error->code != ERROR_NOT_FOUND || policy == MISSING_PROBES_ERROR)
			return error;
		vector_push(&notes,
			    arena_printf(&script->arena, "leaving out %.*s: %s", (int)name.length,
					 name.source + name.start, error->message));
		first = error_first(first, error);
	}
	if (policy >= MISSING_PROBES_FALLBACK && script->probes.count == before)
		return TAKE(first);
	vector_for_each(note, &notes)
		warn_user(policy == MISSING_PROBES_IGNORE ? NULL : warnings, "%s", *note);
	return NULL;
}

static struct sonde_error *probes_find(struct script *script, struct finder *finder,
				       const struct script_input *input,
				       const struct warnings *warnings)
{
	const struct script_syntax *syntax = &script->syntax;

	TRY(script_parse(&script->arena, script->text, input, &script->syntax));
	script->config = syntax->config;
	lines_index(script);
	for (uint32_t first = 0, end = 0; first < syntax->probe_count; first = end) {
		while (end < syntax->probe_count && syntax->probes[end].syntax.statements ==
							    syntax->probes[first].syntax.statements)
			end++;
		TRY(list_find(script, finder, &syntax->probes[first], end - first, warnings));
	}
	return script->probes.count
		       ? NULL
		       : error_new(ERROR_PROBE, "none of the script's probes exists here");
}

/* An error may only come of a type that is not whole yet, so just those of the last pass count. */
static struct sonde_error *pass_run(struct script *script)
{
	struct sonde_error *error = NULL;

	error_free(TAKE(script->inference.first_wait));
	script->inference.has_learnt = false;
	vector_for_each(probe, &script->probes)
		error = error_first(error, probe_check(*probe));
	return error;
}

static struct sonde_error *types_settle(struct script *script)
{
	struct inference *inference = &script->inference;

	for (int pass = 0; pass < PASSES_MAX; pass++) {
		AUTO_ERROR struct sonde_error *error = pass_run(script);

		if (inference->has_learnt)
			continue;
		if (!inference->first_wait || inference->guesses)
			return TAKE(error) ?: TAKE(inference->first_wait);
		if (error)
			return TAKE(error);
		inference->guesses = true;
	}
	return error_new(
		ERROR_PROBE,
		"the types of this script's maps have not settled after %d passes; assign each map before it is read",
		PASSES_MAX);
}

static int map_compare(const void *a, const void *b)
{
	return strcmp((*(struct script_map *const *)a)->name,
		      (*(struct script_map *const *)b)->name);
}

struct sonde_error *script_compile(struct finder *finder, const char *text,
				   const struct script_input *input,
				   const struct warnings *warnings, struct script **compiled)
{
	CLEANUP(script_free_pointer) struct script *script = memory_new(struct script);

	script->text = script_text_clean(&script->arena, text);
	script->path = input->path;
	script->is_unsafe = input->is_unsafe;
	TRY(script_error_locate(&script->syntax, probes_find(script, finder, input, warnings)
							 ?: types_settle(script)));
	vector_sort(&script->maps, map_compare);
	vector_for_each(probe, &script->probes)
		probe_warn_outcome(*probe, warnings);
	*compiled = TAKE(script);
	return NULL;
}
