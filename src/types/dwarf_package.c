/*
 * Reads DWARF packages, of GNU's version 2 and of DWARF 5.
 *
 * libdw before 0.191 knows only .dwo files, and opens them itself by the name in the skeleton. So
 * the package's sections are copied once into a file in memory. For each unit, that file gets a
 * table of sections that covers just the unit's share of each, which makes it the unit's .dwo.
 */
#include "types/dwarf_package.h"

#include <gelf.h>
#include <sys/mman.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"
#include "types/dwarf_die.h"

#define INDEX_SECTION ".debug_cu_index"
#define COLUMNS_MAX 8

/* The sections that a unit needs, and their numbers in an index of each version; 0 if shared. */
static const struct {
	const char *name;
	uint32_t gnu_id, dwarf5_id;
} kinds[] = {
	{ ".debug_info.dwo", 1, 1 },	    { ".debug_abbrev.dwo", 3, 3 },
	{ ".debug_line.dwo", 4, 4 },	    { ".debug_loc.dwo", 5, 0 },
	{ ".debug_loclists.dwo", 0, 5 },    { ".debug_rnglists.dwo", 0, 8 },
	{ ".debug_str_offsets.dwo", 6, 6 }, { ".debug_str.dwo", 0, 0 },
};

/* The index goes on with the slots' unit ids and rows, the columns' ids, offsets and sizes. */
struct index_header {
	uint32_t version, columns, units, slots;
};

struct dwarf_package {
	int fd;
	Elf64_Ehdr header;
	Elf64_Shdr sections[ARRAY_SIZE(kinds) + 2]; /* the null one, `kinds`, and their names */
	uint64_t end;				    /* of what the file holds so far */

	struct index_header index;
	const uint8_t *column_ids;
	struct map rows; /* a unit's id -> its row of offsets */
};

static uint32_t word_at(const uint8_t *words, size_t index)
{
	uint32_t word;

	memcpy(&word, words + index * sizeof(word), sizeof(word));
	return word;
}

static Elf_Data *section_read(Elf *elf, const char *name)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
		    strcmp(elf_strptr(elf, names, header.sh_name) ?: "", name) != 0)
			continue;
		if ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0)
			return NULL;
		return elf_getdata(section, NULL);
	}
	return NULL;
}

static bool index_read(struct dwarf_package *package, const Elf_Data *data)
{
	struct index_header *index = &package->index;

	if (!data || data->d_size < sizeof(*index))
		return false;
	memcpy(index, data->d_buf, sizeof(*index));
	if ((index->version != 2 && index->version != 5) || index->columns > COLUMNS_MAX ||
	    sizeof(*index) + 12ULL * index->slots + 4 * (2ULL * index->units + 1) * index->columns >
		    data->d_size)
		return false;
	const uint8_t *ids = (uint8_t *)data->d_buf + sizeof(*index);
	const uint8_t *rows = ids + 8ULL * index->slots;

	package->column_ids = rows + 4ULL * index->slots;
	for (size_t slot = 0; slot < index->slots; slot++) {
		uint64_t id, row = word_at(rows, slot);

		memcpy(&id, ids + slot * sizeof(id), sizeof(id));
		if (row && row <= index->units)
			map_put(&package->rows, id,
				(void *)(package->column_ids + 4 * row * index->columns));
	}
	return true;
}

/* Returns where in the file the bytes went, or 0. */
static uint64_t file_append(struct dwarf_package *package, const void *bytes, size_t size)
{
	uint64_t start = ALIGN_UP(package->end, 8);

	for (size_t done = 0; done < size;) {
		ssize_t written = pwrite(package->fd, (const char *)bytes + done, size - done,
					 (off_t)(start + done));

		if (written <= 0)
			return 0;
		done += written;
	}
	package->end = start + size;
	return start;
}

