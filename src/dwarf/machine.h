/* DWARF's stack machine, whose programs say where variables are. */
#pragma once

#include "dwarf/scope.h"

/* What the evaluation of one variable shares. */
struct evaluation {
	struct scope *scope;
	struct arena *arena;
	unsigned word, steps, nesting;
	bool uses_frame;
	const char *failure;
};

/*
 * The program that an attribute has for the scope's address. Statements that have no code leave
 * ranges of no length; at an entry, those hold the arguments.
 */
bool program_at(struct scope *scope, Dwarf_Attribute *attribute, bool takes_empty, Dwarf_Op **ops,
		size_t *count);

/* What a program leaves on the stack. It means nothing if the evaluation then has a failure. */
const struct operand *program_evaluate(struct evaluation *evaluation, Dwarf_Attribute *attribute,
				       Dwarf_Op *ops, Dwarf_Op *end);
