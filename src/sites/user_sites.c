/* Finds the places in a program or library that a target stands for, or says why there are none. */
#include <fnmatch.h>
#include <inttypes.h>

#include "sites/shared_code.h"
#include "symbols/demangle.h"

#define LIBC "libc.so.6"
#define GET_DEBUG_DATA "build it with -g, or install its debug package"

struct search {
	struct finder *finder;
	struct arena *arena;
	const struct target *target;
	struct user_file *file;
	bool is_described; /* the separate debug file was needed */
	bool knows_copies;
	bool is_split; /* the compiler moved its tail into a function of its own */
	VECTOR(const struct symbol *) matches;
	site_vector *sites;
	size_t left_out;
};

static struct user_site *site_new(struct search *search, const char *name, uint64_t address)
{
	struct user_site *site = arena_new(search->arena, struct user_site);

	*site = (struct user_site){
		.site = { .ops = &user_site_ops,
			  .finder = search->finder,
			  .name = name,
			  .point = user_file_point(search->file),
			  .is_32bit = search->file->elf->is_32bit,
			  .knows_copies = search->knows_copies },
		.file = search->file,
		.address = address,
		.is_return = search->target->kind == TARGET_RETURN,
		.is_from_glob = search->target->place == PLACE_GLOB,
		.is_described = search->is_described || search->finder->options.inlined,
	};
	return site;
}

static struct sonde_error *site_add(struct search *search, struct user_site *site)
{
	TRY(user_code_place(site));
	vector_push(search->sites, &site->site);
	return NULL;
}

static struct sonde_error *scope_add(struct search *search, struct scope *scope)
{
	struct user_site *site = site_new(search, scope_name(scope), scope->address);
	const struct symbol *symbol = NULL;

	site->scope = *scope;
	site->has_scope = site->has_sought_scope = site->is_described = true;
	site->site.is_entry = scope->is_entry && scope->function.addr == scope->frame.addr;
	if (scope->is_entry) {
		site->start = scope->address;
		symbol = elf_file_symbol_at(search->file->own ? search->file->elf
							      : search->file->elf->debug,
					    scope->address);
	}
	if (symbol) {
		site->symbol = symbol->name;
		site->traits = clone_traits(symbol->name);
	}
	return site_add(search, site);
}

static const char *source_name(struct arena *arena, const char *symbol)
{
	size_t length = clone_source_length(symbol);

	return demangle(arena, symbol[length] ? arena_strndup(arena, symbol, length) : symbol,
			false);
}

static bool is_function(const struct symbol *symbol)
{
	return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}

/* Where the convention is not known, unoptimised code shows its parameters only once stored. */
static void prologue_skip(struct search *search, struct user_site *site)
{
	bool is_plain = search->target->place == PLACE_NAME && !search->target->has_offset &&
			!site->is_return && site->site.is_entry;
	struct debug *debug = is_plain ? user_file_debug(site->file, site->is_described) : NULL;
	struct scope scope;

	if (!debug || !scope_at(debug, site->address, true, &scope) || !scope_skip_prologue(&scope))
		return;
	site->scope = scope;
	site->address = scope.address;
	site->has_scope = site->has_sought_scope = true;
	site->site.is_entry = false;
}

static struct sonde_error *function_add(struct search *search, const struct symbol *symbol,
					const char *name)
{
	const struct target *target = search->target;
	AUTO_VECTOR address_vector starts = {};
	bool is_indirect = symbol->type == STT_GNU_IFUNC;
	const struct symbol *code =
		target->has_offset ? symbol : shared_code_absorber(search->file, symbol);
	AUTO_MAP struct map seen = {};

	if (is_indirect)
		TRY(ifunc_resolve(search->file->user->libraries, search->finder->options.pid,
				  search->file->elf, symbol, &starts));
	else
		vector_push(&starts, code->address);
	if (starts.count > 1 && target->has_offset && target->number)
		return error_new(
			ERROR_PROBE,
			"%s has several implementations, and an offset fits only one; name that one",
			name);
	vector_for_each(start, &starts) {
		struct user_site *site =
			site_new(search, name, *start + (target->has_offset ? target->number : 0));

		if (map_get(&seen, *start))
			continue;
		map_put(&seen, *start, site);
		site->symbol = symbol->name;
		if (target->place == PLACE_NAME)
			site->typed_name = arena_strdup(search->arena, target->name);
		site->start = *start;
		site->resolver = is_indirect ? symbol->address : 0;
		site->end = is_indirect ? 0 : *start + code->size;
		site->traits = clone_traits(code->name);
		site->site.is_entry = site->address == *start && !(site->traits & CLONE_COLD);
		if (site->is_return && !site->site.is_entry)
			return error_new(
				ERROR_PROBE,
				"%s is jumped to, not called, so it has no return of its own",
				name);
		prologue_skip(search, site);
		TRY(user_code_check(site));
		TRY(site_add(search, site));
	}
	return NULL;
}

