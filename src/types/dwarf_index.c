/* Indexes DWARF's entries by name. */
#include "types/dwarf_index.h"

#include <sys/stat.h>

struct walk {
	struct dwarf_index *index;
	struct map *tables;
	struct map imported; /* the partial units that were seen */
	bool is_c;	     /* so that no struct has names inside it */
};

static bool is_safe_to_open(const char *folder, const char *name)
{
	AUTO_FREE char *path = memory_printf("%s/%s", name[0] == '/' ? "" : folder, name);
	struct stat status;

	return stat(path, &status) || S_ISREG(status.st_mode);
}

/* libdw opens whatever a skeleton names as its other half, and would wait for a FIFO. */
static bool split_file_join(Dwarf_Die *skeleton, const char *folder, Dwarf_Die *split)
{
	const char *name = die_split_name(skeleton);
	const char *built = die_string(skeleton, DW_AT_comp_dir) ?: ".";
	AUTO_FREE char *below = memory_printf("%s/%s", folder, built);

	return name && is_safe_to_open(folder, name) &&
	       is_safe_to_open(built[0] == '/' ? built : below, name) &&
	       !dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, split, NULL, NULL, NULL) &&
	       split->addr;
}

static void unit_join(struct dwarf_index *index, Dwarf_Die *die)
{
	Dwarf_Die split = {};

	if ((index->package && dwarf_package_join(index->package, die, &split)) ||
	    split_file_join(die, index->folder, &split))
		*die = split;
	else
		index->missing_split = index->missing_split ?: die_split_name(die);
}

void dwarf_index_list_units(struct dwarf_index *index)
{
	uint8_t type;
	Dwarf_Die die;

	if (index->units.count)
		return;
	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(index->dwarf, unit, &unit, NULL, &type, &die, NULL);) {
		if (type == DW_UT_skeleton)
			unit_join(index, &die);
		if (die.addr)
			vector_push(&index->units, die);
	}
}

/* Tells most namesakes apart without reading their members. 0 for what is only declared. */
static uint64_t die_fingerprint(Dwarf_Die *die)
{
	Dwarf_Die type;

	if (dwarf_tag(die) == DW_TAG_enumerator)
		return die_number_or(die, DW_AT_const_value, 0) << 1 | 1;
	if (dwarf_peel_type(die, &type) || !dwarf_hasattr(&type, DW_AT_byte_size))
		return 0;
	return die_number_or(&type, DW_AT_decl_line, 0) << 32 |
	       die_number_or(&type, DW_AT_byte_size, 0);
}

static bool fingerprints_differ(uint64_t a, uint64_t b)
{
	return a && b && a != b;
}

bool dwarf_entries_differ(struct dwarf_entry *a, struct dwarf_entry *b)
{
	return fingerprints_differ(die_fingerprint(&a->die), die_fingerprint(&b->die));
}

/* Every unit repeats its headers. Of such repeats, only one that differs from the first is kept. */
static bool is_repeat(struct dwarf_entry *first, Dwarf_Die *die)
{
	if (first->next)
		return true;
	first->fingerprint = first->fingerprint ?: die_fingerprint(&first->die);
	return !first->fingerprint ||
	       !fingerprints_differ(first->fingerprint, die_fingerprint(die));
}

static void entry_add(struct walk *walk, enum entry_kind kind, Dwarf_Die *die, Dwarf_Die *parent)
{
	const char *name = dwarf_diename(die);
	size_t length = name ? strcspn(name, "<") : 0;
	struct dwarf_entry *first =
		length ? map_get_bytes(&walk->tables[kind], name, length) : NULL;

	/* Variables, functions and C++'s scoped names are all kept. */
	bool may_repeat = kind < ENTRY_VARIABLE && (walk->is_c || kind == ENTRY_TYPEDEF);

	if (!length || (first && may_repeat && is_repeat(first, die)) ||
	    (first && dwarf_hasattr(die, DW_AT_declaration)))
		return;

	struct dwarf_entry *entry = arena_new(&walk->index->arena, struct dwarf_entry);

	*entry = (struct dwarf_entry){ *die, *parent, .next = first ? first->next : NULL };
	if (first)
		first->next = entry;
	else
		map_put_bytes(&walk->tables[kind], name, length, entry);
}

