/* Finds the addresses of source lines. */
#include <inttypes.h>

#include "base/text.h"
#include "dwarf/lines.h"

#define NO_HEADING "the debug data does not say at which line this function starts; give FILE@LINE"

const char *die_declared_file(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Die unit;
	uint64_t index;
	size_t count;

	/* dwarf_decl_file() takes 0 for no file, but in DWARF 5 it is the unit's own. */
	if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, &count))
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

struct row row_read(Dwarf_Lines *lines, size_t index)
{
	Dwarf_Line *line = dwarf_onesrcline(lines, index);
	struct row row = { .file = dwarf_linesrc(line, NULL, NULL) ?: "" };
	bool is_end = false;

	dwarf_lineaddr(line, &row.address);
	dwarf_lineno(line, &row.line);
	dwarf_linecol(line, &row.column);
	dwarf_linebeginstatement(line, &row.is_statement);
	dwarf_lineprologueend(line, &row.ends_prologue);
	dwarf_lineendsequence(line, &is_end);
	row.is_statement &= !is_end;
	return row;
}

/* clang marks the place. gcc starts a function's second row there. */
uint64_t scope_prologue_end(struct scope *scope)
{
	bool is_gcc = unit_is_gcc(&scope->unit), has_first = false;
	Dwarf_Lines *lines;
	uint64_t entry;
	size_t count;

	if (!die_entry(&scope->frame, &entry) || scope->address < entry ||
	    dwarf_getsrclines(&scope->unit, &lines, &count))
		return 0;
	for (size_t i = 0; i < count; i++) {
		struct row row = row_read(lines, i);

		if (row.address < entry || !(row.is_statement || row.ends_prologue))
			continue;
		if (!die_covers(&scope->frame, row.address))
			break;
		if (row.ends_prologue || (is_gcc && has_first))
			return row.address;
		has_first = true;
	}
	return 0;
}

struct line_search {
	struct debug *debug;
	const char *file;
	int64_t line;
	void *origin; /* the entry of the function that must hold it, or NULL */
	bool wants_nearest;
	bool has_file;
	const char *unreadable; /* libdw's reason, if it has refused a table of lines */
	int64_t before, after;	/* the nearest lines that have code, or 0 */
	VECTOR(struct candidate {
		struct scope scope;
		struct row row;
	})
	candidates;
};

/* Whether `typed` is the end of `path`, in whole names. Either may be the fuller one. */
static bool file_matches(const char *path, const char *typed)
{
	while (starts_with(typed, "./") || starts_with(typed, "../"))
		typed = strchr(typed, '/') + 1;
	while (starts_with(path, "./") || starts_with(path, "../"))
		path = strchr(path, '/') + 1;
	size_t a = strlen(path), b = strlen(typed);

	if (a >= b)
		return !strcmp(path + a - b, typed) && (a == b || path[a - b - 1] == '/');
	return typed[0] == '/' && !strcmp(typed + b - a, path) && typed[b - a - 1] == '/';
}

/* The search for the function, or inlined copy, whose line a row is. */
struct owner {
	const struct row *row;
	Dwarf_Die die;
	uint64_t line, distance;
};

/* How far an address lies after the code of a copy: 0 inside it, and 1 at its very end. */
static uint64_t die_distance(Dwarf_Die *die, const struct row *row)
{
	uint64_t distance = UINT64_MAX;
	Dwarf_Addr base, start, end;

	/* Of the rows at one address, those before a copy's first view come before its entry. */
	if (!dwarf_entrypc(die, &start) && start == row->address)
		return row->view < die_number_or(die, DW_AT_GNU_entry_view, 0) ? distance : 0;
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start <= row->address)
			distance = MIN(distance, row->address < end ? 0 : row->address - end + 1);
	return distance;
}

/*
 * A statement with no code yet may be marked among the instructions of another function. So the
 * owner is the function that was declared last before the line, if a copy of it is close enough.
 */
static void owner_find(struct owner *owner, Dwarf_Die *die, int depth)
{
	int tag = dwarf_tag(die);

	if (depth > DIE_DEPTH_MAX ||
	    (depth && tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block))
		return;
	uint64_t line = die_number_or(die, DW_AT_decl_line, UINT64_MAX);
	/* A lambda is declared inside the function whose lines go on after it. */
	bool is_nested = starts_with(dwarf_diename(die) ?: "", "operator()") ||
			 strstr(dwarf_diename(die) ?: "", "closure");

	if (line >= owner->line && line <= (uint64_t)owner->row->line &&
	    !strcmp(basename(die_declared_file(die) ?: ""), basename(owner->row->file))) {
		uint64_t distance = die_distance(die, owner->row);

		if (distance < (is_nested ? 1 : UINT64_MAX) &&
		    (line > owner->line || distance <= owner->distance))
			*owner = (struct owner){ owner->row, *die, line, distance };
	}
	die_for_each_child(child, die)
		owner_find(owner, child, depth + 1);
}

Dwarf_Die row_owner(const struct row *row, Dwarf_Die *frame, const Dwarf_Die *otherwise)
{
	struct owner owner = { row, *otherwise, 0, UINT64_MAX };

	owner_find(&owner, frame, 0);
	return owner.die;
}