/*
 * Go compiles a generic function once for each shape of its types, and puts the shapes in the
 * symbol. The name without them, or with `[...]` as in Go's own tracebacks, means all.
 */
static bool go_generic_matches(const char *symbol, const char *typed)
{
	const char *open = strstr(symbol, "[go.shape.") ?: strstr(symbol, "[...]");

	if (!open || strncmp(symbol, typed, open - symbol) != 0)
		return false;
	typed += open - symbol;
	typed += strncmp(typed, "[...]", strlen("[...]")) ? 0 : strlen("[...]");
	return !strcmp(typed, (strrchr(open, ']') ?: open) + 1);
}

/* NAME@VERSION and NAME@@VERSION pick a version. */
static bool symbol_matches(struct arena *arena, const struct symbol *symbol, const char *typed)
{
	size_t length = strlen(symbol->name);

	if (symbol->version && !strncmp(typed, symbol->name, length) && typed[length] == '@')
		return !strcmp(typed + length + strspn(typed + length, "@"), symbol->version);
	if (go_generic_matches(symbol->name, typed))
		return true;
	if (demangle_matches(symbol->name, typed) && !strchr(symbol->name, '.'))
		return true;
	length = clone_source_length(symbol->name);
	return !strcmp(symbol->name, typed) ||
	       (!(clone_traits(symbol->name) & CLONE_COLD) && strchr(symbol->name, '.') &&
		demangle_matches(arena_strndup(arena, symbol->name, length), typed));
}

static void matches_find(struct search *search, struct elf_file *elf)
{
	const char *typed = search->target->name;
	AUTO_ARENA struct arena scratch = {};

	vector_for_each(symbol, &elf_file_symbols(elf)->list)
		if (is_function(symbol) &&
		    (symbol->name[0] == typed[0] || symbol_is_mangled(symbol->name)) &&
		    symbol_matches(&scratch, symbol, typed))
			vector_push(&search->matches, symbol);
}

/* What the traced program's own table says of a name: an import, a definition, or NULL. */
static const struct symbol *dynamic_symbol(struct elf_file *elf, const char *name)
{
	if (elf)
		vector_for_each(symbol, &elf_file_dynamic_symbols(elf)->list)
			if (!symbol->is_old && !strcmp(symbol->name, name))
				return symbol;
	return NULL;
}

/* The versions of a C++ function for each processor, such as f.avx2, match its name themselves. */
static bool versions_match(const struct search *search, const struct symbol *indirect)
{
	size_t length = strcspn(indirect->name, ".");

	vector_for_each(match, &search->matches) {
		const char *name = (*match)->name;

		if (!strncmp(name, indirect->name, length) && name[length] == '.' &&
		    !name[clone_source_length(name)])
			return true;
	}
	return false;
}

/* How well a match stands for the name; only the best are probed. */
static int match_rank(const struct search *search, const struct symbol *symbol, const char *version)
{
	if (version && symbol->version && !strcmp(symbol->version, version))
		return 3;
	if (symbol->type == STT_GNU_IFUNC && versions_match(search, symbol))
		return 0;
	/* A function's tail, or its wrapper for assembly, is reached through the function. */
	if (strcmp(symbol->name, search->target->name) != 0 &&
	    ((clone_traits(symbol->name) & CLONE_PART) || strstr(symbol->name, ".abi0")))
		return 0;
	return symbol->is_old ? 1 : 2;
}

