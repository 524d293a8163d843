/* Finds the other functions whose calls arrive at a site, and tells them apart where it can. */
#include "sites/shared_code.h"

#include <dwarf.h>

#include "base/buffer.h"
#include "base/text.h"
#include "event/schema.h"
#include "symbols/demangle.h"
#include "symbols/slot_uses.h"

#define THUNK_SIZE_MAX 9 /* bytes: a landing pad and a jump */

struct code_owner {
	uint64_t address;
	const struct symbol *symbol;
};

/* A function that gcc has folded into another of its unit, and that has left no symbol. */
struct absorbed {
	Dwarf_Die die;
	struct absorbed *next;
};

typedef VECTOR(const char *) name_vector;

struct shared_code {
	struct arena *arena;
	struct user_file *file;
	VECTOR(struct code_owner) owners;	   /* by address */
	VECTOR(struct code_owner) implementations; /* of all indirect functions */
	struct map defined;  /* the names of the functions that DWARF describes */
	struct map absorbed; /* a unit -> the head of its list */
	bool has_implementations;
};

static void shared_code_free(struct shared_code *shared)
{
	vector_free(&shared->owners);
	vector_free(&shared->implementations);
	map_free(&shared->defined);
	map_free(&shared->absorbed);
}

static const char *source_name(struct arena *arena, const char *symbol)
{
	return demangle(arena, arena_strndup(arena, symbol, clone_source_length(symbol)), false);
}

static void name_add(name_vector *names, const char *name)
{
	vector_for_each(known, names)
		if (!strcmp(*known, name))
			return;
	vector_push(names, name);
}

static int owner_compare(const void *left, const void *right)
{
	const struct code_owner *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address)
		       ?: (a->symbol > b->symbol) - (a->symbol < b->symbol);
}

/* Keeps only the functions that start where a site's does, so that few need sorting. */
static void owners_list(struct shared_code *shared, const site_vector *sites, size_t first)
{
	struct elf_file *elf = shared->file->elf;
	AUTO_MAP struct map starts = {};

	for (size_t i = first; i < sites->count; i++)
		map_put(&starts, container_of(sites->items[i], struct user_site, site)->start, elf);
	/* The separate debug file counts only if something else has needed it. */
	if (elf->debug && !elf_file_section(elf, ".symtab", NULL))
		elf = elf->debug;
	vector_for_each(symbol, &elf_file_symbols(elf)->list)
		if (symbol->type == STT_FUNC && !symbol->is_old &&
		    map_get(&starts, symbol->address))
			vector_push(&shared->owners,
				    (struct code_owner){ symbol->address, symbol });
	vector_sort(&shared->owners, owner_compare);
}

static int definition_add(Dwarf_Die *function, void *defined)
{
	if (dwarf_diename(function))
		map_put_string(defined, dwarf_diename(function), defined);
	return DWARF_CB_OK;
}

/* DWARF describes a folded function as it does any other, and says nothing of an alias. */
static bool name_is_defined(struct shared_code *shared, const char *name)
{
	struct debug *debug = user_file_debug(shared->file, false);

	if (debug && !shared->defined.count) {
		map_put_string(&shared->defined, "", debug);
		dwarf_index_list_units(&debug->index);
		vector_for_each(unit, &debug->index.units)
			dwarf_getfuncs(unit, definition_add, &shared->defined, 0);
	}
	return map_get_string(&shared->defined, name);
}

/* A name without what aliases usually add to it: open for __open64 and open.localalias. */
static const char *name_stem(struct arena *arena, const char *name)
{
	const char *end = strstr(name, ".localalias") ?: name + strlen(name);

	name += strspn(name, "_");
	if (end - name > 2 && starts_with(end - 2, "64"))
		end -= 2;
	return arena_strndup(arena, name, end > name ? end - name : 0);
}