static void children_add(struct walk *walk, Dwarf_Die *parent, int depth)
{
	Dwarf_Die imported;

	if (depth > DIE_DEPTH_MAX)
		return;
	die_for_each_child(die, parent) {
		int tag = dwarf_tag(die);

		switch (tag) {
		case DW_TAG_typedef:
		case DW_TAG_base_type:
			entry_add(walk, ENTRY_TYPEDEF, die, parent);
			break;
		case DW_TAG_pointer_type:
			/* Go names them, and an interface may hold one. */
			if (walk->is_c)
				entry_add(walk, ENTRY_TYPEDEF, die, parent);
			break;
		case DW_TAG_structure_type:
		case DW_TAG_class_type:
		case DW_TAG_union_type:
			if (!dwarf_hasattr(die, DW_AT_declaration))
				entry_add(walk,
					  tag == DW_TAG_union_type ? ENTRY_UNION : ENTRY_STRUCT,
					  die, parent);
			break;
		case DW_TAG_enumeration_type:
			entry_add(walk, ENTRY_ENUM, die, parent);
			die_for_each_child(enumerator, die)
				entry_add(walk, ENTRY_ENUMERATOR, enumerator, die);
			break;
		case DW_TAG_variable:
			entry_add(walk, ENTRY_VARIABLE, die, parent);
			break;
		case DW_TAG_subprogram:
			/* With link-time optimisation, only its lack of code marks an origin. */
			if (!dwarf_hasattr(die, DW_AT_declaration) &&
			    !dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
				entry_add(walk, ENTRY_INLINE_FUNCTION, die, parent);
			break;
		case DW_TAG_imported_unit:
			if (die_follow(die, DW_AT_import, &imported) &&
			    !map_get(&walk->imported, (uintptr_t)imported.addr)) {
				map_put(&walk->imported, (uintptr_t)imported.addr, walk);
				children_add(walk, &imported, depth + 1);
			}
			break;
		default:
			break;
		}
		if (tag_is_container(tag) && !walk->is_c)
			children_add(walk, die, depth + 1);
	}
}

static void unit_add(struct walk *walk, Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	walk->is_c = language_is_c(language) || language == DW_LANG_Go;
	if (!map_get(&walk->imported, (uintptr_t)unit->addr)) {
		map_put(&walk->imported, (uintptr_t)unit->addr, walk);
		children_add(walk, unit, 0);
	}
}

static struct map *tables_of(struct dwarf_index *index, Dwarf_Die *unit)
{
	uint64_t key = unit ? (uintptr_t)unit->addr : 0;
	struct walk walk = { .index = index, .tables = map_get(&index->tables, key) };

	if (walk.tables)
		return walk.tables;
	walk.tables = arena_array(&index->arena, struct map, ENTRY_KINDS);
	map_put(&index->tables, key, walk.tables);
	if (unit) {
		unit_add(&walk, unit);
	} else {
		dwarf_index_list_units(index);
		vector_for_each(each, &index->units)
			unit_add(&walk, each);
	}
	map_free(&walk.imported);
	return walk.tables;
}

struct dwarf_entry *dwarf_index_find(struct dwarf_index *index, Dwarf_Die *unit,
				     enum entry_kind kind, const char *name,
				     struct suggestion *near)
{
	struct map *table = &tables_of(index, unit)[kind];
	struct dwarf_entry *entry = map_get_bytes(table, name, strcspn(name, "<"));

	if (!entry && near)
		map_for_each(other, table)
			suggestion_offer(near, other->bytes);
	return entry;
}

void dwarf_index_free(struct dwarf_index *index)
{
	map_for_each(entry, &index->tables)
		for (int kind = 0; kind < ENTRY_KINDS; kind++)
			map_free((struct map *)entry->value + kind);
	map_free(&index->tables);
	vector_free(&index->units);
	arena_free(&index->arena);
}