static void matches_choose(struct search *search)
{
	struct elf_file *program = libraries_nth(search->file->user->libraries, 0);
	const char *version = NULL;
	AUTO_MAP struct map seen = {};
	size_t kept = 0;
	int best = 0;

	vector_for_each(match, &search->matches) {
		const struct symbol *import =
			(*match)->is_old ? dynamic_symbol(program, (*match)->name) : NULL;

		if (import && import->version && !strcmp(import->version, (*match)->version ?: ""))
			version = import->version;
	}
	vector_for_each(match, &search->matches) {
		best = MAX(best, match_rank(search, *match, version));
		search->is_split |= clone_traits((*match)->name) & CLONE_PART;
	}
	vector_for_each(match, &search->matches) {
		if (match_rank(search, *match, version) == best &&
		    !map_get(&seen, (*match)->address)) {
			map_put(&seen, (*match)->address, search);
			search->matches.items[kept++] = *match;
		}
	}
	search->matches.count = kept;
}

/* The dynamic linker gives a name to the first file that defines it. */
static void override_warn(struct search *search, const struct symbol *symbol)
{
	struct libraries *libraries = search->file->user->libraries;
	struct elf_file *other, *first = NULL;

	if (!symbol->is_global || !search->finder->options.program ||
	    !elf_file_dynamic(search->file->elf)->soname)
		return;
	for (size_t i = 0; (other = libraries_nth(libraries, i)) && other != search->file->elf;
	     i++) {
		const struct symbol *rival = first ? NULL : dynamic_symbol(other, symbol->name);

		if (rival && !rival->is_undefined)
			first = other;
	}
	if (other && first)
		finder_warn(search->finder,
			    "the program's calls of %s go to the one in %s, not to that in %s",
			    symbol->name, first->path, other->path);
}

static struct sonde_error *name_missing(struct search *search)
{
	struct elf_file *elf = search->file->elf, *tables[] = { elf, elf_file_debug(elf) };
	const char *name = search->target->name;
	const struct symbol *import = dynamic_symbol(elf, name);
	struct suggestion near = { .typed = name };
	const char *inside = NULL;

	if (import && import->is_undefined) {
		vector_for_each(needed, &elf_file_dynamic(elf)->needed) {
			const struct symbol *symbol = dynamic_symbol(
				libraries_needed(search->file->user->libraries, elf, *needed),
				name);

			if (symbol && !symbol->is_undefined)
				return error_new(ERROR_NOT_FOUND,
						 "%s takes %s from a library; probe %s:%s",
						 elf->path, name, *needed, name);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(tables) && tables[i]; i++) {
		vector_for_each(symbol, &elf_file_symbols(tables[i])->list) {
			if (!is_function(symbol) && !strcmp(symbol->name, name))
				return error_new(ERROR_NOT_FOUND,
						 "%s is a variable in %s, not a function", name,
						 elf->path);
			if (!is_function(symbol))
				continue;
			const char *other = source_name(search->arena, symbol->name);
			size_t skip = strlen(other) - strlen(name);

			suggestion_offer(&near, other);
			if (strlen(other) > strlen(name) && strchr(":.", other[skip - 1]) &&
			    !strcmp(other + skip, name))
				inside = inside ?: other;
		}
	}
	const char *hint = inside ? arena_printf(search->arena, "; did you mean '%s'?", inside)
				  : suggestion_text(&near);

	if (user_file_debug(search->file, true))
		return error_new(ERROR_NOT_FOUND,
				 "%s has no function '%s', nor an inlined copy of one%s", elf->path,
				 name, hint);
	return error_new(
		ERROR_NOT_FOUND,
		"%s has no function '%s': it may have been inlined%s, and there is no debug data to say%s",
		elf->path, name,
		elf_file_section(elf, ".symtab", NULL) ? "" : " or its symbol stripped",
		*hint ? hint : "; " GET_DEBUG_DATA);
}

/* Fills in `matches` and the inlined copies. A separate debug file is the last resort. */
static void name_find(struct search *search, scope_vector *copies)
{
	struct user_file *file = search->file;
	struct debug *debug;

	matches_find(search, file->elf);
	search->is_described |= !search->matches.count;
	if (!search->matches.count && elf_file_debug(file->elf))
		matches_find(search, elf_file_debug(file->elf));
	matches_choose(search);
	if (search->target->has_offset && search->matches.count)
		return;
	debug = user_file_debug(file, search->is_described || search->finder->options.inlined);
	search->knows_copies = debug;
	if (debug)
		debug_inlined(debug, search->target->name, copies);
	if (copies->count && search->matches.count &&
	    !match_rank(search, search->matches.items[0], NULL) &&
	    search->target->place == PLACE_NAME)
		search->matches.count = 0;
}

/* The other file that a short name may mean: glibc's stubs stand for libc, and curl for itself. */
static struct sonde_error *second_file(struct search *search, struct user_file **other)
{
	struct elf_file *program;

