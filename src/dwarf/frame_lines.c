/* Answers for many addresses of one file, so it indexes each unit that a stack leads into. */
#include "dwarf/frame_lines.h"

#include "base/text.h"
#include "dwarf/scope.h"
#include "symbols/mapped_file.h"

/* A range of the code of a unit or a function. */
struct code_span {
	uint64_t start, end;
	Dwarf_Die die;
};

typedef VECTOR(struct code_span) span_vector;

struct line_index {
	struct debug *debug;
	span_vector units;
	bool has_units;
	struct map functions; /* a unit's entry -> span_vector */
	struct map texts;     /* libdw's name of a file, or a function's entry -> what is shown */
};

/* The linker moves the functions that it discards to address 0 or 1. */
static void spans_add(span_vector *spans, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start > 1 && start < end)
			vector_push(spans, (struct code_span){ start, end, *die });
}

static int span_compare(const void *left, const void *right)
{
	const struct code_span *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static bool spans_find(const span_vector *spans, uint64_t address, Dwarf_Die *die)
{
	size_t low = 0;

	for (size_t high = spans->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (spans->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || address >= spans->items[low - 1].end)
		return false;
	*die = spans->items[low - 1].die;
	return true;
}

/* The table of addresses spares a look at every unit, but clang and Go write none. */
static bool unit_find(struct line_index *index, uint64_t address, Dwarf_Die *unit)
{
	Dwarf *dwarf = index->debug->index.dwarf;

	if (dwarf_addrdie(dwarf, address, unit) && die_covers(unit, address))
		return true;
	if (!index->has_units) {
		for (Dwarf_CU *each = NULL;
		     !dwarf_get_units(dwarf, each, &each, NULL, NULL, unit, NULL);)
			if (unit->addr)
				spans_add(&index->units, unit);
		vector_sort(&index->units, span_compare);
		index->has_units = true;
	}
	return spans_find(&index->units, address, unit);
}

/* A skeleton has the unit's extent and lines, and leaves the functions to its split half. */
static Dwarf_Die unit_with_functions(struct line_index *index, Dwarf_Die *unit)
{
	uint64_t wanted = 0, id;
	uint8_t type = 0;

	dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, &wanted, NULL, NULL);
	if (type == DW_UT_skeleton)
		vector_for_each(half, &index->debug->index.units)
			if (!dwarf_cu_info(half->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) &&
			    id == wanted)
				return *half;
	return *unit;
}

/* A lambda's or nested function's entry lies inside that of another function. */
static void functions_add(span_vector *spans, Dwarf_Die *parent, int depth)
{
	if (depth > DIE_DEPTH_MAX)
		return;
	die_for_each_child(die, parent) {
		int tag = dwarf_tag(die);

		if (tag == DW_TAG_subprogram)
			spans_add(spans, die);
		if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
		    tag_is_container(tag))
			functions_add(spans, die, depth + 1);
	}
}

static bool function_find(struct line_index *index, Dwarf_Die *unit, uint64_t address,
			  Dwarf_Die *function)
{
	span_vector *spans = map_get(&index->functions, (uintptr_t)unit->addr);

	if (!spans) {
		Dwarf_Die whole = unit_with_functions(index, unit);

		spans = arena_new(&index->debug->index.arena, span_vector);
		map_put(&index->functions, (uintptr_t)unit->addr, spans);
		functions_add(spans, &whole, 0);
		vector_sort(spans, span_compare);
	}
	return spans_find(spans, address, function);
}

/* Appends the inlined copies that hold an address, outermost first. */
static bool copies_find(Dwarf_Die *parent, uint64_t address, int depth, die_vector *copies)
{
	if (depth > DIE_DEPTH_MAX)
		return false;
	die_for_each_child(die, parent) {
		int tag = dwarf_tag(die);

		if (tag == DW_TAG_inlined_subroutine && die_covers(die, address)) {
			vector_push(copies, *die);
			copies_find(die, address, depth + 1, copies);
			return true;
		}
		if (tag == DW_TAG_lexical_block && copies_find(die, address, depth + 1, copies))
			return true;
	}
	return false;
}

