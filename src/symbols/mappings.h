/* The mappings of a running process, and which file is really behind one. */
#pragma once

#include "symbols/elf_file.h"

struct mapping {
	uint64_t start, end, offset;
	uint64_t device, inode; /* as /proc shows them; the inode is 0 for anonymous memory */
	bool is_code;
};

typedef VECTOR(struct mapping) mapping_vector;

/* Appends them in the order of their addresses. */
struct sonde_error *mappings_read(int pid, mapping_vector *mappings);

/* Whether code that is not from the file of this mapping, one of `mappings`, touches it. */
bool mappings_border_copy(const mapping_vector *mappings, const struct mapping *mapping);

/* Whether the file of this mapping has other code in the place of that at `offset`. */
bool mappings_lack_code(const mapping_vector *mappings, const struct mapping *of, uint64_t offset);

/*
 * `fd` was opened through a mapping of the process, of which `mappings` are all. On an overlay file
 * system that leads to the file's present copy. If the process still runs the one that has been
 * copied up, this replaces `fd` with that one, from its lower layer. Returns false if the process
 * has a file that cannot be reached.
 */
bool mapping_follow_overlay(int pid, const mapping_vector *mappings, const struct mapping *mapping,
			    const char *path, int *fd);

/* Whether the file is in an overlay and was made, or copied up, after the process had started. */
bool overlay_file_is_newer(int fd, int pid);
