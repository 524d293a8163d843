/*
 * Finds gcc's section anchors on arm64.
 *
 * gcc lays out the variables that a source file has in one section as a block. It puts an anchor
 * at the block's start, and any others more than a page apart. The symbol table still shows the
 * blocks: under the name of each source file, $x marks the start of its code and $d of its data.
 */
#include "symbols/anchor.h"

#include <string.h>

#include "symbols/instructions.h"

struct mark {
	uint64_t address, section_end;
	unsigned source; /* counts the source files */
	bool is_code;
};

typedef VECTOR(struct mark) mark_vector;

static void marks_read(struct elf_file *file, mark_vector *marks)
{
	GElf_Shdr table, section;
	Elf_Data *data = elf_section_data(elf_file_section(file, ".symtab", &table));
	unsigned source = 0;
	GElf_Sym symbol;

	for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, table.sh_link, symbol.st_name) ?: "";

		source += GELF_ST_TYPE(symbol.st_info) == STT_FILE;
		if (name[0] == '$' && (name[1] == 'x' || name[1] == 'd') &&
		    gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &section) &&
		    (section.sh_flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC)
			vector_push(marks, (struct mark){ symbol.st_value,
							  section.sh_addr + section.sh_size, source,
							  name[1] == 'x' });
	}
}

static int mark_compare(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* The start of the only block of the code's source file that reaches into the page; or 0. */
static uint64_t block_find(const mark_vector *marks, uint64_t user, uint64_t page, uint64_t size)
{
	const struct mark *code = NULL;
	uint64_t found = 0, next = UINT64_MAX;

	vector_for_each(mark, marks)
		if (mark->is_code && mark->address <= user)
			code = mark;
	for (size_t i = marks->count; code && i--;) {
		const struct mark *mark = &marks->items[i];

		if (i + 1 < marks->count && mark[1].address > mark->address)
			next = mark[1].address;
		uint64_t end = MIN(next, mark->section_end);

		if (mark->is_code || mark->source != code->source || end <= page ||
		    mark->address >= page + ARM64_PAGE_SIZE || mark->address + size > end)
			continue;
		if (found)
			return 0;
		found = mark->address;
	}
	return found;
}

uint64_t anchor_resolve(struct elf_file *file, uint64_t user, uint64_t page, uint64_t offset,
			unsigned size)
{
	AUTO_VECTOR mark_vector marks = {};

	if (!elf_file_section(file, ".symtab", NULL))
		file = elf_file_debug(file);
	/* The assembler marks data where it aligns it, so a block of bytes may have no mark. */
	if (!file || size < 2)
		return 0;
	marks_read(file, &marks);
	if (!marks.count)
		return 0;
	qsort(marks.items, marks.count, sizeof(*marks.items), mark_compare);

	uint64_t start = block_find(&marks, user, page, offset + size);
	const struct symbol *first = start ? elf_file_symbol_at(file, start) : NULL;

	/* What has no symbol, such as a jump table, is no part of the block and precedes it. */
	if (!first || first->address != start || start + offset - page >= ARM64_PAGE_SIZE)
		return 0;
	return start + offset;
}
