/*
 * Code that serves several functions: the compiler or linker has folded them into one, or they are
 * indirect functions with one implementation. Aliases of one function do not count.
 */
#pragma once

#include "sites/user.h"

/*
 * Gives the sites from `first` on, which are all in the file, the other names that their calls may
 * have. Where callers show the name, a second site takes the calls that are certain.
 */
void shared_code_mark(struct user_file *file, site_vector *sites, size_t first);

/* The function into which gcc has folded `symbol`, leaving only a jump to it; or else `symbol`. */
const struct symbol *shared_code_absorber(struct user_file *file, const struct symbol *symbol);

/* C libraries give most functions several unrelated names, and are not linked with folding. */
bool shared_code_is_c_library(struct elf_file *elf);
