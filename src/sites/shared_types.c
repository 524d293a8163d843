/*
 * Which values have a known type in code that serves several functions.
 *
 * A linker that folds functions keeps their symbols, and their descriptions, which can be compared.
 * rustc's optimiser drops the description of a function that it merges into another, and mostly
 * the symbol too. So any optimised instance of a generic function may take the calls of others,
 * unless just one place in the program leads to it.
 */
#include "sites/shared_types.h"

#include <ctype.h>

#include "base/text.h"
#include "sites/shared_code.h"
#include "symbols/demangle.h"
#include "symbols/function_uses.h"

#define OTHER_TYPE "of an unknown type, as several functions share this code"
#define OTHER_INSTANCE "of an unknown type, as other instances may share this code"

#define TYPE_DEPTH_MAX 4
#define CALLER_DEPTH_MAX 16

/* A symbol, and the others at its address. */
struct owner {
	const struct symbol *symbol;
	struct owner *next;
};

/* What is known of one file. Each part is found when it is first needed. */
struct shared_types {
	struct map owners;    /* by address */
	struct map functions; /* their entries in DWARF, by symbol, or by name if they give none */
	struct function_uses uses;
};

void shared_types_free(struct shared_types *types)
{
	if (!types)
		return;
	map_free(&types->owners);
	map_free(&types->functions);
	function_uses_free(&types->uses);
}

static struct arena *arena_of(struct user_file *file)
{
	return &file->user->finder->arena;
}

static const struct owner *owners_at(struct user_file *file, uint64_t address)
{
	struct elf_file *elf = file->elf;

	if (file->shared_types)
		return map_get(&file->shared_types->owners, address);

	struct shared_types *types = file->shared_types =
		arena_new(arena_of(file), struct shared_types);

	types->uses.file = elf;
	if (elf->debug && !elf_file_section(elf, ".symtab", NULL))
		elf = elf->debug;
	if (shared_code_is_c_library(file->elf))
		return NULL;
	vector_for_each(symbol, &elf_file_symbols(elf)->list) {
		struct owner owner = { symbol, map_get(&types->owners, symbol->address) };

		if (symbol->type == STT_FUNC && !strstr(symbol->name, ".localalias"))
			map_put(&types->owners, symbol->address,
				arena_copy(arena_of(file), &owner, sizeof(owner)));
	}
	return map_get(&types->owners, address);
}

/* The symbol without a compiler's suffix. */
static const char *owner_name(struct user_file *file, const struct owner *owner)
{
	const char *name = owner->symbol->name;

	return arena_strndup(arena_of(file), name, clone_source_length(name));
}

static const char *die_symbol(Dwarf_Die *function)
{
	return die_string(function, DW_AT_linkage_name) ?: dwarf_diename(function) ?: "";
}

static int function_add(Dwarf_Die *function, void *context)
{
	struct user_file *file = context;
	struct map *functions = &file->shared_types->functions;
	const char *symbol = die_symbol(function);
	Dwarf_Die *known = map_get_string(functions, symbol);

	if (!known || (!dwarf_hasattr(known, DW_AT_low_pc) && !dwarf_hasattr(known, DW_AT_ranges)))
		map_put_string(functions, symbol,
			       arena_copy(arena_of(file), function, sizeof(*function)));
	return DWARF_CB_OK;
}

static Dwarf_Die *function_find(struct user_file *file, struct debug *debug, const char *symbol)
{
	if (!file->shared_types->functions.count) {
		dwarf_index_list_units(&debug->index);
		vector_for_each(unit, &debug->index.units)
			dwarf_getfuncs(unit, function_add, file, 0);
	}
	return map_get_string(&file->shared_types->functions, symbol);
}

static bool is_rust(struct scope *scope)
{
	return die_language(&scope->frame) == DW_LANG_Rust;
}

/* Whether a symbol stands for the function that has the scope's frame. */
static bool is_described(struct user_file *file, struct scope *scope, const char *symbol)
{
	const char *own = die_string(&scope->frame, DW_AT_linkage_name);
	struct arena *arena = arena_of(file);

	if (!own)
		return !strcmp(symbol, die_symbol(&scope->frame)) ||
		       demangle_matches(symbol, die_function_name(scope->debug, &scope->frame));
	/* A constructor of C++ has several symbols. Those of Rust may differ only in a hash. */
	return !strcmp(own, symbol) || (!is_rust(scope) && !strcmp(demangle(arena, own, true),
								   demangle(arena, symbol, true)));
}

/* Whether the user has asked for the calls of this function, of those that share the code. */
static bool is_asked_for(struct user_site *site, struct scope *scope, const char *symbol)
{
	return !site->typed_name || scope->function.addr != scope->frame.addr ||
	       demangle_matches(symbol, site->typed_name);
}

