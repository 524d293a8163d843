/* Decides whether a file's DWARF is cheap enough to read for the lines of frames. */
#include "symbols/line_reader.h"

#include "base/text.h"

/* About a quarter of a second's work. */
#define READ_SIZE_MAX (256ULL << 20)
#define UNPACKING_COST 4 /* of a byte, against reading one */

bool elf_file_has_dwarf(const struct elf_file *file)
{
	return file && (elf_file_section(file, ".debug_info", NULL) ||
			elf_file_section(file, ".zdebug_info", NULL));
}

/* libdw loads every section at once, which is free only for one that is mapped as it is. */
static uint64_t reading_cost(const struct elf_file *file)
{
	uint64_t cost = 0;
	size_t names = 0;

	elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		GElf_Chdr packed = {};

		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;

		const char *name = elf_strptr(file->elf, names, header.sh_name) ?: "";
		uint64_t size = MIN(header.sh_size, (uint64_t)UINT32_MAX);

		if (header.sh_flags & SHF_COMPRESSED && size <= READ_SIZE_MAX &&
		    gelf_getchdr(section, &packed))
			cost += MIN(packed.ch_size, (uint64_t)UINT32_MAX) * UNPACKING_COST;
		else if (header.sh_flags & SHF_COMPRESSED || starts_with(name, ".zdebug_"))
			cost += size * UNPACKING_COST * UNPACKING_COST;
		else if (!file->is_mapped && starts_with(name, ".debug_"))
			cost += size;
	}
	return cost;
}

void source_lines_open(struct source_lines *lines, const struct line_reader *reader,
		       struct elf_file *code, struct elf_file *data, bool is_given,
		       const struct warnings *warnings)
{
	if (!reader || !data || lines->index || lines->tried == data)
		return;
	*lines = (struct source_lines){ reader, .tried = data };
	if (!elf_file_has_dwarf(data))
		return;
	if (is_given || reading_cost(data) <= READ_SIZE_MAX)
		lines->index = reader->open(code, data, warnings);
	else
		warn_user(
			warnings,
			"the frames of %s have no lines, as its debug data is too large to read unasked; to wait for it, pass -s %s",
			code->path, data->path);
}

void source_lines_find(const struct source_lines *lines, uint64_t address, struct frame *frame)
{
	if (lines->index)
		lines->reader->find(lines->index, address, frame);
}

void source_lines_close(struct source_lines *lines)
{
	if (lines->index)
		lines->reader->close(lines->index);
}
