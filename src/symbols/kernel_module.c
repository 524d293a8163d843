/*
 * Finds the file that has a loaded module's DWARF, and links it in memory. A module is a
 * relocatable object, so its DWARF has neither addresses nor references until its relocations are
 * applied.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/kernel_image.h"

#define SMALL_FILE_SIZE_MAX 4096
#define LIST_SIZE_MAX (64 << 20)

/* Linking a file of this size takes about a quarter of a second. */
#define QUICK_SIZE_MAX (128 << 20)

/* The module's file below /lib/modules/RELEASE, without a suffix for compression; or NULL. */
static const char *installed_path(struct arena *arena, const char *release, const char *module)
{
	AUTO_BUFFER struct buffer list = {};
	AUTO_ERROR struct sonde_error *error =
		file_read(AT_FDCWD, arena_printf(arena, "/lib/modules/%s/modules.dep", release),
			  LIST_SIZE_MAX, &list);
	char *rest = error ? NULL : (char *)buffer_string(&list);

	for (char *line; (line = strsep(&rest, "\n"));) {
		char *suffix = strstr(line, ".ko");
		size_t at = 0;

		if (!suffix)
			continue;
		*suffix = '\0';
		const char *name = basename(line);

		/* The kernel writes a dash in a module's name as an underscore. */
		while (name[at] && module[at] == (name[at] == '-' ? '_' : name[at]))
			at++;
		if (!name[at] && !module[at])
			return arena_printf(arena, "%s.ko", line);
	}
	return NULL;
}

static struct sonde_error *notes_read(const char *module, struct buffer *notes)
{
	AUTO_FREE char *path = memory_printf("/sys/module/%s/notes/.note.gnu.build-id", module);

	return file_read(AT_FDCWD, path, SMALL_FILE_SIZE_MAX, notes);
}

static struct elf_file *file_find(const char *module)
{
	static const char *const places[][2] = { { "/usr/lib/debug/lib/modules", "" },
						 { "/usr/lib/debug/lib/modules", ".debug" },
						 { "/lib/modules", "" } };
	AUTO_ARENA struct arena arena = {};
	AUTO_BUFFER struct buffer notes = {};
	AUTO_ERROR struct sonde_error *error = notes_read(module, &notes);
	struct utsname system;
	size_t size = 0;
	const void *id = error ? NULL : kernel_build_id_find(&notes, &size);

	if (!id)
		return NULL;
	uname(&system);

	struct elf_file *file =
		elf_file_by_build_id("", arena_printf(&arena, "./%s.ko", module), id, size);
	const char *path = file ? NULL : installed_path(&arena, system.release, module);

	for (size_t i = 0; !file && path && i < ARRAY_SIZE(places); i++)
		file = elf_file_by_build_id("",
					    arena_printf(&arena, "%s/%s/%s%s", places[i][0],
							 system.release, path, places[i][1]),
					    id, size);
	return file;
}

static const char *section_name(struct elf_file *file, const GElf_Shdr *header)
{
	size_t names;

	return elf_getshdrstrndx(file->elf, &names)
		       ? ""
		       : elf_strptr(file->elf, names, header->sh_name) ?: "";
}

/* Where the kernel has put a section, or 0. */
static uint64_t section_address(const char *module, const char *section)
{
	AUTO_FREE char *path = memory_printf("/sys/module/%s/sections/%s", module, section);
	AUTO_BUFFER struct buffer text = {};
	AUTO_ERROR struct sonde_error *error =
		strchr(section, '/') ? NULL : file_read(AT_FDCWD, path, SMALL_FILE_SIZE_MAX, &text);

	return error ? 0 : strtoull(buffer_string(&text), NULL, 16);
}

/* The bytes that a relocation fills with an address or an offset; 0 for any other. */
static size_t relocation_size(uint32_t type)
{
	if (type == R_X86_64_64 || type == R_AARCH64_ABS64)
		return 8;
	return type == R_X86_64_32 || type == R_AARCH64_ABS32 ? 4 : 0;
}

static Elf_Data *plain_data(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) ||
	    (header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0))
		return NULL;
	return elf_getdata(section, NULL);
}

/* `addresses` has one for each of `count` sections. */
static bool relocations_apply(struct elf_file *file, Elf_Scn *table, const GElf_Shdr *header,
			      const uint64_t *addresses, size_t count)
{
	Elf_Data *relocations = plain_data(table);
	Elf_Data *symbols = plain_data(elf_getscn(file->elf, header->sh_link));
	Elf_Data *data = plain_data(elf_getscn(file->elf, header->sh_info));
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!relocations || !symbols || !data || !data->d_buf)
		return false;
	/* The file may be mapped, and read-only. */
	data->d_buf = arena_copy(&file->arena, data->d_buf, data->d_size);
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		size_t size = relocation_size(GELF_R_TYPE(relocation.r_info));

		if (!gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) ||
		    size > data->d_size || relocation.r_offset > data->d_size - size)
			return false;

		uint64_t value = symbol.st_value + relocation.r_addend +
				 (symbol.st_shndx < count ? addresses[symbol.st_shndx] : 0);

		memcpy((char *)data->d_buf + relocation.r_offset, &value, size);
	}
	return true;
}

static bool module_link(struct elf_file *file, const char *module)
{
	GElf_Shdr header;
	size_t count;

	if (file->header.e_type != ET_REL || elf_getshdrnum(file->elf, &count) ||
	    !elf_file_unpack(file))
		return false;

	uint64_t *addresses = arena_array(&file->arena, uint64_t, count);

	for (size_t i = 1; i < count; i++) {
		if (!gelf_getshdr(elf_getscn(file->elf, i), &header) ||
		    !(header.sh_flags & SHF_ALLOC))
			continue;
		addresses[i] = section_address(module, section_name(file, &header));
		/* Code is read through the segments, of which a relocatable object has none. */
		if (addresses[i] && header.sh_type == SHT_PROGBITS &&
		    header.sh_flags & SHF_EXECINSTR)
			vector_push(&file->segments, (GElf_Phdr){ .p_type = PT_LOAD,
								  .p_flags = PF_R | PF_X,
								  .p_offset = header.sh_offset,
								  .p_vaddr = addresses[i],
								  .p_filesz = header.sh_size,
								  .p_memsz = header.sh_size });
	}
	for (Elf_Scn *table = NULL; (table = elf_nextscn(file->elf, table));)
		if (gelf_getshdr(table, &header) && header.sh_type == SHT_RELA &&
		    starts_with(section_name(file, &header), ".rela.debug_") &&
		    !relocations_apply(file, table, &header, addresses, count))
			return false;
	return true;
}

struct elf_file *kernel_module_open(const char *module)
{
	AUTO_ELF_FILE struct elf_file *file = file_find(module);

	return file && elf_file_section(file, ".debug_info", NULL) && module_link(file, module)
		       ? TAKE(file)
		       : NULL;
}

struct elf_file *kernel_module_open_small(const char *module, const struct warnings *warnings)
{
	AUTO_ELF_FILE struct elf_file *file = file_find(module);

	if (!file || !elf_file_section(file, ".debug_info", NULL))
		return NULL;
	if (file->status.st_size <= QUICK_SIZE_MAX)
		return module_link(file, module) ? TAKE(file) : NULL;
	warn_user(warnings, "the frames of the module %s have no lines, as %s is too large to read",
		  module, file->path);
	return NULL;
}

void kernel_module_identify(const char *module, struct buffer *key)
{
	error_free(notes_read(module, key));
	buffer_printf(key, "%s %jx", module, (uintmax_t)section_address(module, ".text"));
}