bool shared_code_is_c_library(struct elf_file *elf)
{
	vector_for_each(symbol, &elf_file_dynamic_symbols(elf)->list)
		if (!symbol->is_undefined && !strcmp(symbol->name, "__libc_start_main"))
			return true;
	return false;
}

/* With no DWARF to say, two names that differ in substance may be two functions. */
static bool names_are_two_functions(struct shared_code *shared, const char *own, const char *other)
{
	struct arena *arena = shared->arena;
	const char *a = source_name(arena, own), *b = source_name(arena, other);

	if (!strcmp(a, b) || strstr(other, ".localalias"))
		return false;
	if (symbol_is_mangled(own) && symbol_is_mangled(other))
		return true;
	if (shared_code_is_c_library(shared->file->elf))
		return false;

	bool has_own = symbol_is_mangled(own) || name_is_defined(shared, a);
	bool has_other = symbol_is_mangled(other) || name_is_defined(shared, b);

	if (shared->defined.count && (has_own || has_other))
		return has_own && has_other;
	return strcmp(name_stem(arena, a), name_stem(arena, b)) != 0;
}

static void folded_names_add(struct shared_code *shared, const struct user_site *site,
			     name_vector *names)
{
	const struct code_owner *owners = shared->owners.items;
	size_t low = 0, high = shared->owners.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (owners[middle].address < site->start)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < shared->owners.count && owners[low].address == site->start; low++)
		if (strcmp(site->symbol, owners[low].symbol->name) != 0 &&
		    names_are_two_functions(shared, site->symbol, owners[low].symbol->name))
			name_add(names, source_name(shared->arena, owners[low].symbol->name));
}

static Dwarf_Off type_offset(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die type;

	if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), &type) ||
	    dwarf_peel_type(&type, &type))
		return 0;
	/* To gcc's comparison, all pointers are alike. */
	return dwarf_tag(&type) == DW_TAG_pointer_type ? 1 : dwarf_dieoffset(&type);
}

/* A hash of the types of a function's result and parameters. */
static uint64_t prototype_hash(Dwarf_Die function)
{
	Dwarf_Attribute attribute;
	Dwarf_Die child;

	dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &attribute), &function);

	uint64_t hash = type_offset(&function);

	for (int end = dwarf_child(&function, &child); !end; end = dwarf_siblingof(&child, &child))
		if (dwarf_tag(&child) == DW_TAG_formal_parameter)
			hash = hash_bytes((uint64_t[]){ hash, type_offset(&child) },
					  2 * sizeof(hash));
	return hash;
}

struct absorbed_search {
	struct arena *arena;
	struct absorbed *head;
};

static int absorbed_add(Dwarf_Die *function, void *context)
{
	static const unsigned signs_of_life[] = { DW_AT_low_pc, DW_AT_ranges, DW_AT_inline,
						  DW_AT_abstract_origin, DW_AT_artificial };
	struct absorbed_search *search = context;

	for (size_t i = 0; i < ARRAY_SIZE(signs_of_life); i++)
		if (dwarf_hasattr(function, signs_of_life[i]))
			return DWARF_CB_OK;
	if (dwarf_diename(function))
		search->head->next = arena_copy(search->arena,
						&(struct absorbed){ *function, search->head->next },
						sizeof(struct absorbed));
	return DWARF_CB_OK;
}

/*
 * gcc's -fipa-icf leaves of a static function only a description with no code, and does not say
 * which function took its calls. Any of the same unit and prototype may have.
 */
static void absorbed_names_add(struct shared_code *shared, const struct user_site *site,
			       name_vector *names)
{
	struct debug *debug = user_file_debug(shared->file, false);
	struct scope scope;

	if (!debug || !scope_at(debug, site->start, true, &scope) || !unit_is_gcc(&scope.unit))
		return;

	struct absorbed_search search = { shared->arena,
					  map_get(&shared->absorbed, (uintptr_t)scope.unit.addr) };

	if (!search.head) {
		search.head = arena_new(shared->arena, struct absorbed);
		map_put(&shared->absorbed, (uintptr_t)scope.unit.addr, search.head);
		dwarf_getfuncs(&scope.unit, absorbed_add, &search, 0);
	}
	for (struct absorbed *other = search.head->next; other; other = other->next)
		if (prototype_hash(other->die) == prototype_hash(scope.frame))
			name_add(names, die_function_name(debug, &other->die));
}

