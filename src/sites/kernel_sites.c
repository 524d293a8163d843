/* Finds the kernel functions that a target stands for, or says why there are none. */
#include <errno.h>
#include <fnmatch.h>

#include "arch/arch.h"
#include "base/file.h"
#include "base/text.h"
#include "linux/kernel_fs.h"
#include "sites/kernel.h"

#define BLACKLIST_LIMIT ((size_t)16 << 20)

struct search {
	struct kernel *kernel;
	struct arena *arena;
	const struct kallsyms *kallsyms;
	const struct target *target;
	uint64_t init_start, init_end; /* the code that was freed after boot */
	VECTOR(struct kernel_match) matches;
	size_t left_out;
	bool knows_copies;
};

/* Padding before functions, generated code and local labels have text symbols too. */
static bool is_function(const struct kernel_symbol *symbol)
{
	return symbol->is_text && !starts_with(symbol->name, "__pfx_") &&
	       !starts_with(symbol->name, "__cfi_") && !strchr("$.", symbol->name[0]) &&
	       !(symbol->module &&
		 (!strcmp(symbol->module, "bpf") || starts_with(symbol->module, "__builtin__")));
}

static bool was_freed(const struct search *search, const struct kernel_symbol *symbol)
{
	return symbol->address >= search->init_start && symbol->address < search->init_end;
}

static void match_add(struct search *search, const struct kernel_symbol *symbol, const char *name)
{
	vector_push(&search->matches, (struct kernel_match){ .symbol = symbol, .name = name });
}

/*
 * A function's calls may be shared out between itself and its clones. Its `.part` is reached
 * through those as well, so that stands for it only where nothing else is left.
 */
static bool name_match(struct search *search, const char *name)
{
	AUTO_VECTOR VECTOR(const struct kernel_symbol *) parts = {};
	size_t length = strlen(name);

	vector_for_each(symbol, &search->kallsyms->symbols) {
		if (symbol->name[0] != name[0] || strncmp(symbol->name, name, length) != 0 ||
		    (symbol->name[length] && symbol->name[length] != '.') || !is_function(symbol) ||
		    !target_admits_module(search->target, symbol->module))
			continue;

		unsigned traits = clone_traits(symbol->name + length);

		if (!(traits & (CLONE_PART | CLONE_COLD)))
			match_add(search, symbol, name);
		else if (!(traits & CLONE_COLD))
			vector_push(&parts, symbol);
	}

	const struct kernel_symbol *part = parts.count ? parts.items[0] : NULL;

	if (!search->matches.count && part) {
		vector_for_each(each, &parts)
			match_add(search, *each, name);
		finder_warn(
			search->kernel->finder,
			"the start of %s is inlined into its callers; probing the rest of it, %s, "
			"which not every call reaches",
			name, part->name);
	} else if (part) {
		finder_warn(search->kernel->finder,
			    "some callers may have the start of %s inlined and go straight to %s; "
			    "probe that too to see their calls",
			    name, part->name);
	}
	return search->matches.count;
}

/* Finds what took the place of a function that is gone, or with `bypassed` of one that is not. */
static const char *successor_match(struct search *search, const char *name, bool bypassed)
{
	const struct renamed_function *row = NULL;
	const char *successor;

	while ((row = linux_function_rename(name, row))) {
		if (row->is_bypassed != bypassed || !name_match(search, row->successor))
			continue;
		vector_for_each(match, &search->matches)
			match->renamed = row;
		return row->successor;
	}
	if (bypassed)
		return NULL;
	if (starts_with(name, "sys_") || starts_with(name, "SyS_"))
		successor = arena_printf(search->arena, "%s%s", arch.syscall_prefix,
					 name + strlen("sys_"));
	else /* Allocation profiling turned the allocators into macros. */
		successor = arena_printf(search->arena, "%s_noprof", name);
	return name_match(search, successor) ? successor : NULL;
}

static struct sonde_error *name_missing(struct search *search, const char *name)
{
	const char *tracepoint = arena_printf(search->arena, "__traceiter_%s",
					      name + (starts_with(name, "trace_") ? 6 : 0));
	bool is_call = starts_with(name, "sys_") || starts_with(name, "SyS_");
	struct suggestion near = { .typed = is_call ? arena_printf(search->arena, "%s%s",
								   arch.syscall_prefix, name + 4)
						    : name };
	const struct kernel_symbol *other = kallsyms_find(search->kallsyms, name);

