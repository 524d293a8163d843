/* An ELF file that anybody may have written: its segments, symbols and separate debug file. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/vector.h"

/* Addresses are those that the file was linked for, before any load bias. */
struct symbol {
	const char *name;    /* without its version */
	const char *version; /* NULL if it has none */
	uint64_t address, size;
	uint8_t type; /* STT_FUNC, STT_GNU_IFUNC, STT_OBJECT or STT_TLS */
	bool is_global;
	bool is_old; /* a version other than the one that new programs are linked to */
	bool is_undefined;
};

struct symbol_table {
	VECTOR(struct symbol) list;
	bool is_loaded;
};

/* What the dynamic linker reads. */
struct dynamic {
	const char *soname, *rpath, *runpath, *interpreter; /* each may be NULL */
	VECTOR(const char *) needed;
	Elf_Data *entries;
};

struct elf_file {
	const char *root; /* "", or the folder that `path` is relative to: "/proc/PID/root" */
	const char *path;
	int fd;
	struct stat status;
	Elf *elf;
	GElf_Ehdr header;
	bool is_32bit;
	bool is_mapped; /* or else libelf reads a section whole when it is first used */
	VECTOR(GElf_Phdr) segments;
	const uint8_t *build_id;
	size_t build_id_size; /* 0 if it has none */

	/* Read when first asked for, through the functions below. */
	struct arena arena;
	struct symbol_table dynamic_symbols, symbols;
	VECTOR(const struct symbol *) by_address;
	struct dynamic *dynamic;
	struct elf_file *debug;
	Dwarf_CFI *cfi;
	Dwarf *frames; /* only for .debug_frame */
	const struct go_table *go;
	bool has_sought_local_debug, has_sought_debug, has_sought_cfi, has_sought_frames,
		has_sought_go;
};

/* `root` may be NULL. Links in `path` cannot lead out of it. */
struct sonde_error *elf_file_open(const char *root, const char *path, struct elf_file **file);

/* The same for a regular file that is already open. Takes over `fd`, even when it fails. */
struct sonde_error *elf_file_adopt(int fd, const char *root, const char *path,
				   struct elf_file **file);
void elf_file_close(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_close)
#define AUTO_ELF_FILE CLEANUP(elf_file_close_pointer)

/* Opens a regular file as a process whose root is `root` would. */
struct sonde_error *file_open_in_root(const char *root, const char *path, int *fd);

bool elf_file_is_same(const struct elf_file *a, const struct elf_file *b);

/* Between addresses and file offsets. False outside the loaded segments. */
bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address);
bool elf_file_is_code(const struct elf_file *file, uint64_t address);

/*
 * What is loaded at an address. Both fail unless all of it is in the file; a chunk stays with it.
 */
bool elf_file_read(const struct elf_file *file, uint64_t address, void *bytes, size_t size);
Elf_Data *elf_file_chunk(struct elf_file *file, uint64_t address, uint64_t size, Elf_Type type);

/* A program needs none to run, so sstrip and its like remove them. */
bool elf_file_has_sections(const struct elf_file *file);

/* Whether the file holds only UPX's loader, which unpacks the real program into memory. */
bool elf_file_is_packed(const struct elf_file *file);

/* NULL if there is none, or it holds no bytes. `header` may be NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Data *elf_section_data(Elf_Scn *section); /* NULL if it is absent, corrupt or huge */

const struct dynamic *elf_file_dynamic(struct elf_file *file);
uint64_t elf_file_dynamic_value(struct elf_file *file, int64_t tag); /* 0 if it has none */
Dwarf_CFI *elf_file_cfi(struct elf_file *file);			     /* of .eh_frame, or NULL */

/* The unwind rules of .eh_frame, or of .debug_frame here or in the debug file; to be freed. */
Dwarf_Frame *elf_file_unwind_rules(struct elf_file *file, uint64_t address);

/* The extent of the function at `address`, by the unwind tables, which stripped files keep. */
bool elf_file_unwind_range(struct elf_file *file, uint64_t address, uint64_t *start, uint64_t *end);

/* The dynamic symbols, imports included. */
const struct symbol_table *elf_file_dynamic_symbols(struct elf_file *file);

/* All that this very file defines. An exported symbol may be there twice. */
const struct symbol_table *elf_file_symbols(struct elf_file *file);

/* The function or object that holds `address`, by its best-known name; or NULL. */
const struct symbol *elf_file_symbol_at(struct elf_file *file, uint64_t address);

/*
 * The separate file that holds the debug data, or NULL; it belongs to `file`. It is sought by build
 * id, by debug link, on the debuginfod servers of DEBUGINFOD_URLS, and last in MiniDebugInfo.
 */
struct elf_file *elf_file_debug(struct elf_file *file);

/* Whether that file is at hand without asking a server. */
bool elf_file_has_local_debug(struct elf_file *file);

/*
 * Unpacks the sections that zstd has compressed, which libelf before 0.189 cannot, so that libdw
 * can read them. False if a section is damaged, or compressed by an unknown method.
 */
bool elf_file_unpack(struct elf_file *file);

/* The file at `path` if it has this build id, or else the one that is installed under the id. */
struct elf_file *elf_file_by_build_id(const char *root, const char *path, const void *id,
				      size_t size);

typedef VECTOR(GElf_Rela) relocation_vector;

/* Appends those that the dynamic linker applies. 32-bit x86 has no addends: they are given as 0. */
void elf_file_relocations(struct elf_file *file, relocation_vector *relocations);

/* The name of the symbol that one of those refers to, or "". */
const char *elf_file_relocated_name(struct elf_file *file, const GElf_Rela *relocation);

/* The slot through which the file's code finds a variable that another file may override; or 0. */
uint64_t elf_file_slot(struct elf_file *file, const char *name);
