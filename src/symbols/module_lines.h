/* The source lines of frames in the kernel's modules. */
#pragma once

#include "base/map.h"
#include "symbols/line_reader.h"

/* A zeroed one has opened no module. */
struct module_lines {
	struct arena arena;
	struct map by_load; /* by name, build id and address, since a module may be loaded anew */
	struct map by_name; /* the loads that are taken to be the present ones */
};

/* Fills in the source of a frame whose module and offset are set. It lasts as long as `lines`. */
void module_lines_find(struct module_lines *lines, const struct line_reader *reader,
		       const struct warnings *warnings, uint64_t address, struct frame *frame);

/* Modules may have come and gone. */
void module_lines_doubt(struct module_lines *lines);
void module_lines_free(struct module_lines *lines);
