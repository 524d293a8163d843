/* How the symbolizer asks for lines. DWARF is read by a later folder, which provides this. */
#pragma once

#include "event/frame.h"
#include "symbols/elf_file.h"

struct line_index;

struct line_reader {
	/*
	 * `data` is `code` or its debug file, and both must outlive the result. NULL if it fails.
	 */
	struct line_index *(*open)(struct elf_file *code, struct elf_file *data,
				   const struct warnings *warnings);
	/*
	 * Fills in the file, the line and the inlined calls of a frame whose offset is set. What it
	 * adds lasts as long as the index.
	 */
	void (*find)(struct line_index *index, uint64_t address, struct frame *frame);
	void (*close)(struct line_index *index);
};

/* The lines of one file. Zeroed, it has not been opened. */
struct source_lines {
	const struct line_reader *reader;
	struct line_index *index;
	const struct elf_file *tried;
};

/*
 * Opens the DWARF of `data`, unless that has been tried. Events wait while it is read, so one that
 * would take long is left, with a warning, unless the user has named it: `is_given`.
 */
void source_lines_open(struct source_lines *lines, const struct line_reader *reader,
		       struct elf_file *code, struct elf_file *data, bool is_given,
		       const struct warnings *warnings);
void source_lines_find(const struct source_lines *lines, uint64_t address, struct frame *frame);
void source_lines_close(struct source_lines *lines);

bool elf_file_has_dwarf(const struct elf_file *file);
