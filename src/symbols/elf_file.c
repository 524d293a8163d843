/* Opens ELF files, and reads their segments and sections. */
#include "symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/file.h"

#define SECTION_SIZE_MAX (1ULL << 30)
#define NOTES_SIZE_MAX (1 << 20)
#define SECTIONS_MAX 65000
#define DYNAMIC_ENTRIES_MAX 4096

struct sonde_error *file_open_in_root(const char *root, const char *path, int *fd)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	AUTO_CLOSE int directory = -1, handle = -1;
	AUTO_FREE char *reopen = NULL;
	struct stat status;

	if (!root || !*root)
		return file_open_regular(AT_FDCWD, path, fd);
	directory = open(root, O_PATH | O_CLOEXEC);
	if (directory >= 0)
		handle = (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
	if (handle < 0 || fstat(handle, &status))
		return error_errno(errno, "cannot open %s in %s", path, root);
	if (!S_ISREG(status.st_mode))
		return error_new(ERROR_OTHER, "%s in %s is not a regular file", path, root);
	reopen = memory_printf("/proc/self/fd/%d", handle);
	return file_open_regular(AT_FDCWD, reopen, fd);
}

/* libelf allocates for every section that the header claims, so look before it does. */
static bool section_count_is_sane(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header = {};
	uint64_t count = 0;

	if (pread(fd, &header, sizeof(header), 0) < 0)
		return false;
	/* A count of 0 says that the first section's size holds the real one. */
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32) {
		if (!header.narrow.e_shnum && header.narrow.e_shoff)
			return pread(fd, &count, 4,
				     (off_t)(header.narrow.e_shoff +
					     offsetof(Elf32_Shdr, sh_size))) < 0 ||
			       count <= SECTIONS_MAX;
	} else if (!header.wide.e_shnum && header.wide.e_shoff) {
		return pread(fd, &count, 8,
			     (off_t)(header.wide.e_shoff + offsetof(Elf64_Shdr, sh_size))) < 0 ||
		       count <= SECTIONS_MAX;
	}
	return true;
}

/* libdw reads all of a file's notes to find the build id, whatever sizes they claim. */
static bool notes_are_sane(const struct elf_file *file)
{
	if (elf_file_has_sections(file))
		return elf_section_data(elf_file_section(file, ".note.gnu.build-id", NULL)) ||
		       elf_section_data(elf_file_section(file, ".notes", NULL)) ||
		       elf_section_data(elf_file_section(file, ".note", NULL));
	vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_NOTE && segment->p_filesz > NOTES_SIZE_MAX)
			return false;
	return true;
}

static struct sonde_error *headers_read(struct elf_file *file)
{
	const void *build_id = NULL;
	ssize_t id_size;

	if (fstat(file->fd, &file->status))
		return error_errno(errno, "cannot examine %s", file->path);
	/* A mapped file that shrinks raises SIGBUS, so map only what none but root can change. */
	file->is_mapped = !file->status.st_uid && !(file->status.st_mode & (S_IWGRP | S_IWOTH));

	elf_version(EV_CURRENT);
	if (section_count_is_sane(file->fd))
		file->elf =
			elf_begin(file->fd, file->is_mapped ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header) ||
	    file->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return error_new(ERROR_CORRUPT, "%s is not an ELF program or library", file->path);
	file->is_32bit = file->header.e_ident[EI_CLASS] == ELFCLASS32;
	for (int i = 0; i < file->header.e_phnum; i++) {
		if (file->header.e_phnum == PN_XNUM ||
		    !gelf_getphdr(file->elf, i, vector_push(&file->segments, (GElf_Phdr){})))
			return error_new(ERROR_CORRUPT, "%s is cut short or corrupt", file->path);
	}
	if (!notes_are_sane(file))
		return NULL;
	id_size = dwelf_elf_gnu_build_id(file->elf, &build_id);
	file->build_id = build_id;
	file->build_id_size = id_size > 1 && id_size <= 64 ? id_size : 0;
	return NULL;
}

struct sonde_error *elf_file_adopt(int fd, const char *root, const char *path,
				   struct elf_file **opened)
{
	AUTO_ELF_FILE struct elf_file *file = memory_new(struct elf_file);

	file->fd = fd;
	file->root = arena_strdup(&file->arena, root ?: "");
	file->path = arena_strdup(&file->arena, path);
	TRY(headers_read(file));
	*opened = TAKE(file);
	return NULL;
}

struct sonde_error *elf_file_open(const char *root, const char *path, struct elf_file **file)
{
	int fd = -1;

