/* Opens DWARF, and finds the function and the blocks around an address. */
#include "dwarf/scope.h"

#include <elfutils/libdwelf.h>

#include "base/buffer.h"
#include "dwarf/wide_lines.h"
#include "symbols/demangle.h"

#define DEBUG_SIZE_MAX (8ULL << 30)
#define EMPTY_INDEX_SIZE 16

/* libdw reads and unpacks every section at once. */
static bool has_dwarf_of_sane_size(struct elf_file *file)
{
	uint64_t total = 0;
	GElf_Shdr header;

	if (!elf_file_section(file, ".debug_info", NULL) &&
	    !elf_file_section(file, ".zdebug_info", NULL) &&
	    !elf_file_section(file, ".debug_info.dwo", NULL) &&
	    !elf_file_section(file, ".debug_str", NULL))
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Chdr packed = {};

		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
		    (header.sh_flags & SHF_ALLOC))
			continue;
		if (header.sh_size > DEBUG_SIZE_MAX)
			return false;
		if (header.sh_flags & SHF_COMPRESSED)
			gelf_getchdr(section, &packed);
		total += MIN(MAX(header.sh_size, packed.ch_size), DEBUG_SIZE_MAX);
	}
	return total < DEBUG_SIZE_MAX;
}

static Dwarf *dwarf_open(const struct elf_file *file)
{
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);

	/* libdw's own handler exits. */
	if (dwarf)
		dwarf_new_oom_handler(dwarf, memory_exhausted);
	return dwarf;
}

/* Left to itself, libdw would open whatever the file names, in sonde's own root. */
static bool shared_open(struct debug *debug, const struct elf_file *data,
			const struct warnings *warnings)
{
	const char *name;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(debug->index.dwarf, &name, &id);

	if (size <= 0)
		return !size;
	if (name[0] != '/')
		name = arena_printf(&debug->index.arena, "%s/%s", debug->index.folder, name);
	debug->shared_file = elf_file_by_build_id(data->root, name, id, size);
	if (debug->shared_file && has_dwarf_of_sane_size(debug->shared_file) &&
	    elf_file_unpack(debug->shared_file))
		debug->shared = dwarf_open(debug->shared_file);
	if (debug->shared)
		dwarf_setalt(debug->index.dwarf, debug->shared);
	else
		warn_user(
			warnings,
			"the debug data in %s cannot be read without %s, which dwz made and which is missing or of another build",
			data->path, name);
	return debug->shared;
}

/* A package is named after the program, and lies beside it or beside its debug file. */
static void package_open(struct debug *debug, const struct elf_file *file)
{
	AUTO_FREE char *real = *file->root ? NULL : realpath(file->path, NULL);
	AUTO_FREE char *path = memory_printf("%s.dwp", real ?: file->path);

	if (debug->package_file)
		return;
	error_free(elf_file_open(file->root, path, &debug->package_file));
	if (debug->package_file && has_dwarf_of_sane_size(debug->package_file) &&
	    elf_file_unpack(debug->package_file))
		debug->index.package = dwarf_package_open(debug->package_file->elf);
}

static void splits_open(struct debug *debug, struct elf_file *data, const struct warnings *warnings)
{
	GElf_Shdr types;

	package_open(debug, debug->code);
	package_open(debug, data);
	dwarf_index_list_units(&debug->index);
	if (debug->index.missing_split)
		warn_user(
			warnings,
			"part of the debug data of %s was split off into %s, which is missing, of another build or made with gcc's -fdebug-types-section, and is not in %s.dwp; its variables, lines and inlined copies are not known",
			debug->code->path, debug->index.missing_split, basename(debug->code->path));
	if (debug->index.package &&
	    elf_file_section(debug->package_file, ".debug_tu_index", &types) &&
	    types.sh_size > EMPTY_INDEX_SIZE)
		warn_user(
			warnings,
			"sonde cannot read the type units in %s, so their types are not known; keep the .dwo files in its place, or build without -fdebug-types-section",
			debug->package_file->path);
}

/* libdw passes over a section that libelf cannot unpack, as if the file did not have it. */
static bool can_unpack(struct elf_file *data, const struct warnings *warnings)
{
	if (elf_file_unpack(data))
		return true;
	warn_user(warnings, "the debug data in %s is damaged, or compressed by an unknown method",
		  data->path);
	return false;
}

struct debug *debug_open(struct elf_file *code, struct elf_file *data,
			 const struct warnings *warnings)
{
	Dwarf *dwarf = data && has_dwarf_of_sane_size(data) && can_unpack(data, warnings)
			       ? dwarf_open(data)
			       : NULL;
	struct debug *debug;

	if (!dwarf)
		return NULL;
	wide_lines_repair(data);

	AUTO_FREE char *real = *data->root ? NULL : realpath(data->path, NULL);
	const char *path = real ?: data->path;

	debug = memory_new(struct debug);
	*debug = (struct debug){ .code = code, .index.dwarf = dwarf, .types.index = &debug->index };
	debug->index.folder = arena_strndup(&debug->index.arena, path, basename(path) - path);
	if (!shared_open(debug, data, warnings)) {
		debug_close(debug);
		return NULL;
	}
	/* A split unit keeps its addresses in this section. */
	if (elf_file_section(data, ".debug_addr", NULL))
		splits_open(debug, data, warnings);
	return debug;
}