static bool sections_copy(struct dwarf_package *package, Elf *elf)
{
	AUTO_BUFFER struct buffer names = {};
	Elf64_Shdr *section = &package->sections[1];

	buffer_add(&names, "", 1);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++, section++) {
		Elf_Data *data = section_read(elf, kinds[i].name);

		if (!data || !data->d_size)
			continue;
		*section =
			(Elf64_Shdr){ names.size, SHT_PROGBITS,
				      .sh_offset = file_append(package, data->d_buf, data->d_size),
				      .sh_size = data->d_size };
		buffer_add(&names, kinds[i].name, strlen(kinds[i].name) + 1);
		if (!section->sh_offset)
			return false;
	}
	*section = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
				 .sh_offset = file_append(package, names.bytes, names.size),
				 .sh_size = names.size };
	return section->sh_offset;
}

struct dwarf_package *dwarf_package_open(Elf *elf)
{
	struct dwarf_package *package = memory_new(struct dwarf_package);

	*package = (struct dwarf_package){
		.fd = memfd_create("sonde-dwp", MFD_CLOEXEC),
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_REL,
			    .e_version = EV_CURRENT,
			    .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = ARRAY_SIZE(package->sections),
			    .e_shstrndx = ARRAY_SIZE(package->sections) - 1 },
		.end = sizeof(Elf64_Ehdr),
	};
	if (index_read(package, section_read(elf, INDEX_SECTION)) && sections_copy(package, elf))
		return package;
	dwarf_package_close(package);
	return NULL;
}

void dwarf_package_close(struct dwarf_package *package)
{
	if (!package)
		return;
	close(package->fd);
	map_free(&package->rows);
	free(package);
}

/* Makes the file in memory the .dwo of the unit that has this row of the index. */
static bool unit_present(struct dwarf_package *package, const uint8_t *row)
{
	const struct index_header *index = &package->index;
	Elf64_Shdr sections[ARRAY_SIZE(package->sections)];

	memcpy(sections, package->sections, sizeof(sections));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		uint32_t id = index->version == 5 ? kinds[i].dwarf5_id : kinds[i].gnu_id;

		for (size_t column = 0; id && column < index->columns; column++) {
			if (word_at(package->column_ids, column) != id)
				continue;
			uint64_t offset = word_at(row, column);
			uint64_t size =
				word_at(row, column + (size_t)index->units * index->columns);

			if (offset + size > sections[i + 1].sh_size)
				return false;
			sections[i + 1].sh_offset += offset;
			sections[i + 1].sh_size = size;
		}
	}
	package->header.e_shoff = file_append(package, sections, sizeof(sections));
	return package->header.e_shoff &&
	       pwrite(package->fd, &package->header, sizeof(package->header), 0) > 0;
}

/* The data of the section that holds a string of libdw's. */
static Elf_Data *section_around(Elf *elf, const char *string)
{
	static const char *const names[] = { ".debug_str", ".zdebug_str", ".debug_line_str" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		Elf_Data *data = section_read(elf, names[i]);

		if (data && (uintptr_t)string - (uintptr_t)data->d_buf < data->d_size)
			return data;
	}
	return NULL;
}

bool dwarf_package_join(struct dwarf_package *package, Dwarf_Die *skeleton, Dwarf_Die *split)
{
	const char *name = die_split_name(skeleton);
	Elf_Data *strings = section_around(dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu)), name);
	uint64_t id = 0;

	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	const uint8_t *row = map_get(&package->rows, id);

	if (!row || !strings || !unit_present(package, row))
		return false;
	/* For the one call that opens the .dwo, libdw sees strings in which its name is ours. */
	AUTO_FREE char *path = memory_printf("/proc/self/fd/%d", package->fd);
	AUTO_FREE char *stand_in = memory_alloc(strings->d_size + strlen(path) + 1);
	char *real = strings->d_buf;

	memcpy(stand_in + (name - real), path, strlen(path) + 1);
	strings->d_buf = stand_in;
	bool failed = dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, split, NULL, NULL, NULL);

	strings->d_buf = real;
	return !failed && split->addr;
}