/* Most small functions end otherwise, and their bytes show that without loading a decoder. */
static bool may_end_in_jump(struct elf_file *elf, const struct symbol *symbol)
{
	AUTO_FREE uint8_t *code = code_read(elf, symbol->address, symbol->size);

	return elf->header.e_machine == EM_AARCH64 ||
	       (code && ((symbol->size >= 2 && code[symbol->size - 2] == 0xeb) ||
			 (symbol->size >= 5 && code[symbol->size - 5] == 0xe9)));
}

/* Direct calls of such a function pass its jump by, so a probe there would miss them. */
const struct symbol *shared_code_absorber(struct user_file *file, const struct symbol *symbol)
{
	AUTO_VECTOR instruction_vector code = {};
	AUTO_ARENA struct arena arena = {};
	struct absorbed_search search = { &arena, &(struct absorbed){} };
	struct scope scope;

	if (symbol->type != STT_FUNC || symbol->size > THUNK_SIZE_MAX ||
	    !may_end_in_jump(file->elf, symbol))
		return symbol;
	error_free(instructions_decode(file->elf, symbol->address, symbol->address + symbol->size,
				       &code));
	if (!code.count || vector_last(&code)->flow != FLOW_JUMP)
		return symbol;

	uint64_t target = vector_last(&code)->target;
	const struct symbol *absorber = elf_file_symbol_at(file->elf, target);
	struct debug *debug = user_file_debug(file, false);

	if (!absorber || absorber->address != target || !debug ||
	    scope_at(debug, symbol->address, true, &scope) ||
	    !scope_at(debug, target, true, &scope) || !unit_is_gcc(&scope.unit))
		return symbol;
	dwarf_getfuncs(&scope.unit, absorbed_add, &search, 0);
	for (struct absorbed *other = search.head->next; other; other = other->next)
		if (!strcmp(die_function_name(debug, &other->die),
			    source_name(&arena, symbol->name)))
			return absorber;
	return symbol;
}

static void implementations_list(struct shared_code *shared)
{
	struct user *user = shared->file->user;
	AUTO_VECTOR address_vector starts = {};

	vector_for_each(symbol, &elf_file_symbols(shared->file->elf)->list) {
		if (symbol->type != STT_GNU_IFUNC)
			continue;
		starts.count = 0;
		error_free(ifunc_resolve(user->libraries, user->finder->options.pid,
					 shared->file->elf, symbol, &starts));
		vector_for_each(start, &starts)
			vector_push(&shared->implementations,
				    (struct code_owner){ *start, symbol });
	}
	shared->has_implementations = true;
}

/* Appends every indirect function that runs the site's code, and the names of all but its own. */
static void sharers_find(struct shared_code *shared, const struct user_site *site,
			 symbol_vector *sharers, name_vector *names)
{
	AUTO_MAP struct map best = {};

	if (!shared->has_implementations)
		implementations_list(shared);
	vector_for_each(owner, &shared->implementations) {
		const struct symbol *symbol = owner->symbol,
				    *known = map_get(&best, symbol->address);

		if (owner->address != site->start)
			continue;
		vector_push(sharers, symbol);
		if (!known || strspn(symbol->name, "_") < strspn(known->name, "_"))
			map_put(&best, symbol->address, (void *)symbol);
	}
	vector_for_each(symbol, sharers)
		if ((*symbol)->address != site->resolver &&
		    map_get(&best, (*symbol)->address) == *symbol)
			name_add(names, source_name(shared->arena, (*symbol)->name));
}

