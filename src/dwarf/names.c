/* The locals, globals, types and enumerators that are visible in a scope. */
#include "dwarf/scope.h"

#include "linux/constants.h"

static struct arena *arena_of(struct scope *scope)
{
	return &scope->debug->index.arena;
}

static void block_locals_add(Dwarf_Die *block, die_vector *locals)
{
	Dwarf_Die origin = die_origin(block);
	Dwarf_Die *sources[] = { block, origin.addr == block->addr ? NULL : &origin };

	/* A copy leaves its static variables, and those that it lost, with its origin. */
	for (size_t i = 0; i < ARRAY_SIZE(sources) && sources[i]; i++) {
		die_for_each_child(die, sources[i]) {
			const char *name = dwarf_diename(die);
			bool is_new = name && !dwarf_hasattr(die, DW_AT_declaration) &&
				      (dwarf_tag(die) == DW_TAG_variable ||
				       die_flag(die, DW_AT_variable_parameter));

			vector_for_each(local, locals)
				is_new = is_new && strcmp(dwarf_diename(local), name) != 0;
			if (is_new)
				vector_push(locals, *die);
		}
	}
}

/* The function's blocks around the address, outermost first. */
static void blocks_list(struct scope *scope, die_vector *blocks)
{
	vector_push(blocks, scope->function);
	dies_around(&scope->function, scope->address, blocks);
	for (size_t i = 1; i < blocks->count; i++)
		if (dwarf_tag(&blocks->items[i]) == DW_TAG_inlined_subroutine)
			blocks->count = i;
}

/* Innermost first, without those that others hide. */
static void locals_list(struct scope *scope, die_vector *locals)
{
	AUTO_VECTOR die_vector blocks = {};

	blocks_list(scope, &blocks);
	while (blocks.count)
		block_locals_add(&blocks.items[--blocks.count], locals);
}

bool scope_nth_variable(struct scope *scope, uint32_t index, struct variable *found)
{
	AUTO_VECTOR die_vector parameters = {}, locals = {};

	scope_parameters(scope, &parameters);
	if (index < parameters.count) {
		AUTO_ERROR struct sonde_error *error = scope_argument(scope, index, found);

		return !error;
	}
	locals_list(scope, &locals);
	if (index - parameters.count >= locals.count)
		return false;
	scope_variable_read(scope, &locals.items[index - parameters.count], found);
	return true;
}

static Dwarf_Die *die_named(const die_vector *dies, const char *name, struct suggestion *near)
{
	vector_for_each(die, dies) {
		const char *candidate = dwarf_diename(die);

		if (candidate && !strcmp(candidate, name))
			return die;
		if (candidate && near)
			suggestion_offer(near, candidate);
	}
	return NULL;
}

bool scope_variable(struct scope *scope, const char *name, struct variable *found,
		    struct suggestion *near)
{
	AUTO_VECTOR die_vector parameters = {}, locals = {};

	locals_list(scope, &locals);
	scope_parameters(scope, &parameters);
	Dwarf_Die *local = die_named(&locals, name, near),
		  *parameter = die_named(&parameters, name, near);

	if (parameter && (!local || scope->is_entry || scope->is_inlined_entry))
		return scope_nth_variable(scope, parameter - parameters.items, found);
	if (local)
		scope_variable_read(scope, local, found);
	return local;
}

/* The index has bare names. `a::b` keeps those of `b` whose full names end that way. */
static struct dwarf_entry *qualified_find(struct scope *scope, Dwarf_Die *unit,
					  enum entry_kind kind, const char *name)
{
	struct dwarf_entry *kept = NULL, *entry = dwarf_index_find(&scope->debug->index, unit, kind,
								   strrchr(name, ':') + 1, NULL);

	for (; entry; entry = entry->next) {
		const char *full = die_function_name(scope->debug, &entry->die);

		if (kind == ENTRY_ENUMERATOR)
			full = arena_printf(arena_of(scope), "%s::%s",
					    die_function_name(scope->debug, &entry->parent),
					    dwarf_diename(&entry->die));
		const char *end = full + strlen(full) - MIN(strlen(name), strlen(full));

		if (!strcmp(end, name) && (end == full || end[-1] == ':'))
			kept = arena_copy(
				arena_of(scope),
				&(struct dwarf_entry){ entry->die, entry->parent, .next = kept },
				sizeof(*kept));
	}
	return kept;
}

/* Go's names start with their package's: the function's own is meant, or else main. */
static struct dwarf_entry *entry_find(struct scope *scope, Dwarf_Die *unit, enum entry_kind kind,
				      const char *name, struct suggestion *near)
{
	struct dwarf_index *index = &scope->debug->index;

	if (unit && !unit->addr)
		return NULL;
	if (strstr(name, "::"))
		return qualified_find(scope, unit, kind, name);
	if (unit || !scope->unit.addr || dwarf_srclang(&scope->unit) != DW_LANG_Go)
		return dwarf_index_find(index, unit, kind, name, near);
	return dwarf_index_find(index, NULL, kind, arena_printf(arena_of(scope), "%s.%s", dwarf_diename(&scope->unit) ?: "", name), NULL) ?:
	       dwarf_index_find(index, NULL, kind, arena_printf(arena_of(scope), "main.%s", name), NULL) ?:
	       dwarf_index_find(index, NULL, kind, name, near);
}