/* False if the row is not in the wanted function. */
static bool row_place(struct line_search *search, const struct row *row, struct scope *scope)
{
	if (!scope_at(search->debug, row->address, false, scope))
		return false;
	scope->function = row_owner(row, &scope->frame, &scope->function);
	return !search->origin || search->origin == die_origin(&scope->function).addr;
}

static void row_consider(struct line_search *search, const struct row *row)
{
	struct candidate candidate = { .row = *row };
	bool is_nearer = row->line != search->line && row->line > search->before &&
			 row->line < (search->after ?: INT64_MAX);

	search->has_file = true;
	if (!(search->wants_nearest ? is_nearer : row->line == search->line) ||
	    !row_place(search, row, &candidate.scope))
		return;
	if (row->line == search->line)
		vector_push(&search->candidates, candidate);
	else
		*(row->line < search->line ? &search->before : &search->after) = row->line;
}

static void unit_search(struct line_search *search, Dwarf_Die *unit)
{
	struct row last = {};
	bool matches = false;
	Dwarf_Lines *lines;
	size_t count;

	if (dwarf_tag(unit) != DW_TAG_compile_unit)
		return;
	if (dwarf_getsrclines(unit, &lines, &count)) {
		if (dwarf_hasattr(unit, DW_AT_stmt_list))
			search->unreadable = dwarf_errmsg(-1);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		struct row row = row_read(lines, i);

		row.view = row.address == last.address ? last.view + 1 : 0;
		row.opening_line = row.view && last.opening_line ? last.opening_line
								 : row.is_statement * row.line;
		if (row.file != last.file)
			matches = file_matches(row.file, search->file);
		last = row;
		/* The rows of discarded functions lie near 0, among those of real ones. */
		if (matches && row.is_statement && row.line &&
		    (row.line != search->line || unit_may_cover(unit, row.address)))
			row_consider(search, &row);
	}
}

bool unit_marks_statements(Dwarf_Die *unit)
{
	const char *level = NULL;

	for (const char *at = die_string(unit, DW_AT_producer) ?: ""; (at = strstr(at, " -O"));
	     at++)
		level = at + strlen(" -O");
	return unit_is_gcc(unit) && level && *level != '0';
}

static bool is_optimised(struct scope *scope)
{
	if (unit_is_gcc(&scope->unit))
		return unit_marks_statements(&scope->unit);
	return dwarf_hasattr(&scope->frame, DW_AT_call_all_calls) ||
	       dwarf_hasattr(&scope->frame, DW_AT_GNU_all_call_sites);
}

/* Adds the leader's place and its copies'. Returns why they may miscount its passes, or NULL. */
static const char *starts_add(const struct line_search *search, struct candidate *leader,
			      scope_vector *scopes)
{
	AUTO_VECTOR scope_vector starts = {};
	struct scope *first = &leader->scope;
	bool is_marked = unit_marks_statements(&first->unit), has_copies = false;
	/* Newer clang has no row for the opening line of a function without a prologue. */
	bool is_in_body =
		leader->row.ends_prologue &&
		(uint64_t)leader->row.line > die_number_or(&first->frame, DW_AT_decl_line, 0);
	/* The line that opens a function stands for its entry, wherever else it is marked. */
	bool is_heading = first->is_entry && first->function.addr == first->frame.addr &&
			  leader->row.line == leader->row.opening_line && !is_in_body;

	vector_push(&starts, *first);
	vector_for_each(candidate, &search->candidates) {
		if (candidate->scope.function.addr != first->function.addr ||
		    candidate->row.column != leader->row.column ||
		    candidate->scope.address <= vector_last(&starts)->address || is_heading)
			continue;
		has_copies = true;
		if (is_marked)
			vector_push(&starts, candidate->scope);
	}
	if (is_marked)
		passes_choose(&leader->row, &starts);
	vector_for_each(start, &starts) {
		bool is_taken = false;

		vector_for_each(taken, scopes)
			is_taken |= taken->address == start->address &&
				    taken->function.addr == start->function.addr;
		if (!is_taken)
			vector_push(scopes, *start);
	}
	if (is_heading || !starts.count || !is_optimised(first))
		return NULL;
	if (has_copies && !is_marked)
		return "has spread it over several places, and only the first is probed";
	return passes_doubt(&leader->row, &starts);
}

/* In each copy of a function, takes the line's first statement. Rows come in order of address. */
static void candidates_choose(struct line_search *search, const struct warnings *warnings,
			      scope_vector *scopes)
{
	AUTO_MAP struct map leaders = {};
	const char *doubt = NULL;

	vector_for_each(candidate, &search->candidates) {
		uint64_t key = (uintptr_t)candidate->scope.function.addr;
		struct candidate *leader = map_get(&leaders, key);

		if (!leader || (unit_marks_statements(&leader->scope.unit) &&
				candidate->row.column < leader->row.column))
			map_put(&leaders, key, candidate);
	}
	vector_for_each(candidate, &search->candidates)
		if (candidate == map_get(&leaders, (uintptr_t)candidate->scope.function.addr))
			doubt = starts_add(search, candidate, scopes) ?: doubt;
	if (doubt)
		warn_user(warnings,
			  "%s:%" PRId64 " may not fire once for each pass: the compiler %s",
			  basename(search->file), search->line, doubt);
	vector_free(&search->candidates);
}

