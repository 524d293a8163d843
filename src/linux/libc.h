/* The prototypes of the C library's common functions, for where it has no debug data at hand. */
#pragma once

#include "types/type.h"

/* Whether a library of this soname is the C library, or a part of it. */
bool libc_is_named(const char *soname);

/* NULL if the function is not among them. Its structs are only declared. */
const struct type *libc_prototype(struct arena *arena, const char *name, unsigned word_size);

/* C declarations, each between two semicolons. */
extern const char libc_declarations[];
