/* The rows of DWARF's line tables. */
#pragma once

#include "dwarf/scope.h"

struct row {
	uint64_t address;
	const char *file;
	int line, column;
	unsigned view;	  /* how many rows before it have its address */
	int opening_line; /* of the first statement that is marked at its address */
	bool is_statement, ends_prologue;
};

/* Leaves `view` and `opening_line` at 0. */
struct row row_read(Dwarf_Lines *lines, size_t index);

/* The source file of a function, or NULL. */
const char *die_declared_file(Dwarf_Die *function);

/* When gcc optimises, its rows mark the start of each copy of a statement, and nothing else. */
bool unit_marks_statements(Dwarf_Die *unit);

/* The function or inlined copy, in `frame`, whose line a row is; or else `otherwise`. */
Dwarf_Die row_owner(const struct row *row, Dwarf_Die *frame, const Dwarf_Die *otherwise);

/*
 * Of the places at which gcc marks a statement in one copy of a function, keeps one for each pass.
 */
void passes_choose(const struct row *statement, scope_vector *starts);

/* Why probes at `starts` may fire more or less often than the line is passed; or NULL. */
const char *passes_doubt(const struct row *statement, const scope_vector *starts);