void shared_types_choose(struct user_site *site, struct scope *scope)
{
	struct user_file *file = site->file;
	const struct owner *owners = scope->is_entry ? owners_at(file, scope->address) : NULL;
	Dwarf_Die *chosen = NULL;
	uint64_t entry;

	if (!owners || !owners->next || scope->function.addr != scope->frame.addr)
		return;
	for (const struct owner *owner = owners; owner; owner = owner->next) {
		const char *symbol = owner_name(file, owner);

		if (!is_asked_for(site, scope, symbol))
			continue;
		if (is_described(file, scope, symbol))
			return;

		Dwarf_Die *function = function_find(file, scope->debug, symbol);

		if (function && die_entry(function, &entry) && entry == scope->address)
			chosen = function;
	}
	if (chosen && dwarf_diecu(chosen, &scope->unit, NULL, NULL))
		scope->function = scope->frame = *chosen;
}

/* Whether values of the two print alike. */
static bool types_agree(const struct type *a, const struct type *b, int depth)
{
	uint32_t a_count, b_count;

	a = type_strip(a);
	b = type_strip(b);
	if (a == b)
		return true;
	if (a->kind != b->kind || type_size(a) != type_size(b) || a->is_signed != b->is_signed ||
	    a->is_char != b->is_char)
		return false;
	if (a->kind == TYPE_POINTER || a->kind == TYPE_ARRAY)
		return depth < TYPE_DEPTH_MAX &&
		       types_agree(type_target(a), type_target(b), depth + 1);
	if (a->kind != TYPE_STRUCT && a->kind != TYPE_UNION && a->kind != TYPE_ENUM)
		return true;
	if (strcmp(a->name ?: "", b->name ?: "") != 0)
		return false;

	const struct type_member *a_members = type_members(a, &a_count);
	const struct type_member *b_members = type_members(b, &b_count);

	for (uint32_t i = 0; i < MIN(a_count, b_count); i++)
		if (strcmp(a_members[i].name ?: "", b_members[i].name ?: "") != 0 ||
		    a_members[i].bit_offset != b_members[i].bit_offset)
			return false;
	return a_count == b_count;
}

/* Counts the variables of that name anywhere inside `parent`, and those of them that agree. */
static void namesakes_count(struct debug *debug, Dwarf_Die *parent, const struct variable *variable,
			    int depth, size_t counts[2])
{
	die_for_each_child(die, parent) {
		int tag = dwarf_tag(die);

		if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
		    !strcmp(dwarf_diename(die) ?: "", variable->name ?: ""))
			counts[types_agree(dwarf_types_of(&debug->types, die), variable->type,
					   0)]++;
		else if (depth < DIE_DEPTH_MAX)
			namesakes_count(debug, die, variable, depth + 1, counts);
	}
}

/* Whether another function of the same code has this variable too. */
static bool function_agrees(struct scope *scope, Dwarf_Die *function, int position,
			    const struct variable *variable)
{
	struct scope other = *scope;
	size_t counts[2] = {};
	uint32_t count = 0;

	if (position == SHARED_LOCAL || scope->function.addr != scope->frame.addr) {
		namesakes_count(scope->debug, function, variable, 0, counts);
		return counts[true] && !counts[false];
	}
	other.function = other.frame = *function;

	const struct type *prototype = scope_prototype(&other);
	const struct type_member *parameters = prototype ? type_members(prototype, &count) : NULL;

	if (position == SHARED_RESULT)
		return prototype && types_agree(type_target(prototype), variable->type, 0);
	return (uint32_t)position < count &&
	       types_agree(parameters[position].type, variable->type, 0) &&
	       !strcmp(parameters[position].name ?: "", variable->name ?: "");
}

static bool is_word_char(char letter)
{
	return isalnum((uint8_t)letter) || letter == '_' || letter == '#';
}

/* The next name of a type in `text`, without its path; or NULL. */
static const char *word_next(const char *text, size_t *length)
{
	static const char *const fillers[] = { "struct", "enum",   "union", "const",
					       "mut",	 "Global", "dyn",   "fn" };

	for (; *text; text += *length ?: 1) {
		*length = 0;
		while (is_word_char(text[*length]))
			++*length;

		bool is_name = *length && !isdigit((uint8_t)*text) && text[*length] != ':';

		for (size_t i = 0; i < ARRAY_SIZE(fillers); i++)
			is_name &= strlen(fillers[i]) != *length || !starts_with(text, fillers[i]);
		if (is_name)
			return text;
	}
	return NULL;
}

static bool texts_share_word(const char *a, const char *b)
{
	size_t a_length, b_length;

	for (; (a = word_next(a, &a_length)); a += a_length)
		for (const char *at = b; (at = word_next(at, &b_length)); at += b_length)
			if (a_length == b_length && !memcmp(a, at, a_length))
				return true;
	return false;
}

/* Rust spells out a type's arguments in its name. An array has none. */
static const char *type_spelling(const struct type *type)
{
	for (int i = 0; i < DIE_DEPTH_MAX && !type->name && type_target(type); i++)
		type = type_target(type);
	return type->name ?: "";
}

