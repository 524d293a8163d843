/* The files that traced processes have mapped, kept open for as long as their addresses matter. */
#pragma once

#include "base/map.h"
#include "symbols/line_reader.h"

#define BUILD_ID_SIZE_MAX 20

/* The kernel gives a file's build id where it can read one, and otherwise its inode. */
struct file_identity {
	uint64_t device, inode, generation;
	uint8_t build_id[BUILD_ID_SIZE_MAX];
	uint32_t build_id_size;
};

/* Where a file was seen, which is where to look for it. */
struct sighting {
	int pid, parent;
	uint64_t start, end;
};

struct mapped_file {
	struct mapped_files *set;
	unsigned users;
	uint64_t idle_since;
	struct elf_file *elf; /* NULL while it is not found */
	int sought_by;	      /* the process through which it was last looked for */

	struct arena arena;
	struct map names;   /* file offset -> struct code_name */
	struct map steps;   /* file offset -> the unwinder's rule */
	struct map sources; /* file offset -> struct code_source */
	struct source_lines lines;

	/* Together the key. */
	struct file_identity identity;
	char path[];
};

/* A zeroed set is empty. */
struct mapped_files {
	struct map files;
	VECTOR(struct elf_file *) symbol_files;
	unsigned open_count;
	bool keeps_mangling;
	const struct line_reader *line_reader; /* may be NULL */
	const struct warnings *warnings;
};

struct code_name {
	const char *symbol; /* demangled; NULL if unknown */
	uint64_t offset;
};

/* A name is printed with every frame, so a file must not choose its size. */
#define CODE_NAME_MAX 8192
const char *code_name_limit(struct arena *arena, const char *name);

/* Adds a file whose symbols serve any mapped file of the same build id. */
struct sonde_error *mapped_files_add_symbols(struct mapped_files *set, const char *path);

bool mapped_files_have_symbols(struct mapped_files *set, const struct elf_file *file);

/* Closes files that nobody has mapped for a while, and the oldest if there are many. */
void mapped_files_trim(struct mapped_files *set, uint64_t now);
void mapped_files_free(struct mapped_files *set);

/* Each get or hold is matched by a release. The last two take NULL. */
struct mapped_file *mapped_file_get(struct mapped_files *set, const struct file_identity *identity,
				    const char *path);
struct mapped_file *mapped_file_hold(struct mapped_file *file);
void mapped_file_release(struct mapped_file *file);

/* Opens the file unless it is open. Returns whether it is. */
bool mapped_file_open(struct mapped_file *file, const struct sighting *sighting);

/* The same before it is needed, in case it is deleted by then; unless many are open already. */
void mapped_file_open_early(struct mapped_file *file, const struct sighting *sighting);

/* The file must be open. */
struct code_name mapped_file_name(struct mapped_file *file, uint64_t offset);

struct code_source {
	struct frame frame;
	bool is_python_loop;
};

/* The same with all that debug data adds. It lasts as long as the file. */
const struct code_source *mapped_file_source(struct mapped_file *file, uint64_t offset);