	*other = NULL;
	if (library_is_stub(search->file->elf))
		return user_file_find(search->finder, LIBC, other);
	program =
		strchr(search->target->library, '/')
			? NULL
			: libraries_on_path(search->file->user->libraries, search->target->library);
	return program && program != search->file->elf
		       ? user_file_find(search->finder, program->path, other)
		       : NULL;
}

static struct sonde_error *name_need(struct search *search, scope_vector *copies)
{
	struct user_file *first = search->file, *other;

	name_find(search, copies);
	if (search->matches.count || copies->count)
		return NULL;
	TRY(second_file(search, &other));
	if (!other)
		return name_missing(search);
	search->file = other;
	search->is_described = search->target->place != PLACE_NAME;
	name_find(search, copies);
	if (!search->matches.count && !copies->count) {
		if (library_is_stub(first->elf))
			return name_missing(search);
		search->file = first;
		return error_suffix(name_missing(search), "%s was searched too", other->elf->path);
	}
	if (library_is_stub(first->elf))
		finder_warn(search->finder, "%s has moved from %s into %s; probing it there",
			    search->target->name, basename(first->elf->path),
			    basename(other->elf->path));
	return NULL;
}

static struct sonde_error *name_search(struct search *search)
{
	const struct target *target = search->target;
	AUTO_VECTOR scope_vector copies = {};
	bool needs_body = target->kind == TARGET_RETURN || target->has_offset;

	TRY(name_need(search, &copies));
	if (needs_body && !search->matches.count)
		return error_new(
			ERROR_PROBE,
			"%s is inlined wherever it is called, so it has no %s; probe its entry, or one of its lines",
			target->name, target->has_offset ? "offsets" : "return");
	if (target->has_offset && target->number && search->matches.count > 1)
		return error_new(
			ERROR_PROBE,
			"%zu functions in %s are called %s, and an offset fits only one; give an address",
			search->matches.count, search->file->elf->path, target->name);
	vector_for_each(match, &search->matches) {
		const char *symbol = (*match)->name;

		TRY(function_add(search, *match,
				 strcmp(symbol, target->name) != 0 || symbol_is_mangled(symbol)
					 ? source_name(search->arena, symbol)
					 : symbol));
		override_warn(search, *match);
		if (!match_rank(search, *match, NULL) && (clone_traits(symbol) & CLONE_PART))
			finder_warn(
				search->finder,
				"the start of %s is inlined into its callers; probing the rest of it, %s, which not every call reaches",
				target->name, symbol);
	}
	if (needs_body && copies.count)
		finder_warn(search->finder,
			    "%s is also inlined in %zu place%s, where it has no return to probe",
			    target->name, copies.count, copies.count == 1 ? "" : "s");
	if (needs_body)
		return NULL;

	size_t described = copies.count;
	bool is_complete = debug_inlined_repeats(&copies);

	/* gcc marks the call of a split function's tail just as it marks a new pass. */
	if (search->is_split && copies.count > described) {
		copies.count = described;
		is_complete = false;
	}
	if (!is_complete)
		finder_warn(
			search->finder,
			"the compiler may have repeated an inlined copy of %s without marking each entry, so some calls may be missed",
			target->name);
	vector_for_each(copy, &copies)
		TRY(scope_add(search, copy));
	return NULL;
}

/* Code that has several names is probed once, under the first that is not internal. */
static void glob_match(struct search *search, struct elf_file *elf)
{
	const char *pattern = search->target->name;
	AUTO_MAP struct map places = {};

	vector_for_each(symbol, &elf_file_symbols(elf)->list) {
		if (!is_function(symbol) || symbol->is_old ||
		    (clone_traits(symbol->name) & (CLONE_COLD | CLONE_PART)) ||
		    (fnmatch(pattern, symbol->name, 0) &&
		     fnmatch(pattern, source_name(search->arena, symbol->name), 0)))
			continue;
		size_t *place = map_get(&places, symbol->address);

		if (!place) {
			map_put(&places, symbol->address,
				arena_copy(search->arena, &search->matches.count, sizeof(size_t)));
			vector_push(&search->matches, symbol);
		} else if (strspn(symbol->name, "_") <
			   strspn(search->matches.items[*place]->name, "_")) {
			search->matches.items[*place] = symbol;
		}
	}
}

static struct sonde_error *glob_search(struct search *search)
{
	AUTO_ERROR struct sonde_error *refusal = NULL;
	size_t before = search->sites->count;