static uint64_t lowest_address(Dwarf_Die *copy)
{
	Dwarf_Addr base, start, end, lowest = UINT64_MAX;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(copy, next, &base, &start, &end)) > 0;)
		lowest = MIN(lowest, start);
	return lowest;
}

/* libdw joins a file to its folder, but not a relative folder to that of the compilation. */
static const char *path_of(struct line_index *index, Dwarf_Die *unit, const char *file)
{
	struct arena *arena = &index->debug->index.arena;
	const char *path = file ? map_get(&index->texts, (uintptr_t)file) : NULL;

	if (path || !file)
		return path;

	const char *folder = die_string(unit, DW_AT_comp_dir);

	path = file[0] == '/' || !folder || starts_with(file, folder)
		       ? file
		       : arena_printf(arena, "%s/%s", folder, file);
	path = code_name_limit(arena, path);
	map_put(&index->texts, (uintptr_t)file, (void *)path);
	return path;
}

static const char *name_of(struct line_index *index, Dwarf_Die *copy)
{
	Dwarf_Die origin = die_origin(copy);
	const char *name = map_get(&index->texts, (uintptr_t)origin.addr);

	if (!name) {
		name = code_name_limit(&index->debug->index.arena,
				       die_function_name(index->debug, copy));
		map_put(&index->texts, (uintptr_t)origin.addr, (void *)name);
	}
	return name;
}

static const char *calling_file(Dwarf_Die *unit, Dwarf_Die *copy)
{
	Dwarf_Files *files;
	uint64_t number;
	size_t count;

	if (!die_number(copy, DW_AT_call_file, &number) || dwarf_getsrcfiles(unit, &files, &count))
		return NULL;
	return dwarf_filesrc(files, number, NULL, NULL);
}

/* The line table has the innermost function's line, and each copy has that of its caller. */
static void line_index_find(struct line_index *index, uint64_t address, struct frame *frame)
{
	AUTO_VECTOR die_vector copies = {};
	Dwarf_Die unit, function;
	Dwarf_Line *row;
	int line = 0;

	if (!unit_find(index, address, &unit) || !(row = dwarf_getsrc_die(&unit, address)))
		return;
	dwarf_lineno(row, &line);
	frame->file = path_of(index, &unit, dwarf_linesrc(row, NULL, NULL));
	frame->line = frame->file ? line : 0;
	if (function_find(index, &unit, address, &function))
		copies_find(&function, address, 0, &copies);

	struct inlined_call *calls =
		arena_array(&index->debug->index.arena, struct inlined_call, copies.count);

	for (frame->inlined = calls; copies.count;) {
		Dwarf_Die *copy = &copies.items[--copies.count];

		calls[frame->inlined_count++] = (struct inlined_call){
			name_of(index, copy), frame->file, frame->line,
			.start = (int64_t)(lowest_address(copy) - (address - frame->offset))
		};
		frame->file = path_of(index, &unit, calling_file(&unit, copy));
		frame->line = frame->file ? die_number_or(copy, DW_AT_call_line, 0) : 0;
	}
}

static struct line_index *line_index_open(struct elf_file *code, struct elf_file *data,
					  const struct warnings *warnings)
{
	struct debug *debug = debug_open(code, data, warnings);
	struct line_index *index = debug ? memory_new(struct line_index) : NULL;

	if (index)
		index->debug = debug;
	return index;
}

static void line_index_close(struct line_index *index)
{
	map_for_each(entry, &index->functions)
		vector_free((span_vector *)entry->value);
	map_free(&index->functions);
	map_free(&index->texts);
	vector_free(&index->units);
	debug_close(index->debug);
	free(index);
}

const struct line_reader dwarf_line_reader = { line_index_open, line_index_find, line_index_close };
