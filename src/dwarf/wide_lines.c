/*
 * libdw 0.192 ends a line table of the 64-bit format four bytes early: it does not count the mark
 * that precedes the length. For such a libdw, sonde's copy of each table claims four bytes more.
 */
#include "dwarf/wide_lines.h"

#include <string.h>

#define WIDE_MARK UINT32_MAX
#define MARK_SIZE 4
#define LENGTH_SIZE 8

/* A table that is cut between two of its instructions is not refused, so several are tried. */
#define TRIALS 8

typedef VECTOR(size_t) offset_vector;

/* Where the 64-bit tables start. False unless the first is one, and the section is well formed. */
static bool tables_list(const Elf_Data *data, offset_vector *starts)
{
	const char *bytes = data->d_buf;

	for (size_t at = 0; at < data->d_size;) {
		uint64_t length;
		uint32_t first;

		if (data->d_size - at < MARK_SIZE + LENGTH_SIZE)
			return false;
		memcpy(&first, bytes + at, MARK_SIZE);
		length = first;
		if (first == WIDE_MARK) {
			vector_push(starts, at);
			memcpy(&length, bytes + at + MARK_SIZE, LENGTH_SIZE);
			at += LENGTH_SIZE;
		}
		at += MARK_SIZE;
		if (!starts->count || length > data->d_size - at)
			return false;
		at += length;
	}
	return starts->count;
}

/* libdw remembers what it has read, so the trial has a handle of its own. */
static bool tables_are_accepted(struct elf_file *file, const offset_vector *starts)
{
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	bool is_accepted = dwarf;

	for (size_t i = 0; is_accepted && i < MIN(starts->count, TRIALS); i++) {
		Dwarf_CU *unit = NULL;
		Dwarf_Lines *lines;
		Dwarf_Off next;
		size_t count;

		is_accepted = !dwarf_next_lines(dwarf, starts->items[i], &next, &unit, NULL, NULL,
						&lines, &count);
	}
	dwarf_end(dwarf);
	return is_accepted;
}

/* Newer versions of libdw read the raw data. */
static void section_replace(Elf_Scn *section, void *bytes, size_t size)
{
	Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL) ?: data;

	data->d_buf = raw->d_buf = bytes;
	data->d_size = raw->d_size = size;
}

void wide_lines_repair(struct elf_file *file)
{
	AUTO_VECTOR offset_vector starts = {};
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, ".debug_line", &header);
	const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	/* A section that has outgrown its header has been repaired before. */
	if (!data || !data->d_buf || data->d_size != header.sh_size ||
	    !tables_list(data, &starts) || tables_are_accepted(file, &starts))
		return;

	Elf_Data original = *data;
	char *copy = arena_alloc(&file->arena, original.d_size + MARK_SIZE);

	memcpy(copy, original.d_buf, original.d_size);
	vector_for_each(start, &starts) {
		uint64_t length;

		memcpy(&length, copy + *start + MARK_SIZE, LENGTH_SIZE);
		length += MARK_SIZE;
		memcpy(copy + *start + MARK_SIZE, &length, LENGTH_SIZE);
	}
	section_replace(section, copy, original.d_size + MARK_SIZE);
	if (!tables_are_accepted(file, &starts))
		section_replace(section, original.d_buf, original.d_size);
}
