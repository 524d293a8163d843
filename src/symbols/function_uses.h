/* Where a file's own code and data refer to its functions. */
#pragma once

#include "base/map.h"
#include "symbols/elf_file.h"

/* Set `file` and leave the rest zeroed. All the file's code is searched on the first question. */
struct function_uses {
	struct elf_file *file;
	struct arena arena;
	struct map by_start;
	bool is_indexed;
};

void function_uses_free(struct function_uses *uses);

/*
 * The one instruction that calls the function, jumps to it or takes its address, other than its
 * own. 0 if there are several or none, or if data or another file may lead there too.
 */
uint64_t function_sole_use(struct function_uses *uses, uint64_t start);