	if (search->target->module)
		return error_new(ERROR_NOT_FOUND, "%s is not loaded, or has no function '%s'",
				 search->target->module, name);
	if (other)
		return error_new(ERROR_NOT_FOUND, "%s is %s, not a kernel function", name,
				 other->is_text ? "generated code" : "a variable");
	if (kallsyms_find(search->kallsyms, tracepoint)) {
		tracepoint += strlen("__traceiter_");
		return error_new(ERROR_NOT_FOUND,
				 "%s is a tracepoint, not a kernel function; probe 't:*:%s'",
				 tracepoint, tracepoint);
	}
	const char *home = user_function_home(search->kernel->finder, name);

	if (home)
		return error_new(
			ERROR_NOT_FOUND,
			"the kernel has no function '%s'; for the one in user space, write %s%s:%s",
			name, search->target->kind == TARGET_RETURN ? "r:" : "", home, name);
	if (strstr(name, "::"))
		return error_new(ERROR_NOT_FOUND,
				 "the kernel has no function '%s'; a library and its function have "
				 "one colon between them, as in c:malloc",
				 name);
	vector_for_each(symbol, &search->kallsyms->symbols) {
		char source_name[SUGGEST_NAME_MAX] = "";

		if (!is_function(symbol))
			continue;
		memcpy(source_name, symbol->name,
		       MIN(strcspn(symbol->name, "."), sizeof(source_name) - 1));
		suggestion_offer(&near, source_name);
	}
	/* Kernel names are so many that a real one often lies near another. */
	return error_new(
		ERROR_NOT_FOUND,
		"the kernel has no function '%s'%s%s inlined, a macro, or in a module that is not loaded",
		name, suggestion_text(&near), near.best[0] ? " If not, it may be" : ": it may be");
}

static struct sonde_error *offset_apply(struct search *search, uint64_t offset)
{
	const struct kernel_symbol *symbol = search->matches.items[0].symbol;

	if (!offset)
		return NULL;
	if (search->matches.count > 1)
		return error_new(
			ERROR_PROBE,
			"%zu kernel functions are called %s, and an offset fits only one; give an "
			"address from /proc/kallsyms",
			search->matches.count, search->matches.items[0].name);

	uint64_t size = kallsyms_size(search->kallsyms, symbol);

	if (size && offset >= size)
		return error_new(ERROR_PROBE, "%s is only %#llx bytes long", symbol->name,
				 (unsigned long long)size);
	search->matches.items[0].offset = offset;
	return NULL;
}

static void scopes_match(struct search *search, scope_vector *scopes)
{
	struct kernel_match match;

	vector_for_each(scope, scopes)
		if (kernel_scope_match(search->kernel, scope, &match) &&
		    !was_freed(search, match.symbol))
			vector_push(&search->matches, match);
}

/* Reading all of the kernel's DWARF takes seconds, so the user must ask for it. */
static struct sonde_error *copies_find(struct search *search, scope_vector *copies)
{
	const struct finder_options *options = &search->kernel->finder->options;

	if (!options->inlined && !options->vmlinux)
		return NULL;
	struct sonde_error *error = kernel_debug_load(search->kernel);

	search->knows_copies = !error && options->inlined && search->target->kind == TARGET_ENTRY &&
			       !search->target->has_offset;
	if (search->knows_copies)
		debug_inlined(search->kernel->debug, search->target->name, copies);
	return error;
}

static struct sonde_error *line_search(struct search *search)
{
	const struct target *target = search->target;
	const struct warnings *warnings = search->kernel->finder->options.warnings;
	AUTO_VECTOR scope_vector functions = {}, scopes = {};
	struct scope scope;

	if (target->place == PLACE_LINE) {
		TRY(kernel_line(search->kernel, target->name, target->number, &scopes));
	} else {
		bool has_symbol = name_match(search, target->name);

		vector_for_each(match, &search->matches) {
			const char *module = match->symbol->module;

			if (!module)
				TRY(kernel_debug_load(search->kernel));
			else if (!kernel_module_debug(search->kernel, module))
				return error_new(
					ERROR_NOT_FOUND,
					"%s is in the module %s, whose debug data was not found; install the kernel's debug package, or run sonde in the folder that has %s.ko",
					target->name, module, module);
			if (kernel_scope_at(search->kernel, match->symbol, 0, &scope))
				vector_push(&functions, scope);
		}
		if (!has_symbol || search->kernel->finder->options.inlined) {
			TRY(kernel_debug_load(search->kernel));
			debug_inlined(search->kernel->debug, target->name, &functions);
		}
		if (!has_symbol && !functions.count)
			return name_missing(search, target->name);
		TRY(debug_relative_line(&functions, target->number, warnings, &scopes));
	}
	search->matches.count = 0;
	scopes_match(search, &scopes);
	if (!search->matches.count)
		return error_new(ERROR_PROBE,
				 "that line runs only while the kernel boots, and was then freed");
	return NULL;
}