void debug_close(struct debug *debug)
{
	if (!debug)
		return;
	dwarf_types_free(&debug->types);
	map_free(&debug->censuses);
	dwarf_end(debug->index.dwarf);
	dwarf_package_close(debug->index.package);
	elf_file_close(debug->package_file);
	dwarf_index_free(&debug->index);
	dwarf_end(debug->shared);
	elf_file_close(debug->shared_file);
	free(debug);
}

/* The linker moves the functions that it discards to address 0 or 1, where they overlap others. */
bool die_covers(Dwarf_Die *die, uint64_t address)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start > 1 && start <= address && address < end)
			return true;
	return false;
}

/* Of a function in several parts, compilers list the one with the entry first. */
bool die_entry(Dwarf_Die *function, uint64_t *address)
{
	Dwarf_Addr base, end;

	return !dwarf_entrypc(function, address) ||
	       dwarf_ranges(function, 0, &base, address, &end) > 0;
}

/* libdw cannot read the extent of a unit that was split off into a .dwo file. */
bool unit_may_cover(Dwarf_Die *unit, uint64_t address)
{
	uint8_t type = 0;

	dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
	return type == DW_UT_split_compile || die_covers(unit, address);
}

bool unit_is_gcc(Dwarf_Die *unit)
{
	return !strncmp(die_string(unit, DW_AT_producer) ?: "", "GNU ", 4);
}

/* A lambda's or nested function's entry lies inside that of a function that does not cover it. */
static bool function_find(Dwarf_Die *parent, uint64_t address, bool nested, int depth,
			  Dwarf_Die *found)
{
	if (depth > DIE_DEPTH_MAX)
		return false;
	die_for_each_child(die, parent) {
		int tag = dwarf_tag(die);

		if (tag == DW_TAG_subprogram && die_covers(die, address)) {
			*found = *die;
			return true;
		}
		if ((nested || tag == DW_TAG_namespace) &&
		    function_find(die, address, nested, depth + 1, found))
			return true;
	}
	return false;
}

static bool unit_has(struct scope *scope, Dwarf_Die *unit)
{
	scope->unit = *unit;
	return function_find(unit, scope->address, false, 0, &scope->frame) ||
	       function_find(unit, scope->address, true, 0, &scope->frame);
}

static bool frame_find(struct scope *scope)
{
	struct dwarf_index *index = &scope->debug->index;
	Dwarf_Die unit;

	/* The table of addresses is quick, but clang and Go write none. */
	if (dwarf_addrdie(index->dwarf, scope->address, &unit) && unit_has(scope, &unit))
		return true;
	dwarf_index_list_units(index);
	vector_for_each(each, &index->units)
		if (unit_may_cover(each, scope->address) && unit_has(scope, each))
			return true;
	return false;
}

static bool block_find(Dwarf_Die *parent, uint64_t address, int depth, die_vector *dies)
{
	uint64_t entry;

	if (depth > DIE_DEPTH_MAX)
		return false;
	die_for_each_child(die, parent) {
		int tag = dwarf_tag(die);

		if (tag != DW_TAG_lexical_block && tag != DW_TAG_inlined_subroutine)
			continue;
		vector_push(dies, *die);
		if (block_find(die, address, depth + 1, dies) || die_covers(die, address) ||
		    (!dwarf_entrypc(die, &entry) && entry == address))
			return true;
		dies->count--;
	}
	return false;
}

void dies_around(Dwarf_Die *parent, uint64_t address, die_vector *dies)
{
	block_find(parent, address, 0, dies);
}

bool scope_at(struct debug *debug, uint64_t address, bool outermost, struct scope *scope)
{
	AUTO_VECTOR die_vector dies = {};
	uint64_t entry;

	*scope = (struct scope){ .debug = debug, .address = address, .site_address = address };
	if (!frame_find(scope)) {
		scope->unit = (Dwarf_Die){};
		return false;
	}
	scope->function = scope->frame;
	scope->is_entry = die_entry(&scope->frame, &entry) && entry == address;
	if (!outermost)
		dies_around(&scope->frame, address, &dies);
	vector_for_each(die, &dies)
		if (dwarf_tag(die) == DW_TAG_inlined_subroutine)
			scope->function = *die;
	return true;
}

const char *die_function_name(struct debug *debug, Dwarf_Die *function)
{
	const char *symbol = die_string(function, DW_AT_linkage_name),
		   *name = dwarf_diename(function) ?: "?";
	Dwarf_Die declaration = die_origin(function);
	AUTO_FREE Dwarf_Die *scopes = NULL;

	if (symbol && symbol_is_mangled(symbol))
		return demangle(&debug->index.arena, symbol, false);
	if (!language_is_cpp(die_language(function)))
		return name;
	/* gcc gives no symbol for a function that is private to its file. */
	die_follow(&declaration, DW_AT_specification, &declaration);
	for (int i = 1, count = dwarf_getscopes_die(&declaration, &scopes); i < count; i++)
		if (tag_is_container(dwarf_tag(&scopes[i])) && dwarf_diename(&scopes[i]))
			name = arena_printf(&debug->index.arena, "%s::%s",
					    dwarf_diename(&scopes[i]), name);
	return name;
}

const char *scope_name(struct scope *scope)
{
	return die_function_name(scope->debug, &scope->function);
}
