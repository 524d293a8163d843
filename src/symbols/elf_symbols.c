/* Reads the symbols of an ELF file: its two tables, their versions and its relocations. */
#include <string.h>

#include "base/map.h"
#include "symbols/go_table.h"

#define VERSION_HIDDEN 0x8000
#define VERSIONS_MAX 4096
#define VERSIONS_SIZE_MAX 65536
#define SYMBOLS_MAX (1 << 24)
#define ENCLOSING_MAX 16 /* how many smaller symbols may lie inside another */

struct strings {
	const char *bytes;
	size_t size;
};

static struct strings strings_of(const Elf_Data *data)
{
	if (!data || !data->d_size || ((char *)data->d_buf)[data->d_size - 1])
		return (struct strings){};
	return (struct strings){ data->d_buf, data->d_size };
}

/* Only the hash tables say how many dynamic symbols there are. GNU's last chain ends with them. */
static uint64_t dynamic_symbol_count(struct elf_file *file)
{
	uint64_t plain = elf_file_dynamic_value(file, DT_HASH);
	uint64_t gnu = elf_file_dynamic_value(file, DT_GNU_HASH);
	struct {
		uint32_t bucket_count, first, filter_size, shift;
	} header;
	uint32_t last = 0, hash = 0;

	if (plain && elf_file_read(file, plain + 4, &last, sizeof(last)))
		return last;
	if (!gnu || !elf_file_read(file, gnu, &header, sizeof(header)))
		return 0;

	uint64_t start = gnu + sizeof(header) + header.filter_size * (file->is_32bit ? 4ULL : 8ULL);
	const Elf_Data *buckets =
		elf_file_chunk(file, start, header.bucket_count * 4ULL, ELF_T_WORD);

	for (uint32_t i = 0; buckets && i < header.bucket_count; i++)
		last = MAX(last, ((const uint32_t *)buckets->d_buf)[i]);
	if (!buckets || last < header.first)
		return header.first;
	while (!(hash & 1) && last < SYMBOLS_MAX &&
	       elf_file_read(file, start + buckets->d_size + (last - header.first) * 4ULL, &hash,
			     sizeof(hash)))
		last++;
	return last;
}

static Elf_Data *dynamic_table(struct elf_file *file, int64_t tag, uint64_t size, Elf_Type type)
{
	uint64_t address = elf_file_dynamic_value(file, tag);

	return address && size ? elf_file_chunk(file, address, size, type) : NULL;
}

/* The tables of versions are chains with no stated size, so they may fill their segment. */
static Elf_Data *dynamic_versions(struct elf_file *file, int64_t tag, Elf_Type type)
{
	uint64_t address = elf_file_dynamic_value(file, tag), size = 0;

	vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			size = segment->p_vaddr + segment->p_filesz - address;
	return dynamic_table(file, tag, MIN(size, VERSIONS_SIZE_MAX), type);
}

/* What a section of this type would hold, found as the dynamic linker finds it. */
static Elf_Data *dynamic_of_type(struct elf_file *file, uint32_t type, struct strings *strings)
{
	*strings = strings_of(
		dynamic_table(file, DT_STRTAB, elf_file_dynamic_value(file, DT_STRSZ), ELF_T_BYTE));
	switch (type) {
	case SHT_DYNSYM:
		return dynamic_table(
			file, DT_SYMTAB,
			gelf_fsize(file->elf, ELF_T_SYM, dynamic_symbol_count(file), EV_CURRENT),
			ELF_T_SYM);
	case SHT_GNU_versym:
		return dynamic_table(file, DT_VERSYM,
				     dynamic_symbol_count(file) * sizeof(GElf_Versym), ELF_T_HALF);
	case SHT_GNU_verdef:
		return dynamic_versions(file, DT_VERDEF, ELF_T_VDEF);
	case SHT_GNU_verneed:
		return dynamic_versions(file, DT_VERNEED, ELF_T_VNEED);
	default:
		return NULL;
	}
}

static Elf_Data *section_of_type(struct elf_file *file, uint32_t type, struct strings *strings)
{
	GElf_Shdr header;

	if (!elf_file_has_sections(file))
		return dynamic_of_type(file, type, strings);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		*strings = strings_of(elf_section_data(elf_getscn(file->elf, header.sh_link)));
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
static void versions_read(struct elf_file *file, struct map *versions)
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
		go_table_symbols(file, table);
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

static void relocations_add(Elf_Data *data, relocation_vector *relocations)
{
	GElf_Rela full;
	GElf_Rel plain;

	for (int i = 0; relocations->count < SYMBOLS_MAX && gelf_getrela(data, i, &full); i++)
		vector_push(relocations, full);
	for (int i = 0; relocations->count < SYMBOLS_MAX && gelf_getrel(data, i, &plain); i++)
		vector_push(relocations, (GElf_Rela){ plain.r_offset, plain.r_info, 0 });
}

void elf_file_relocations(struct elf_file *file, relocation_vector *relocations)
{
	static const int tags[][2] = { { DT_RELA, DT_RELASZ },
				       { DT_REL, DT_RELSZ },
				       { DT_JMPREL, DT_PLTRELSZ } };
	GElf_Shdr header;

	for (size_t i = 0; !elf_file_has_sections(file) && i < ARRAY_SIZE(tags); i++)
		relocations_add(dynamic_table(file, tags[i][0],
					      elf_file_dynamic_value(file, tags[i][1]),
					      file->is_32bit ? ELF_T_REL : ELF_T_RELA),
				relocations);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC &&
		    (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
			relocations_add(elf_section_data(section), relocations);
}

const char *elf_file_relocated_name(struct elf_file *file, const GElf_Rela *relocation)
{
	struct strings strings = {};
	Elf_Data *symbols = section_of_type(file, SHT_DYNSYM, &strings);
	GElf_Sym raw;

	if (!gelf_getsym(symbols, (int)GELF_R_SYM(relocation->r_info), &raw))
		return "";
	return string_at(&strings, raw.st_name) ?: "";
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
