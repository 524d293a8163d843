/* Finds DWARF's entries by name, without their namespace or template arguments. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/suggest.h"
#include "base/vector.h"
#include "types/dwarf_die.h"
#include "types/dwarf_package.h"

enum entry_kind {
	ENTRY_TYPEDEF,
	ENTRY_STRUCT,
	ENTRY_UNION,
	ENTRY_ENUM,
	ENTRY_ENUMERATOR,
	ENTRY_VARIABLE,
	ENTRY_INLINE_FUNCTION,
	ENTRY_KINDS,
};

struct dwarf_entry {
	Dwarf_Die die;
	Dwarf_Die parent;
	struct dwarf_entry *next; /* of the same kind and name */
	uint64_t fingerprint;	  /* the index's own */
};

/* Set the first three, and leave the rest zeroed. Each part is built when it is first needed. */
struct dwarf_index {
	Dwarf *dwarf;
	const char *folder;	       /* that holds the file */
	struct dwarf_package *package; /* of its split units, or NULL */
	const char *missing_split;     /* a .dwo file that could not be read, or NULL */
	struct arena arena;
	VECTOR(Dwarf_Die) units;
	struct map tables; /* a unit's address, or 0 for them all -> struct map[ENTRY_KINDS] */
};

void dwarf_index_free(struct dwarf_index *index);

/* Fills in `units`. */
void dwarf_index_list_units(struct dwarf_index *index);

/* Whether two types or enumerators of one name are not just copies from one header. */
bool dwarf_entries_differ(struct dwarf_entry *a, struct dwarf_entry *b);

/* Looks in `unit`, or with NULL in the whole file. A type's mere declarations are left out. */
struct dwarf_entry *dwarf_index_find(struct dwarf_index *index, Dwarf_Die *unit,
				     enum entry_kind kind, const char *name,
				     struct suggestion *near);
