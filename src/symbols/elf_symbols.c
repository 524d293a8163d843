/* Reads the symbols of an ELF file: its two tables, their versions, and Go's own table. */
#include <string.h>

#include "base/map.h"
#include "symbols/elf_file.h"

#define VERSION_HIDDEN 0x8000
#define VERSIONS_MAX 4096
#define SYMBOLS_MAX (1 << 24)
#define ENCLOSING_MAX 16 /* how many smaller symbols may lie inside another */

struct strings {
	const char *bytes;
	size_t size;
};

static Elf_Data *section_of_type(const struct elf_file *file, uint32_t type,
				 struct strings *strings)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		Elf_Data *linked = elf_section_data(elf_getscn(file->elf, header.sh_link));

		*strings = (struct strings){};
		if (linked && linked->d_size && !((char *)linked->d_buf)[linked->d_size - 1])
			*strings = (struct strings){ linked->d_buf, linked->d_size };
		return elf_section_data(section);
	}
	return NULL;
}

static char *string_at(const struct strings *strings, size_t at)
{
	return at < strings->size && strings->bytes[at] ? (char *)strings->bytes + at : NULL;
}

static void version_add(struct map *versions, unsigned index, char *name)
{
	if (name && index > VER_NDX_GLOBAL)
		map_put(versions, index, name);
}

/* The names of the versions that a file defines and needs, by index. */
static void versions_read(const struct elf_file *file, struct map *versions)
{
	struct strings strings = {};
	Elf_Data *data = section_of_type(file, SHT_GNU_verdef, &strings);
	GElf_Verdef definition;
	GElf_Verdaux name;
	GElf_Verneed library;
	GElf_Vernaux need;
	int left = VERSIONS_MAX;

	for (uint32_t at = 0; left-- > 0 && gelf_getverdef(data, (int)at, &definition);
	     at += definition.vd_next) {
		if (gelf_getverdaux(data, (int)(at + definition.vd_aux), &name))
			version_add(versions, definition.vd_ndx,
				    string_at(&strings, name.vda_name));
		if (!definition.vd_next)
			break;
	}
	data = section_of_type(file, SHT_GNU_verneed, &strings);
	for (uint32_t at = 0; left-- > 0 && gelf_getverneed(data, (int)at, &library);
	     at += library.vn_next) {
		for (uint32_t next = at + library.vn_aux;
		     library.vn_cnt-- && left-- > 0 && gelf_getvernaux(data, (int)next, &need);
		     next += need.vna_next)
			version_add(versions, need.vna_other, string_at(&strings, need.vna_name));
		if (!library.vn_next)
			break;
	}
}

static bool symbol_convert(const struct elf_file *file, const GElf_Sym *raw,
			   const struct strings *strings, struct symbol *symbol)
{
	*symbol = (struct symbol){
		.name = string_at(strings, raw->st_name),
		.address = raw->st_value,
		.size = raw->st_size,
		.type = GELF_ST_TYPE(raw->st_info),
		.is_global = GELF_ST_BIND(raw->st_info) != STB_LOCAL,
		.is_undefined = raw->st_shndx == SHN_UNDEF,
	};
	if (!symbol->name || raw->st_shndx == SHN_ABS)
		return false;
	/* Assembly often leaves its functions without a type. */
	if (symbol->type == STT_NOTYPE && symbol->is_global && !symbol->is_undefined &&
	    elf_file_is_code(file, symbol->address))
		symbol->type = STT_FUNC;
	return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC ||
	       symbol->type == STT_OBJECT || symbol->type == STT_TLS || symbol->is_undefined;
}

const struct symbol_table *elf_file_dynamic_symbols(struct elf_file *file)
{
	struct symbol_table *table = &file->dynamic_symbols;
	AUTO_MAP struct map versions = {};
	struct strings strings = {};
	struct symbol symbol;
	GElf_Sym raw;

	if (table->is_loaded)
		return table;
	table->is_loaded = true;
	Elf_Data *indexes = section_of_type(file, SHT_GNU_versym, &strings);
	Elf_Data *data = section_of_type(file, SHT_DYNSYM, &strings);

	versions_read(file, &versions);
	for (int i = 1; i < SYMBOLS_MAX && gelf_getsym(data, i, &raw); i++) {
		GElf_Versym index = 0;

		if (!symbol_convert(file, &raw, &strings, &symbol))
			continue;
		gelf_getversym(indexes, i, &index);
		symbol.version = map_get(&versions, index & ~VERSION_HIDDEN);
		symbol.is_old = index & VERSION_HIDDEN;
		vector_push(&table->list, symbol);
	}
	return table;
}

/* False if the file has no full table. That one spells a version as NAME@OLD or NAME@@CURRENT. */
static bool symtab_read(struct elf_file *file, struct symbol_table *table)
{
	struct strings strings = {};
	Elf_Data *data = section_of_type(file, SHT_SYMTAB, &strings);
	struct symbol symbol;
	GElf_Sym raw;

	for (int i = 1; i < SYMBOLS_MAX && gelf_getsym(data, i, &raw); i++) {
		if (!symbol_convert(file, &raw, &strings, &symbol) || symbol.is_undefined)
			continue;
		const char *mark = symbol.is_global ? strchr(symbol.name + 1, '@') : NULL;

		if (mark) {
			symbol.is_old = mark[1] != '@';
			symbol.version = mark + (symbol.is_old ? 1 : 2);
			symbol.name = arena_strndup(&file->arena, symbol.name, mark - symbol.name);
		}
		vector_push(&table->list, symbol);
	}
	return data;
}

