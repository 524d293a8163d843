/* Finds the entries of the copies of a function that were inlined. */
#include "base/text.h"
#include "dwarf/lines.h"
#include "symbols/demangle.h"

struct inlined_search {
	struct scope scope;
	struct map origins;
	scope_vector *found;
};

/* gcc may split a function and inline its second half again: a "call" from its own heading. */
static bool is_second_half(Dwarf_Die *copy)
{
	return die_number_or(copy, DW_AT_call_line, 0) == die_number_or(copy, DW_AT_decl_line, 0) &&
	       die_number_or(copy, DW_AT_call_column, 0) ==
		       die_number_or(copy, DW_AT_decl_column, 1);
}

static void copies_find(struct inlined_search *search, Dwarf_Die *parent, Dwarf_Die *frame,
			int depth)
{
	struct scope *scope = &search->scope;
	uint64_t entry;

	if (depth > DIE_DEPTH_MAX)
		return;
	die_for_each_child(die, parent) {
		int tag = dwarf_tag(die);

		if (tag == DW_TAG_inlined_subroutine && frame &&
		    map_get(&search->origins, (uintptr_t)die_origin(die).addr) &&
		    !is_second_half(die) && die_entry(die, &scope->address) &&
		    die_covers(frame, scope->address)) {
			scope->site_address = scope->address;
			scope->frame = *frame;
			scope->function = *die;
			scope->is_entry = die_entry(frame, &entry) && entry == scope->address;
			vector_push(search->found, *scope);
		}
		copies_find(search, die, tag == DW_TAG_subprogram ? die : frame, depth + 1);
	}
}

/* The index knows `ns::f<int>(int)` as f. */
static const char *unqualified(struct arena *arena, const char *name)
{
	const char *start = name;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		depth += (*at == '<') - (*at == '>');
		if (!depth && at[0] == ':' && at[1] == ':')
			start = at + 2;
	}
	return start == name ? name : arena_strndup(arena, start, strcspn(start, "("));
}

/* Without link-time optimisation, gcc and clang inline only within a unit. */
static bool is_self_contained(Dwarf_Die *unit)
{
	return unit_is_gcc(unit) &&
	       (dwarf_hasattr(unit, DW_AT_low_pc) || dwarf_hasattr(unit, DW_AT_ranges));
}

void debug_inlined(struct debug *debug, const char *name, scope_vector *scopes)
{
	struct inlined_search search = { .scope = { .debug = debug, .is_inlined_entry = true },
					 .found = scopes };
	struct dwarf_entry *entry = dwarf_index_find(&debug->index, NULL, ENTRY_INLINE_FUNCTION,
						     unqualified(&debug->index.arena, name), NULL);
	AUTO_MAP struct map units = {};
	bool is_anywhere = false;
	Dwarf_Die unit;

	for (; entry; entry = entry->next) {
		if (!demangle_matches(die_string(&entry->die, DW_AT_linkage_name) ?: "", name) &&
		    strcmp(die_function_name(debug, &entry->die), name) != 0)
			continue;
		map_put(&search.origins, (uintptr_t)die_origin(&entry->die).addr, entry);
		if (dwarf_diecu(&entry->die, &unit, NULL, NULL) && is_self_contained(&unit))
			map_put(&units, (uintptr_t)unit.addr, entry);
		else
			is_anywhere = true;
	}
	vector_for_each(each, &debug->index.units) {
		search.scope.unit = *each;
		if (is_anywhere || map_get(&units, (uintptr_t)each->addr))
			copies_find(&search, each, NULL, 0);
	}
	map_free(&search.origins);
}

typedef VECTOR(struct row) row_vector;

static void statements_list(struct scope *scope, const char *file, row_vector *rows)
{
	Dwarf_Addr base, start, end;
	Dwarf_Lines *lines;
	size_t count;

	if (dwarf_getsrclines(&scope->unit, &lines, &count))
		return;
	for (ptrdiff_t next = 0;
	     (next = dwarf_ranges(&scope->function, next, &base, &start, &end)) > 0;) {
		size_t low = 0, high = count;

		while (low < high) {
			size_t middle = (low + high) / 2;

			if (row_read(lines, middle).address < start)
				low = middle + 1;
			else
				high = middle;
		}
		for (; low < count; low++) {
			struct row row = row_read(lines, low);

			if (row.address >= end)
				break;
			if (row.is_statement && !strcmp(basename(row.file), basename(file)))
				vector_push(rows, row);
		}
	}
}

static int64_t position_of(int64_t line, int64_t column)
{
	return (int64_t)((uint64_t)line << 32 | (uint32_t)column);
}

/* gcc marks an entry with a row for the heading. The first statement should be no more frequent. */
static bool repeats_add(struct scope copy, struct map *taken, scope_vector *copies)
{
	int64_t heading = position_of((int64_t)die_number_or(&copy.function, DW_AT_decl_line, 0),
				      (int64_t)die_number_or(&copy.function, DW_AT_decl_column, 0));
	bool is_marked = unit_marks_statements(&copy.unit);
	AUTO_VECTOR row_vector rows = {};
	size_t entries = 1, starts = 0;
	int64_t first = INT64_MAX;

	if (is_marked || !unit_is_gcc(&copy.unit))
		statements_list(&copy, die_declared_file(&copy.function) ?: "", &rows);
	vector_for_each(row, &rows) {
		int64_t position = position_of(row->line, row->column);

		if (position == heading && is_marked && !map_get(taken, row->address)) {
			map_put(taken, row->address, taken);
			copy.address = copy.site_address = row->address;
			copy.is_entry = false;
			vector_push(copies, copy);
			entries++;
		} else if (position > heading && position <= first) {
			starts = position == first ? starts + 1 : 1;
			first = position;
		}
	}
	return starts <= entries;
}

/* The second half of a split function starts with a row for the heading too, yet is no new call. */
static void second_halves_take(Dwarf_Die *parent, struct map *taken, int depth)
{
	uint64_t entry;

	if (depth > DIE_DEPTH_MAX)
		return;
	die_for_each_child(die, parent) {
		if (dwarf_tag(die) == DW_TAG_inlined_subroutine && is_second_half(die) &&
		    die_entry(die, &entry))
			map_put(taken, entry, taken);
		second_halves_take(die, taken, depth + 1);
	}
}

bool debug_inlined_repeats(scope_vector *copies)
{
	AUTO_MAP struct map taken = {};
	bool is_complete = true;

	vector_for_each(copy, copies) {
		map_put(&taken, copy->address, &taken);
		second_halves_take(&copy->function, &taken, 0);
	}
	for (size_t i = 0, count = copies->count; i < count; i++)
		is_complete &= repeats_add(copies->items[i], &taken, copies);
	return is_complete;
}
