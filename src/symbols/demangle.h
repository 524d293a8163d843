/* The names that C++ and Rust symbols stand for. */
#pragma once

#include "base/arena.h"

static inline bool symbol_is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/* "ns::f", or with `parameters` "ns::f(int) const". Any other symbol is returned as it is. */
const char *demangle(struct arena *arena, const char *symbol, bool parameters);

/*
 * Whether `typed` names the function `symbol`: as it is, or demangled, with or without its
 * parameters and template arguments. A method of a Rust trait goes by its type and by its trait.
 */
bool demangle_matches(const char *symbol, const char *typed);