	TRY(file_open_in_root(root, path, &fd));
	return elf_file_adopt(fd, root, path, file);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_file_close(file->debug);
	if (file->cfi)
		dwarf_cfi_end(file->cfi);
	dwarf_end(file->frames);
	if (file->dynamic)
		vector_free(&file->dynamic->needed);
	vector_free(&file->segments);
	vector_free(&file->dynamic_symbols.list);
	vector_free(&file->symbols.list);
	vector_free(&file->by_address);
	elf_end(file->elf);
	fd_close(&file->fd);
	arena_free(&file->arena);
	free(file);
}

bool elf_file_is_same(const struct elf_file *a, const struct elf_file *b)
{
	return a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino;
}

static const GElf_Phdr *segment_at(const struct elf_file *file, uint64_t address)
{
	vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

static const GElf_Phdr *segment_of_type(const struct elf_file *file, uint32_t type)
{
	vector_for_each(segment, &file->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	const GElf_Phdr *segment = segment_at(file, address);

	if (segment)
		*offset = address - segment->p_vaddr + segment->p_offset;
	return segment && *offset < (uint64_t)file->status.st_size;
}

bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	vector_for_each(segment, &file->segments) {
		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool elf_file_is_code(const struct elf_file *file, uint64_t address)
{
	const GElf_Phdr *segment = segment_at(file, address);

	return segment && (segment->p_flags & PF_X);
}

Elf_Data *elf_file_chunk(struct elf_file *file, uint64_t address, uint64_t size, Elf_Type type)
{
	const GElf_Phdr *segment = segment_at(file, address);
	uint64_t offset;

	if (!elf_file_offset(file, address, &offset) || size > SECTION_SIZE_MAX ||
	    size > segment->p_filesz - (address - segment->p_vaddr))
		return NULL;
	return elf_getdata_rawchunk(file->elf, (int64_t)offset, size, type);
}

bool elf_file_read(const struct elf_file *file, uint64_t address, void *bytes, size_t size)
{
	uint64_t offset;

	return elf_file_offset(file, address, &offset) &&
	       pread(file->fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

bool elf_file_has_sections(const struct elf_file *file)
{
	return elf_nextscn(file->elf, NULL);
}

/* UPX signs its own header, which follows the program headers. */
bool elf_file_is_packed(const struct elf_file *file)
{
	char start[1024];
	ssize_t size = elf_file_has_sections(file) ? 0 : pread(file->fd, start, sizeof(start), 0);

	return size > 0 && memmem(start, size, "UPX!", 4);
}

static const void *bytes_at(struct elf_file *file, uint64_t address, uint64_t size)
{
	Elf_Data *data = elf_file_chunk(file, address, size, ELF_T_BYTE);

	return data ? data->d_buf : NULL;
}

/* A section whose header is sound. Nothing that sonde reads this way is ever compressed. */
static bool section_is_sane(Elf_Scn *section)
{
	GElf_Shdr header;

	return section && gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
	       header.sh_size <= SECTION_SIZE_MAX && !(header.sh_flags & SHF_COMPRESSED);
}

Elf_Data *elf_section_data(Elf_Scn *section)
{
	Elf_Data *data = section_is_sane(section) ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf ? data : NULL;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	GElf_Shdr unwanted;
	size_t names;

	header = header ?: &unwanted;
	if (elf_getshdrstrndx(file->elf, &names) || !section_is_sane(elf_getscn(file->elf, names)))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    !strcmp(elf_strptr(file->elf, names, header->sh_name) ?: "", name))
			return section;
	}
	return NULL;
}

static const char *string_in(const char *strings, uint64_t size, uint64_t at)
{
	return strings && at < size && memchr(strings + at, 0, size - at) ? strings + at : NULL;
}

static void dynamic_read(struct elf_file *file, Elf_Data *entries, struct dynamic *dynamic)
{
	uint64_t address = 0, size = 0;
	GElf_Dyn entry;
	int count = 0;

	for (; count < DYNAMIC_ENTRIES_MAX && gelf_getdyn(entries, count, &entry) && entry.d_tag;
	     count++) {
		if (entry.d_tag == DT_STRTAB)
			address = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_STRSZ)
			size = entry.d_un.d_val;
	}
	const char *strings = bytes_at(file, address, size);

	for (int i = 0; i < count && gelf_getdyn(entries, i, &entry); i++) {
		const char *text = string_in(strings, size, entry.d_un.d_val);

		if (entry.d_tag == DT_NEEDED && text)
			vector_push(&dynamic->needed, text);
		else if (entry.d_tag == DT_SONAME)
			dynamic->soname = text;
		else if (entry.d_tag == DT_RPATH)
			dynamic->rpath = text;
		else if (entry.d_tag == DT_RUNPATH)
			dynamic->runpath = text;
	}
}

static Elf_Data *dynamic_entries(struct elf_file *file)
{
	const GElf_Phdr *table = segment_of_type(file, PT_DYNAMIC);

	return table ? elf_file_chunk(file, table->p_vaddr, table->p_filesz, ELF_T_DYN) : NULL;
}

const struct dynamic *elf_file_dynamic(struct elf_file *file)
{
	const GElf_Phdr *linker = segment_of_type(file, PT_INTERP);

	if (file->dynamic)
		return file->dynamic;
	file->dynamic = arena_new(&file->arena, struct dynamic);
	file->dynamic->entries = dynamic_entries(file);
	if (file->dynamic->entries)
		dynamic_read(file, file->dynamic->entries, file->dynamic);
	if (linker)
		file->dynamic->interpreter = string_in(
			bytes_at(file, linker->p_vaddr, linker->p_filesz), linker->p_filesz, 0);
	return file->dynamic;
}

uint64_t elf_file_dynamic_value(struct elf_file *file, int64_t tag)
{
	Elf_Data *entries = elf_file_dynamic(file)->entries;
	GElf_Dyn entry;

	for (int i = 0; i < DYNAMIC_ENTRIES_MAX && gelf_getdyn(entries, i, &entry) && entry.d_tag;
	     i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

Dwarf_CFI *elf_file_cfi(struct elf_file *file)
{
	/* With no sections to go by, libdw takes the rest of the file for the table. */
	if (!file->has_sought_cfi &&
	    (elf_file_has_sections(file)
		     ? elf_section_data(elf_file_section(file, ".eh_frame", NULL)) != NULL
		     : (uint64_t)file->status.st_size <= SECTION_SIZE_MAX))
		file->cfi = dwarf_getcfi_elf(file->elf);
	file->has_sought_cfi = true;
	return file->cfi;
}

/* libdw unpacks every debug section of a file at once, so it is not asked without need. */
static Dwarf_CFI *debug_cfi(struct elf_file *file)
{
	if (!file)
		return NULL;
	if (!file->has_sought_frames &&
	    (elf_file_section(file, ".debug_frame", NULL) ||
	     elf_file_section(file, ".zdebug_frame", NULL)) &&
	    elf_file_unpack(file))
		file->frames = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	file->has_sought_frames = true;
	return dwarf_getcfi(file->frames);
}

/*
 * A linker leaves the rules of a discarded function at address 0, from where they may reach code.
 */
static Dwarf_Frame *rules_find(const struct elf_file *file, Dwarf_CFI *cfi, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *rules = NULL;
	Dwarf_Addr start = 0;

	if (dwarf_cfi_addrframe(cfi, address, &rules))
		return NULL;
	dwarf_frame_info(rules, &start, NULL, NULL);
	return elf_file_is_code(file, start) ? TAKE(rules) : NULL;
}

Dwarf_Frame *elf_file_unwind_rules(struct elf_file *file, uint64_t address)
{
	Dwarf_Frame *rules = rules_find(file, elf_file_cfi(file), address);

	rules = rules ?: rules_find(file, debug_cfi(file), address);
	return rules ?: rules_find(file, debug_cfi(elf_file_debug(file)), address);
}

static bool read_int32s(struct elf_file *file, uint64_t address, int32_t pair[2])
{
	return elf_file_read(file, address, pair, 2 * sizeof(*pair));
}

/* .eh_frame_hdr is a count and a sorted table of (function, FDE), as every linker encodes it. */
bool elf_file_unwind_range(struct elf_file *file, uint64_t address, uint64_t *start, uint64_t *end)
{
	const GElf_Phdr *segment = segment_of_type(file, PT_GNU_EH_FRAME);
	const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
				  DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	uint64_t base = segment ? segment->p_vaddr : 0, low = 0, high;
	int32_t pair[2], range[2];

	if (!segment || !read_int32s(file, base, pair) || memcmp(pair, usual, sizeof(usual)) != 0 ||
	    !read_int32s(file, base + 4, pair))
		return false;
	for (high = (uint32_t)pair[1]; high - low > 1;) {
		uint64_t middle = (low + high) / 2;

		if (!read_int32s(file, base + 12 + middle * 8, pair))
			return false;
		*(base + pair[0] <= address ? &low : &high) = middle;
	}
	if (!read_int32s(file, base + 12 + low * 8, pair) ||
	    !read_int32s(file, base + pair[1] + 8, range))
		return false;
	*start = base + pair[0];
	*end = *start + (uint32_t)range[1];
	return base + pair[1] + 8 + range[0] == *start && *start <= address && address < *end;
}
