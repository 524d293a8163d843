/* Imports types from DWARF, each when it is first looked into. */
#pragma once

#include "types/dwarf_index.h"
#include "types/type.h"

/* Set `index`, and leave the rest zeroed. The types live as long as the index. */
struct dwarf_types {
	struct dwarf_index *index;
	struct map imported; /* an entry's address -> its type */
};

void dwarf_types_free(struct dwarf_types *types);

/* The type that an entry describes; for a function, its prototype. */
const struct type *dwarf_types_import(struct dwarf_types *types, Dwarf_Die *die);

/* The type that a variable or member has. */
const struct type *dwarf_types_of(struct dwarf_types *types, Dwarf_Die *die);

typedef VECTOR(Dwarf_Die) die_vector;

/* Appends a function's parameters. Go lists its results among them; `results` picks those. */
void dwarf_parameters(Dwarf_Die *function, bool results, die_vector *parameters);

/* An enumerator's or a constant's DW_AT_const_value, as a value of `type`. */
bool dwarf_constant(Dwarf_Die *die, const struct type *type, int64_t *value);