/*
 * Whether the type may be another in another instance of the function; with NULL, whether there can
 * be other instances. DWARF has only what the types came to, so any name that is also in one of the
 * function's type arguments counts. That takes in an iterator's items, and the like.
 */
static bool is_generic(struct debug *debug, Dwarf_Die *function, const struct type *type)
{
	Dwarf_Die origin = die_origin(function), declaration = origin;
	Dwarf_Die *holders[] = { &origin, &declaration };

	die_follow(&origin, DW_AT_specification, &declaration);
	for (size_t i = 0; i < ARRAY_SIZE(holders); i++)
		die_for_each_child(die, holders[i])
			if (dwarf_tag(die) == DW_TAG_template_type_parameter &&
			    (!type ||
			     texts_share_word(type_spelling(dwarf_types_of(&debug->types, die)),
					      type_spelling(type))))
				return true;
	return false;
}

/* The compiler gives no column to an instruction that it has made of several. */
static bool has_one_source(struct scope *scope)
{
	Dwarf_Line *line = dwarf_getsrc_die(&scope->unit, scope->address);
	int column = 0;

	return line && !dwarf_linecol(line, &column) && column;
}

/* Whether rustc may have merged other instances into the function with the scope's frame. */
static bool may_hide_instances(struct user_file *file, struct scope scope)
{
	uint64_t start;

	if (!is_rust(&scope) || !is_generic(scope.debug, &scope.frame, NULL) ||
	    !scope_is_optimised(&scope))
		return false;
	for (int depth = 0; depth < CALLER_DEPTH_MAX && die_entry(&scope.frame, &start); depth++) {
		const struct owner *owners = owners_at(file, start);
		uint64_t use = function_sole_use(&file->shared_types->uses, start);

		if ((depth && owners && owners->next) || !use ||
		    !scope_at(scope.debug, use, true, &scope) || !has_one_source(&scope))
			return true;
		if (!is_generic(scope.debug, &scope.frame, NULL))
			return false;
	}
	return true;
}

/* A name without the type arguments that Rust's v0 symbols have. */
static const char *generic_name(struct arena *arena, const char *symbol)
{
	const char *name = demangle(arena, symbol, false);
	char *plain = arena_strdup(arena, name), *end = plain;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		bool opens =
			*at == '<' && at > name && (depth || is_word_char(at[-1]) || at[-1] == ':');

		depth += opens;
		if (!depth)
			*end++ = *at;
		depth -= depth && *at == '>' && at[-1] != '-';
	}
	*end = '\0';
	return plain;
}

static bool is_instance(struct user_file *file, struct scope *scope, const char *symbol)
{
	return is_rust(scope) && !strcmp(generic_name(arena_of(file), symbol),
					 generic_name(arena_of(file), die_symbol(&scope->frame)));
}

/* Returns why the variable's type is not known, or NULL. */
static const char *doubt_find(struct user_site *site, struct scope *scope, int position,
			      const struct variable *variable, uint64_t start)
{
	struct user_file *file = site->file;
	const struct owner *owners = owners_at(file, start);
	bool is_chosen = false;

	for (const struct owner *owner = owners; owner; owner = owner->next) {
		const char *symbol = owner_name(file, owner);

		if (is_described(file, scope, symbol))
			is_chosen |= site->typed_name &&
				     (!strcmp(site->typed_name, symbol) ||
				      !strcmp(site->typed_name, owner->symbol->name));
		if (!owners->next || is_described(file, scope, symbol) ||
		    !is_asked_for(site, scope, symbol))
			continue;

		Dwarf_Die *function = function_find(file, scope->debug, symbol);

		/* A name of C that DWARF does not know is an alias. */
		if (function ? !function_agrees(scope, function, position, variable)
		    : is_instance(file, scope, symbol)
			    ? is_generic(scope->debug, &scope->function, variable->type)
			    : symbol_is_mangled(symbol))
			return OTHER_TYPE;
	}
	if (is_chosen || !is_rust(scope) ||
	    !is_generic(scope->debug, &scope->function, variable->type))
		return NULL;
	return may_hide_instances(file, *scope) ? OTHER_INSTANCE : NULL;
}

void shared_types_check(struct user_site *site, int position, struct variable *found)
{
	struct scope *scope = &site->scope;
	uint64_t start;

	if (found->missing || !found->type || !type_size(found->type) || site->site.is_go ||
	    !die_entry(&scope->frame, &start))
		return;

	const char *doubt = doubt_find(site, scope, position, found, start);

	if (!doubt)
		return;
	variable_lose(found, doubt);
	if (!site->is_from_glob && site->site.is_entry)
		finder_warn(
			site->site.finder,
			"the code of %s may take the calls of functions with other types, so not all its values are shown; to read every call with its types, probe its symbol, %s",
			dwarf_diename(&scope->frame) ?: site->site.name, die_symbol(&scope->frame));
}