/* Only the scope's own source file can give one of Linux's constants another meaning. */
static bool is_linux_name(const char *name)
{
	return linux_constant(name, &(int64_t){ 0 });
}

static bool is_definition(Dwarf_Die *die)
{
	return dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_const_value);
}

/* The definition among `entry` and its namesakes. An external one beats other files' statics. */
static Dwarf_Die *definition_choose(struct dwarf_entry *entry, bool only_external,
				    bool *is_ambiguous)
{
	Dwarf_Die *chosen = NULL;

	for (; entry; entry = entry->next) {
		if (!is_definition(&entry->die) ||
		    (only_external && !die_flag(&entry->die, DW_AT_external)))
			continue;
		/* An inline variable is defined in every unit, under one symbol. */
		*is_ambiguous |=
			chosen && (!only_external ||
				   strcmp(die_string(chosen, DW_AT_linkage_name) ?: "",
					  die_string(&entry->die, DW_AT_linkage_name) ?: "") != 0);
		chosen = chosen ?: &entry->die;
	}
	return chosen;
}

bool scope_global(struct scope *scope, const char *name, struct variable *found, bool *is_external,
		  struct suggestion *near)
{
	struct dwarf_entry *own = entry_find(scope, &scope->unit, ENTRY_VARIABLE, name, NULL),
			   *any = NULL;
	bool is_ambiguous = false;
	Dwarf_Die *die = definition_choose(own, false, &is_ambiguous);

	if (!die && own && !die_flag(&own->die, DW_AT_external))
		die = &own->die;
	if (!own && is_linux_name(name))
		return false;
	if (!die) {
		any = entry_find(scope, NULL, ENTRY_VARIABLE, name, near);
		die = definition_choose(any, true, &is_ambiguous)
			      ?: own ? NULL
				     : definition_choose(any, false, &is_ambiguous);
	}
	if (!die && !own && !any)
		return false;
	*is_external = die_flag(die ?: &(own ?: any)->die, DW_AT_external);
	if (die)
		scope_variable_read(scope, die, found);
	else
		*found = (struct variable){ .name = name,
					    .type = dwarf_types_of(&scope->debug->types,
								   &(own ?: any)->die) };
	if (is_ambiguous) {
		variable_lose(found, "one of several globals of this name");
		*is_external = false;
	}
	return true;
}

static const struct type *rivals_mark(struct scope *scope, struct dwarf_entry *entry,
				      const struct type *type)
{
	for (struct dwarf_entry *other = entry->next; other; other = other->next)
		if (dwarf_entries_differ(entry, other))
			return type_with_rival(arena_of(scope), type);
	return type;
}

const struct type *scope_type(struct scope *scope, enum name_space space, const char *name,
			      struct suggestion *near)
{
	static const enum entry_kind kinds[] = { [NAME_TYPEDEF] = ENTRY_TYPEDEF,
						 [NAME_STRUCT] = ENTRY_STRUCT,
						 [NAME_UNION] = ENTRY_UNION,
						 [NAME_ENUM] = ENTRY_ENUM };
	bool has_bare_tags = space == NAME_TYPEDEF && scope->unit.addr &&
			     language_is_cpp(dwarf_srclang(&scope->unit));
	Dwarf_Die *units[] = { &scope->unit, NULL };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		for (enum entry_kind kind = kinds[space];
		     kind <= (has_bare_tags ? ENTRY_ENUM : kinds[space]); kind++) {
			struct dwarf_entry *entry = entry_find(scope, units[i], kind, name, near);

			if (entry)
				return rivals_mark(
					scope, entry,
					dwarf_types_import(&scope->debug->types, &entry->die));
		}
	}
	return NULL;
}

static bool enumerator_read(struct scope *scope, Dwarf_Die *die, Dwarf_Die *parent, int64_t *value,
			    const struct type **type)
{
	*type = type_strip(dwarf_types_import(&scope->debug->types, parent));
	return dwarf_constant(die, *type, value);
}

bool scope_constant(struct scope *scope, const char *name, int64_t *value, const struct type **type)
{
	AUTO_VECTOR die_vector blocks = {};
	struct dwarf_entry *entry;

	if (scope->function.addr)
		blocks_list(scope, &blocks);
	while (blocks.count) {
		Dwarf_Die block = die_origin(&blocks.items[--blocks.count]);

		die_for_each_child(die, &block)
			die_for_each_child(inner, die)
				if (dwarf_tag(inner) == DW_TAG_enumerator &&
				    !strcmp(dwarf_diename(inner) ?: "", name))
					return enumerator_read(scope, inner, die, value, type);
	}
	entry = entry_find(scope, &scope->unit, ENTRY_ENUMERATOR, name, NULL);
	if (!entry && !is_linux_name(name))
		entry = entry_find(scope, NULL, ENTRY_ENUMERATOR, name, NULL);
	if (!entry || !enumerator_read(scope, &entry->die, &entry->parent, value, type))
		return false;
	*type = rivals_mark(scope, entry, *type);
	return true;
}