static struct sonde_error *name_search(struct search *search)
{
	const char *name = search->target->name;
	const char *successor = successor_match(search, name, true);
	uint64_t offset = search->target->has_offset ? search->target->number : 0;
	const char *change = successor ? "is inlined into its callers" : "has another name";
	AUTO_VECTOR scope_vector copies = {};
	size_t kept = 0;

	TRY(copies_find(search, &copies));
	if (!successor && !name_match(search, name) && !copies.count &&
	    !(successor = successor_match(search, name, false)))
		return name_missing(search, name);
	if (successor && offset)
		return error_new(ERROR_NOT_FOUND,
				 "%s %s in this kernel, and an offset into it means nothing in its "
				 "successor, %s",
				 name, change, successor);
	if (successor)
		finder_warn(search->kernel->finder, "%s %s in this kernel; using %s", name, change,
			    successor);

	vector_for_each(match, &search->matches)
		if (!was_freed(search, match->symbol))
			search->matches.items[kept++] = *match;
	search->matches.count = kept;
	if (!successor)
		scopes_match(search, &copies);
	if (!search->matches.count)
		return error_new(ERROR_PROBE,
				 "%s runs only while the kernel boots, and was then freed", name);
	return offset_apply(search, offset);
}

static struct sonde_error *address_search(struct search *search)
{
	unsigned long long address = search->target->number;
	const struct kernel_symbol *symbol = kallsyms_at(search->kallsyms, address);

	if (!search->kallsyms->has_addresses)
		return error_new(
			ERROR_PERMISSION,
			"the kernel hides its addresses; run as root or with CAP_SYSLOG, and the sysctl "
			"kernel.kptr_restrict below 2");
	if (!symbol || !is_function(symbol) || was_freed(search, symbol))
		return error_new(ERROR_NOT_FOUND, "no kernel function lies at %#llx", address);
	if (search->target->kind == TARGET_RETURN && address != symbol->address)
		return error_new(ERROR_PROBE,
				 "a return probe takes a function's entry, and %#llx is %s+%#llx",
				 address, symbol->name, address - symbol->address);
	match_add(search, symbol, symbol->name);
	search->matches.items[0].offset = address - symbol->address;
	return NULL;
}

/* What ftrace cannot hook is left out: the kernel refuses kprobes there too. */
static struct sonde_error *glob_search(struct search *search)
{
	const char *pattern = search->target->name;
	size_t literal = strcspn(pattern, "*?[\\");
	uint64_t last_address = 0;

	vector_for_each(symbol, &search->kallsyms->symbols) {
		if (strncmp(symbol->name, pattern, literal) != 0 || !is_function(symbol) ||
		    clone_traits(symbol->name) & CLONE_COLD || fnmatch(pattern, symbol->name, 0) ||
		    !target_admits_module(search->target, symbol->module))
			continue;

		/* ftrace lists code that has several names under its first. */
		const struct kernel_symbol *first = kallsyms_at(search->kallsyms, symbol->address);
		enum traceability traceability = kernel_can_trace(search->kernel, first ?: symbol);

		if (traceability == TRACEABLE_NO || was_freed(search, symbol)) {
			search->left_out++;
		} else if (!symbol->address || symbol->address != last_address) {
			match_add(search, symbol, symbol->name);
			vector_last(&search->matches)->is_traceable = traceability == TRACEABLE_YES;
			vector_last(&search->matches)->is_from_glob = true;
			last_address = symbol->address;
		}
	}
	if (search->matches.count)
		return NULL;
	if (search->left_out)
		return error_new(
			ERROR_NOT_FOUND,
			"the kernel lets none of the %zu functions that match '%s' be probed",
			search->left_out, pattern);
	return error_new(ERROR_NOT_FOUND, "no kernel function matches '%s'", pattern);
}

static bool module_same(const struct kernel_symbol *a, const struct kernel_symbol *b)
{
	return !strcmp(a->module ?: "", b->module ?: "");
}

/* A name finds a symbol of any kind, so a variable is a namesake too. */
static void namesakes_mark(struct search *search)
{
	typedef VECTOR(const struct kernel_symbol *) symbol_vector;
	symbol_vector *groups = arena_array(search->arena, symbol_vector, search->matches.count);
	AUTO_MAP struct map by_name = {};
	bool initials[256] = {};

	for (size_t i = 0; i < search->matches.count; i++) {
		const char *name = search->matches.items[i].symbol->name;

		map_put_string(&by_name, name, &groups[i]);
		initials[(uint8_t)name[0]] = true;
	}
	vector_for_each(symbol, &search->kallsyms->symbols) {
		symbol_vector *group = initials[(uint8_t)symbol->name[0]]
					       ? map_get_string(&by_name, symbol->name)
					       : NULL;

		if (group)
			vector_push(group, symbol);
	}
	vector_for_each(match, &search->matches) {
		symbol_vector *group = map_get_string(&by_name, match->symbol->name);

		match->has_namesake = group->count > 1;
		vector_for_each(other, group)
			match->has_namesake_nearby |= *other != match->symbol &&
						      (*other)->is_text &&
						      module_same(*other, match->symbol);
	}
	for (size_t i = 0; i < search->matches.count; i++)
		vector_free(&groups[i]);
}