/* Go's runtime needs its functions' names, so a stripped program still has them. */
static void go_table_read(struct elf_file *file, struct symbol_table *table)
{
	enum {
		GO_1_18 = 0xfffffff0,
		GO_1_20 = 0xfffffff1
	};
	struct {
		uint32_t magic;
		uint8_t padding[3], pointer_size;
		uint64_t count, file_count, text, names, units, files, values, functions;
	} header;
	struct {
		uint32_t start, description, end;
	} row;
	Elf_Data *data =
		elf_section_data(elf_file_section(file, ".gopclntab", NULL)
					 ?: elf_file_section(file, ".data.rel.ro.gopclntab", NULL));

	if (!data || data->d_size < sizeof(header))
		return;
	const char *bytes = data->d_buf;
	uint64_t size = data->d_size;

	memcpy(&header, bytes, sizeof(header));
	if ((header.magic != GO_1_18 && header.magic != GO_1_20) || header.pointer_size != 8 ||
	    header.functions > size || header.names > size || !elf_file_is_code(file, header.text))
		return;
	for (uint64_t i = 0; i < MIN(header.count, SYMBOLS_MAX); i++) {
		uint64_t at = header.functions + i * 8;
		uint32_t name;

		if (at + sizeof(row) > size)
			return;
		memcpy(&row, bytes + at, sizeof(row));
		if (header.functions + row.description + 8 > size)
			return;
		memcpy(&name, bytes + header.functions + row.description + 4, sizeof(name));
		at = header.names + name;
		if (at < size && memchr(bytes + at, 0, size - at))
			vector_push(&table->list,
				    (struct symbol){ .name = bytes + at,
						     .address = header.text + row.start,
						     .size = row.end - row.start,
						     .type = STT_FUNC });
	}
}

const struct symbol_table *elf_file_symbols(struct elf_file *file)
{
	struct symbol_table *table = &file->symbols;

	if (table->is_loaded)
		return table;
	table->is_loaded = true;
	const struct symbol_table *dynamic = elf_file_dynamic_symbols(file);

	vector_for_each(symbol, &dynamic->list)
		if (!symbol->is_undefined)
			vector_push(&table->list, *symbol);
	if (!symtab_read(file, table))
		go_table_read(file, table);
	return table;
}

/* Lower is better: people know malloc rather than __libc_malloc, and free rather than cfree. */
static size_t symbol_obscurity(const struct symbol *symbol)
{
	return (size_t)!symbol->size << 24 | (size_t)!symbol->is_global << 23 |
	       (size_t)symbol->is_old << 22 | MIN(strspn(symbol->name, "_"), 15) << 16 |
	       strnlen(symbol->name, UINT16_MAX);
}

/* By address, and among aliases the best last. */
static int symbol_compare(const void *left, const void *right)
{
	const struct symbol *a = *(const struct symbol **)left, *b = *(const struct symbol **)right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (int)symbol_obscurity(b) - (int)symbol_obscurity(a) ?: strcmp(b->name, a->name);
}

const struct symbol *elf_file_symbol_at(struct elf_file *file, uint64_t address)
{
	const struct symbol_table *table = elf_file_symbols(file);
	size_t low = 0, high;

	if (!file->by_address.count) {
		vector_for_each(symbol, &table->list)
			if (symbol->type != STT_TLS)
				vector_push(&file->by_address, symbol);
		vector_sort(&file->by_address, symbol_compare);
	}
	for (high = file->by_address.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (file->by_address.items[middle]->address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = 1; i <= MIN(low, ENCLOSING_MAX); i++) {
		const struct symbol *symbol = file->by_address.items[low - i];

		if (address - symbol->address < MAX(symbol->size, 1))
			return symbol;
	}
	return NULL;
}

void elf_file_relocations(struct elf_file *file, relocation_vector *relocations)
{
	GElf_Shdr header;
	GElf_Rela full;
	GElf_Rel plain;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
		    (header.sh_type != SHT_RELA && header.sh_type != SHT_REL))
			continue;
		Elf_Data *data = elf_section_data(section);

		for (int i = 0; relocations->count < SYMBOLS_MAX && gelf_getrela(data, i, &full);
		     i++)
			vector_push(relocations, full);
		for (int i = 0; relocations->count < SYMBOLS_MAX && gelf_getrel(data, i, &plain);
		     i++)
			vector_push(relocations, (GElf_Rela){ plain.r_offset, plain.r_info, 0 });
	}
}

uint64_t elf_file_slot(struct elf_file *file, const char *name)
{
	/* 32-bit x86 has the same number for it as x86-64. */
	uint32_t type =
		file->header.e_machine == EM_AARCH64 ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT;
	AUTO_VECTOR relocation_vector relocations = {};
	struct strings strings = {};
	Elf_Data *symbols = section_of_type(file, SHT_DYNSYM, &strings);
	uint64_t address = 0;
	GElf_Sym raw;

	/* The code may use another name for the same variable: __environ for environ. */
	vector_for_each(symbol, &elf_file_dynamic_symbols(file)->list)
		if (!strcmp(symbol->name, name))
			address = symbol->address;
	elf_file_relocations(file, &relocations);
	vector_for_each(relocation, &relocations)
		if (GELF_R_TYPE(relocation->r_info) == type &&
		    gelf_getsym(symbols, (int)GELF_R_SYM(relocation->r_info), &raw) &&
		    (address ? raw.st_value == address
			     : !strcmp(string_at(&strings, raw.st_name) ?: "", name)))
			return relocation->r_offset;
	return 0;
}