	if (library_is_stub(search->file->elf))
		TRY(user_file_find(search->finder, LIBC, &search->file));
	glob_match(search, search->file->elf);
	search->is_described = !search->matches.count;
	if (!search->matches.count && elf_file_debug(search->file->elf))
		glob_match(search, elf_file_debug(search->file->elf));
	if (!search->matches.count)
		return error_new(ERROR_NOT_FOUND, "no function in %s matches '%s'",
				 search->file->elf->path, search->target->name);
	vector_for_each(match, &search->matches) {
		struct sonde_error *error =
			function_add(search, *match, source_name(search->arena, (*match)->name));

		search->left_out += !!error;
		refusal = error_first(refusal, error);
	}
	return search->sites->count == before ? TAKE(refusal) : NULL;
}

static struct sonde_error *address_search(struct search *search)
{
	uint64_t address = search->target->number;
	const struct symbol *symbol = elf_file_symbol_at(search->file->elf, address);
	struct user_site *site =
		site_new(search,
			 symbol ? source_name(search->arena, symbol->name)
				: arena_printf(search->arena, "%#" PRIx64, address),
			 address);

	if (!elf_file_is_code(search->file->elf, address))
		return error_new(ERROR_NOT_FOUND,
				 "%s has no code at %#" PRIx64
				 "; give an address as nm or objdump prints it",
				 search->file->elf->path, address);
	if (symbol && symbol->address == address)
		return function_add(search,
				    &(struct symbol){ .name = symbol->name,
						      .address = address,
						      .size = symbol->size },
				    site->site.name);
	user_code_extent(search->file, address, &site->start, &site->end);
	TRY(user_code_check(site));
	/* A function's cold part has unwind rules of its own too, but is entered with a frame. */
	site->site.is_entry = address == site->start && !user_code_is_cold(search->file, address);
	if (site->is_return && !site->site.is_entry)
		return error_new(ERROR_PROBE,
				 "a return probe takes a function's entry, and %#" PRIx64
				 " is not one",
				 address);
	return site_add(search, site);
}

static struct sonde_error *line_search(struct search *search)
{
	const struct target *target = search->target;
	const struct warnings *warnings = search->finder->options.warnings;
	AUTO_VECTOR scope_vector functions = {}, scopes = {};
	struct scope scope;

	search->is_described = true;
	if (target->place == PLACE_RELATIVE_LINE)
		TRY(name_need(search, &functions));
	struct debug *debug = user_file_debug(search->file, true);

	if (!debug)
		return error_new(ERROR_NOT_FOUND,
				 "%s has no debug data to find a line in; " GET_DEBUG_DATA,
				 search->file->elf->path);
	vector_for_each(match, &search->matches)
		if (scope_at(debug, (*match)->address, true, &scope))
			vector_push(&functions, scope);
	if (target->place == PLACE_LINE)
		TRY(debug_line(debug, target->name, target->number, warnings, &scopes));
	else
		TRY(debug_relative_line(&functions, target->number, warnings, &scopes));
	vector_for_each(each, &scopes)
		TRY(scope_add(search, each));
	return NULL;
}

static bool usdt_matches(const struct target *target, const struct usdt_note *note)
{
	return (!target->provider || !strcmp(target->provider, note->provider) ||
		!fnmatch(target->provider, note->provider, 0)) &&
	       (target->place == PLACE_GLOB ? !fnmatch(target->name, note->name, 0)
					    : !strcmp(target->name, note->name));
}

static struct sonde_error *usdt_missing(struct search *search, const usdt_vector *notes)
{
	const struct target *target = search->target;
	const char *path = search->file->elf->path;
	struct suggestion near = { .typed = target->name };