static void sites_make(struct search *search, site_vector *sites)
{
	namesakes_mark(search);
	vector_for_each(match, &search->matches) {
		match->knows_copies =
			search->knows_copies && !match->symbol->module && !match->renamed;
		vector_push(sites, kernel_function_site(search->kernel, match));
		(*vector_last(sites))->module = match->symbol->module;
	}
}

void kernel_symbol_sites(struct kernel *kernel, const struct kernel_symbol *const *symbols,
			 size_t count, site_vector *sites)
{
	struct search search = { kernel, &kernel->finder->arena, .kallsyms = &kernel->kallsyms };

	for (size_t i = 0; i < count; i++) {
		match_add(&search, symbols[i], symbols[i]->name);
		vector_last(&search.matches)->is_traceable = true;
		vector_last(&search.matches)->is_from_glob = true;
	}
	sites_make(&search, sites);
	vector_free(&search.matches);
}

static struct sonde_error *search_run(struct search *search, site_vector *sites)
{
	const struct kernel_symbol *start = kallsyms_find(search->kallsyms, "_sinittext");
	const struct kernel_symbol *end = kallsyms_find(search->kallsyms, "_einittext");

	if (start && end) {
		search->init_start = start->address;
		search->init_end = end->address;
	}
	if (search->target->place == PLACE_NAME)
		TRY(name_search(search));
	else if (search->target->place == PLACE_GLOB)
		TRY(glob_search(search));
	else if (search->target->place == PLACE_ADDRESS)
		TRY(address_search(search));
	else
		TRY(line_search(search));
	sites_make(search, sites);
	return NULL;
}

struct sonde_error *kernel_sites(struct finder *finder, const struct target *target,
				 site_vector *sites, size_t *left_out)
{
	struct search search = { .kernel = finder_kernel(finder),
				 .arena = &finder->arena,
				 .target = target };

	TRY(kernel_symbols(search.kernel, &search.kallsyms));

	struct sonde_error *error = search_run(&search, sites);

	*left_out = search.left_out;
	vector_free(&search.matches);
	return error;
}

static struct sonde_error *blacklist_read(struct buffer *text)
{
	AUTO_CLOSE int root = -1;

	TRY(debugfs_root_open(&root));
	return file_read(root, "kprobes/blacklist", BLACKLIST_LIMIT, text);
}

/* Each line starts with a range of addresses: "0xSTART-0xEND". */
static bool is_blacklisted(uint64_t address)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO_ERROR struct sonde_error *unknown = blacklist_read(&text);
	char *rest = buffer_string(&text);

	for (char *line, *dash; (line = strsep(&rest, "\n")) && *line;)
		if (address >= strtoull(line, &dash, 16) && *dash == '-' &&
		    address < strtoull(dash + 1, NULL, 16))
			return true;
	return false;
}

struct sonde_error *kernel_site_explain(const struct site *site, struct sonde_error *refusal)
{
	struct kernel *kernel = finder_kernel(site->finder);
	const struct kernel_symbol *symbol = kallsyms_at(&kernel->kallsyms, site->point.address);
	const char *reason = NULL;

	if (refusal && site->point.kind == POINT_KERNEL && !site->point.symbol &&
	    !site->point.address) {
		error_free(refusal);
		return error_new(
			ERROR_PERMISSION,
			"several kernel symbols are called %s, and the kernel hides the addresses "
			"that tell them apart; set the sysctl kernel.kptr_restrict below 2",
			site->name);
	}
	if (!refusal || site->point.kind != POINT_KERNEL || !symbol)
		return refusal;
	if (refusal->number == EINVAL && is_blacklisted(site->point.address))
		reason =
			"it is on the kernel's kprobe blacklist, as code that probes themselves rely on";
	else if (refusal->number == EINVAL && kernel_can_trace(kernel, symbol) == TRACEABLE_NO)
		reason = "it was built as notrace; probe a function that calls it";
	/* ftrace's list has names only, so it may speak of another function of this name. */
	else if (refusal->number == EINVAL && !site->point.symbol && !site->point.offset)
		reason = "this one of the functions of that name was built as notrace";
	if (!reason)
		return refusal;
	error_free(refusal);
	return error_new(ERROR_UNSUPPORTED, "%s%s%#.0llx exists, but cannot be probed: %s",
			 symbol->name, site->point.offset ? "+" : "",
			 (unsigned long long)site->point.offset, reason);
}
