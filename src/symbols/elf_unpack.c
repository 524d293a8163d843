/* Unpacks the debug sections that zstd has compressed. */
#include <zstd.h>

#include "symbols/elf_file.h"

#define COMPRESSION_ZSTD 2 /* which older headers do not name */
#define UNPACKED_SIZE_MAX (8ULL << 30)

/* Leaves the section as libelf's elf_compress() would: with plain data, and without its flag. */
static bool section_unpack(struct elf_file *file, Elf_Scn *section, GElf_Shdr *header, size_t size)
{
	size_t skip = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);

	if (!data || !raw || data->d_size < skip)
		return false;
	void *plain = arena_alloc(&file->arena, size);

	if (ZSTD_decompress(plain, size, (char *)data->d_buf + skip, data->d_size - skip) != size)
		return false;
	header->sh_flags &= ~SHF_COMPRESSED;
	header->sh_size = size;
	if (!gelf_update_shdr(section, header))
		return false;
	/* Newer versions of libdw read the raw data. */
	data->d_buf = raw->d_buf = plain;
	data->d_size = raw->d_size = size;
	data->d_type = raw->d_type = ELF_T_BYTE;
	return true;
}

bool elf_file_unpack(struct elf_file *file)
{
	uint64_t room = UNPACKED_SIZE_MAX;
	GElf_Shdr header;
	GElf_Chdr packed;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
		    header.sh_size > UNPACKED_SIZE_MAX || !gelf_getchdr(section, &packed) ||
		    packed.ch_type == ELFCOMPRESS_ZLIB)
			continue;
		if (packed.ch_type != COMPRESSION_ZSTD || packed.ch_size > room ||
		    !section_unpack(file, section, &header, packed.ch_size))
			return false;
		room -= packed.ch_size;
	}
	return true;
}