/* `mark` and `origin` turn a line into what the user would type. */
static struct sonde_error *line_missing(const struct line_search *search, const char *mark,
					int64_t origin)
{
	int64_t before = search->before >= origin ? search->before : 0;
	struct sonde_error *error = error_new(
		ERROR_NOT_FOUND, "no code starts at line %" PRId64 " of %s%s", search->line,
		basename(search->file), search->origin ? " in this function" : "");

	if (before && search->after)
		return error_suffix(error, "the nearest is at %s%" PRId64 " or %s%" PRId64, mark,
				    before - origin, mark, search->after - origin);
	if (before || search->after)
		return error_suffix(error, "the nearest is at %s%" PRId64, mark,
				    (before ?: search->after) - origin);
	return error;
}

static struct sonde_error *file_missing(struct debug *debug, const char *file)
{
	struct suggestion near = { .typed = basename(file) };

	vector_for_each(unit, &debug->index.units)
		suggestion_offer(&near, basename(dwarf_diename(unit) ?: ""));
	return error_new(ERROR_NOT_FOUND, "%s has no code from a source file called '%s'%s",
			 debug->code->path, file, suggestion_text(&near));
}

static void units_search(struct line_search *search)
{
	const char *extension = strrchr(search->file, '.') ?: "";

	search->has_file = false;
	/* Decoding all of a kernel's line tables takes gigabytes, and a .c file is its own unit. */
	vector_for_each(unit, &search->debug->index.units)
		if (!strcmp(extension, ".c") &&
		    !strcmp(basename(dwarf_diename(unit) ?: ""), basename(search->file)))
			unit_search(search, unit);
	if (!search->has_file)
		vector_for_each(unit, &search->debug->index.units)
			unit_search(search, unit);
}

struct sonde_error *debug_line(struct debug *debug, const char *file, uint64_t line,
			       const struct warnings *warnings, scope_vector *scopes)
{
	struct line_search search = { .debug = debug,
				      .file = file,
				      .line = (int64_t)MIN(line, INT32_MAX) };

	dwarf_index_list_units(&debug->index);
	units_search(&search);
	candidates_choose(&search, warnings, scopes);
	if (search.unreadable && !scopes->count)
		return error_new(ERROR_UNSUPPORTED, "libdw cannot read the lines of %s: %s",
				 debug->code->path, search.unreadable);
	if (search.unreadable)
		warn_user(
			warnings,
			"libdw cannot read all lines of %s, so copies of this one may be missed: %s",
			debug->code->path, search.unreadable);
	if (scopes->count)
		return NULL;
	if (!search.has_file)
		return file_missing(debug, file);
	search.wants_nearest = true;
	units_search(&search);
	return line_missing(&search, "@", 0);
}

bool debug_has_source(struct debug *debug, const char *file)
{
	struct line_search search = { .debug = debug, .file = file, .wants_nearest = true };

	dwarf_index_list_units(&debug->index);
	units_search(&search);
	return search.has_file;
}

/* Go declares no line, but gives that of its heading to a real function's entry. 0 if unknown. */
static int64_t heading_line(struct scope *function)
{
	uint64_t declared = die_number_or(&function->function, DW_AT_decl_line, 0);
	int line = 0;

	if (!declared && dwarf_tag(&function->function) == DW_TAG_subprogram)
		dwarf_lineno(dwarf_getsrc_die(&function->unit, function->address), &line);
	return declared ? (int64_t)MIN(declared, INT32_MAX) : MAX(line, 0);
}

/* The line is sought in a whole unit, since the compiler may have split the function. */
struct sonde_error *debug_relative_line(const scope_vector *functions, uint64_t lines,
					const struct warnings *warnings, scope_vector *scopes)
{
	struct line_search search = {};
	Dwarf_Die *unit = NULL;
	int64_t start = 0;

	vector_for_each(function, functions) {
		const char *file = die_declared_file(&function->function);
		void *origin = die_origin(&function->function).addr;

		/* A function's heading has no code of its own, and stands for its entry. */
		if (!lines)
			vector_push(scopes, *function);
		if (!lines ||
		    (unit && origin == search.origin && unit->addr == function->unit.addr))
			continue;
		start = heading_line(function);
		if (!file || !start)
			return error_new(ERROR_NOT_FOUND, NO_HEADING);
		unit = &function->unit;
		search = (struct line_search){ .debug = function->debug,
					       .file = file,
					       .line = start + (int64_t)MIN(lines, INT32_MAX),
					       .origin = origin };
		unit_search(&search, unit);
		candidates_choose(&search, warnings, scopes);
	}
	if (scopes->count)
		return NULL;
	if (!unit)
		return error_new(ERROR_NOT_FOUND, NO_HEADING);
	search.wants_nearest = true;
	unit_search(&search, unit);
	return line_missing(&search, "@+", start);
}