	vector_for_each(note, notes) {
		if (!strcmp(note->name, target->name))
			return error_new(ERROR_NOT_FOUND,
					 "the provider of %s in %s is '%s', not '%s'", note->name,
					 path, note->provider, target->provider);
		suggestion_offer(&near, note->name);
	}
	if (notes->count)
		return error_new(ERROR_NOT_FOUND, "%s has no USDT probe '%s'%s", path, target->name,
				 suggestion_text(&near));
	matches_find(search, search->file->elf);
	if (search->matches.count)
		return error_new(
			ERROR_NOT_FOUND,
			"%s was built without USDT probes; for the function of that name, probe %s:%s",
			path, target->library, target->name);
	return error_new(ERROR_NOT_FOUND, "%s was built without USDT probes", path);
}

static struct sonde_error *usdt_search(struct search *search)
{
	AUTO_VECTOR usdt_vector notes = {};
	size_t before = search->sites->count;
	struct user_file *other = NULL;

	usdt_notes_read(search->file->elf, &notes);
	if (!notes.count)
		TRY(second_file(search, &other));
	if (other) {
		search->file = other;
		usdt_notes_read(other->elf, &notes);
	}
	vector_for_each(note, &notes) {
		if (!usdt_matches(search->target, note))
			continue;
		struct user_site *site = site_new(search, note->name, note->address);

		site->site.category = note->provider;
		site->usdt = arena_copy(search->arena, note, sizeof(*note));
		if (note->semaphore && !elf_file_offset(search->file->elf, note->semaphore,
							&site->site.point.semaphore))
			return error_new(
				ERROR_UNSUPPORTED,
				"the semaphore of %s:%s is not in a part of %s that the kernel can set; put it in the section .probes",
				note->provider, note->name, search->file->elf->path);
		TRY(site_add(search, site));
	}
	return search->sites->count > before ? NULL : usdt_missing(search, &notes);
}

/* A probe on code that the traced process does not take from the file would stay silent. */
static struct sonde_error *sites_check_reach(struct search *search, size_t first)
{
	static const char *const causes[] = {
		[CODE_MOVED] =
			"has moved that code to anonymous memory, as programs do for huge pages, and the kernel probes only code that is mapped from its file; start the program without that",
		[CODE_HIDDEN] =
			"runs it from a lower layer of an overlay file system, where it has since been copied up, and sonde cannot find that layer; trace from the host, or restart the process",
	};
	const char *path = search->file->elf->path, *cause = NULL;
	size_t count = search->sites->count - first, unreached = 0;
	int pid = search->finder->options.pid;

	for (size_t i = first; pid && i < search->sites->count; i++) {
		enum code_state state =
			libraries_code_state(search->file->user->libraries, search->file->elf,
					     search->sites->items[i]->point.offset);

		if (state == CODE_UNSURE) {
			finder_warn(
				search->finder,
				"%s was made or copied up in an overlay file system after process %d had started; if the process loaded it earlier, its calls cannot be seen without CAP_SYS_ADMIN",
				path, pid);
			return NULL;
		}
		unreached += state != CODE_MAPPED;
		cause = cause ?: causes[state];
	}
	if (unreached && unreached == count)
		return error_new(ERROR_UNSUPPORTED, "cannot probe this in %s: process %d %s", path,
				 pid, cause);
	if (unreached)
		finder_warn(search->finder,
			    "calls at %zu of the %zu places in %s cannot be seen: process %d %s",
			    unreached, count, path, pid, cause);
	return NULL;
}

struct sonde_error *user_sites(struct finder *finder, const struct target *target,
			       site_vector *sites, size_t *left_out)
{
	static struct sonde_error *(*const searches[])(struct search *) = {
		[PLACE_NAME] = name_search,	     [PLACE_GLOB] = glob_search,
		[PLACE_ADDRESS] = address_search,    [PLACE_LINE] = line_search,
		[PLACE_RELATIVE_LINE] = line_search,
	};
	struct search search = {
		.finder = finder, .arena = &finder->arena, .target = target, .sites = sites
	};

	size_t first = sites->count;

	TRY(error_place(user_file_find(finder, target->library, &search.file),
			target->library_span));
	struct sonde_error *error =
		(target->kind == TARGET_USDT ? usdt_search : searches[target->place])(&search);

	*left_out = search.left_out;
	vector_free(&search.matches);
	TRY(error);
	shared_code_mark(search.file, sites, first);
	return sites_check_reach(&search, first);
}