/* The uses in the file itself and in all that the traced program is known to load. */
static void uses_find(struct shared_code *shared, const symbol_vector *sharers,
		      slot_use_vector *uses)
{
	struct elf_file *owner = shared->file->elf, *caller;
	AUTO_MAP struct map marks = {};
	size_t kept = 0;

	for (size_t i = 0; (caller = libraries_nth(shared->file->user->libraries, i)); i++)
		if (caller != owner)
			slot_uses_find(caller, owner, sharers, uses);
	slot_uses_find(owner, owner, sharers, uses);
	/* A mark can have one proof. The calls of a second file with that mark stay uncertain. */
	vector_for_each(use, uses) {
		if (!map_get(&marks, use->mark))
			uses->items[kept++] = *use;
		map_put(&marks, use->mark, uses);
	}
	uses->count = kept;
}

static const struct caller_filter *callers_new(struct arena *arena, const slot_use_vector *uses,
					       bool are_excluded)
{
	return arena_copy(
		arena,
		&(struct caller_filter){ vector_keep(uses, arena), uses->count, are_excluded },
		sizeof(struct caller_filter));
}

/* Leaves `site` the calls whose name is not known. Returns one for those of its own, or NULL. */
static struct site *certain_site_split(struct shared_code *shared, struct user_site *site,
				       const symbol_vector *sharers)
{
	AUTO_VECTOR slot_use_vector all = {}, own = {};

	/* Inside the function, the return address is no longer on top of the stack. */
	if (site->site.is_entry && site->probe_address == site->start)
		uses_find(shared, sharers, &all);
	vector_for_each(use, &all)
		if (use->function == site->resolver)
			vector_push(&own, *use);

	struct user_site *certain =
		own.count ? arena_copy(shared->arena, site, sizeof(*site)) : NULL;

	if (all.count)
		site->site.callers = callers_new(shared->arena, &all, true);
	if (!certain)
		return NULL;
	certain->site.callers = callers_new(shared->arena, &own, false);
	return &certain->site;
}

static const char *names_join(struct arena *arena, const name_vector *names)
{
	AUTO_BUFFER struct buffer text = {};

	vector_for_each(name, names)
		buffer_printf(&text, "%s%s", text.size ? MAY_BE_SEPARATOR : "", *name);
	return arena_strdup(arena, buffer_string(&text));
}

void shared_code_mark(struct user_file *file, site_vector *sites, size_t first)
{
	CLEANUP(shared_code_free)
	struct shared_code state = { .arena = &file->user->finder->arena, .file = file };
	struct shared_code *shared = &state;
	AUTO_VECTOR site_vector marked = {};
	AUTO_MAP struct map uncertain = {};

	owners_list(shared, sites, first);
	for (size_t i = first; i < sites->count; i++) {
		struct user_site *site = container_of(sites->items[i], struct user_site, site);
		AUTO_VECTOR symbol_vector sharers = {};
		AUTO_VECTOR name_vector names = {};
		struct site *certain = NULL;

		vector_push(&names, site->site.name);
		if (site->resolver) {
			sharers_find(shared, site, &sharers, &names);
		} else if (site->symbol && site->start && !site->site.is_go) {
			folded_names_add(shared, site, &names);
			absorbed_names_add(shared, site, &names);
		}
		if (site->resolver && names.count > 1)
			certain = certain_site_split(shared, site, &sharers);
		if (certain)
			vector_push(&marked, certain);
		if (names.count > 1)
			site->site.may_be = names_join(shared->arena, &names);
		/* A glob may match several functions of one implementation, which fires once. */
		if (!site->is_from_glob || !map_get(&uncertain, site->site.point.offset))
			vector_push(&marked, &site->site);
		map_put(&uncertain, site->site.point.offset, site);
	}
	sites->count = first;
	vector_for_each(site, &marked)
		vector_push(sites, *site);
}
