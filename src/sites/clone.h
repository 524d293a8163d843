/* The copies that compilers make of functions. */
#pragma once

#include "base/macros.h"

/* What the compiler's suffix on a function's name says of its code. */
enum clone_trait {
	CLONE_MOVED_PARAMETERS = 1 << 0,
	CLONE_MOVED_RESULT = 1 << 1,
	CLONE_PART = 1 << 2, /* the function's tail, which its head calls */
	CLONE_COLD = 1 << 3, /* not a function at all: it is jumped to */
};

unsigned clone_traits(const char *symbol);

/* The length of a symbol without such a suffix. */
size_t clone_source_length(const char *symbol);
