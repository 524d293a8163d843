/* Finds the very file that a process has mapped, even once it is gone, and names places in it. */
#include "symbols/mapped_file.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "symbols/demangle.h"
#include "symbols/go_table.h"
#include "symbols/runtime_hint.h"

/* An open file takes a descriptor, and keeps its file system from being unmounted. */
#define OPEN_EARLY_MAX 256
#define IDLE_MAX 128
#define IDLE_TIME (5 * NS_PER_S)

static size_t key_size(const char *path)
{
	return sizeof(struct file_identity) + strlen(path);
}

struct mapped_file *mapped_file_get(struct mapped_files *set, const struct file_identity *identity,
				    const char *path)
{
	AUTO_FREE struct mapped_file *fresh = memory_alloc(sizeof(*fresh) + strlen(path) + 1);

	fresh->set = set;
	fresh->identity = *identity;
	memcpy(fresh->path, path, strlen(path) + 1);

	struct mapped_file *file = map_get_bytes(&set->files, &fresh->identity, key_size(path));

	if (!file) {
		file = TAKE(fresh);
		map_put_bytes(&set->files, &file->identity, key_size(path), file);
	}
	return mapped_file_hold(file);
}

struct mapped_file *mapped_file_hold(struct mapped_file *file)
{
	if (file)
		file->users++;
	return file;
}

void mapped_file_release(struct mapped_file *file)
{
	if (file && !--file->users)
		file->idle_since = clock_of_events();
}

static void file_free(struct mapped_file *file)
{
	file->set->open_count -= file->elf != NULL;
	source_lines_close(&file->lines);
	elf_file_close(file->elf);
	map_free(&file->sources);
	map_free(&file->names);
	map_free(&file->steps);
	arena_free(&file->arena);
	free(file);
}

static int idle_compare(const void *left, const void *right)
{
	const struct mapped_file *const *a = left, *const *b = right;

	return ((*a)->idle_since > (*b)->idle_since) - ((*a)->idle_since < (*b)->idle_since);
}

void mapped_files_trim(struct mapped_files *set, uint64_t now)
{
	AUTO_VECTOR VECTOR(struct mapped_file *) idle = {};

	map_for_each(entry, &set->files)
		if (!((struct mapped_file *)entry->value)->users)
			vector_push(&idle, entry->value);
	vector_sort(&idle, idle_compare);
	for (size_t i = 0; i < idle.count; i++) {
		struct mapped_file *file = idle.items[i];

		if (idle.count - i <= IDLE_MAX && file->idle_since + IDLE_TIME > now)
			break;
		map_remove_bytes(&set->files, &file->identity, key_size(file->path));
		file_free(file);
	}
}

void mapped_files_free(struct mapped_files *set)
{
	map_for_each(entry, &set->files)
		file_free(entry->value);
	map_free(&set->files);
	vector_for_each(file, &set->symbol_files)
		elf_file_close(*file);
	vector_free(&set->symbol_files);
}

struct sonde_error *mapped_files_add_symbols(struct mapped_files *set, const char *path)
{
	AUTO_ELF_FILE struct elf_file *file = NULL;

	TRY(elf_file_open(NULL, path, &file));
	if (!file->build_id_size)
		return error_new(ERROR_USAGE,
				 "%s has no build id to match it by; link it with --build-id",
				 path);
	vector_push(&set->symbol_files, TAKE(file));
	return NULL;
}

static bool build_id_is(const struct elf_file *file, const uint8_t *id, size_t size)
{
	return size && file->build_id_size == size && !memcmp(file->build_id, id, size);
}

static struct elf_file *symbol_file_find(struct mapped_files *set, const uint8_t *id, size_t size)
{
	vector_for_each(file, &set->symbol_files)
		if (build_id_is(*file, id, size))
			return *file;
	return NULL;
}

bool mapped_files_have_symbols(struct mapped_files *set, const struct elf_file *file)
{
	return symbol_file_find(set, file->build_id, file->build_id_size);
}

/* Keeps `elf` if it is the file. Devices are not compared: stat() gives others on btrfs. */
static bool candidate_take(struct mapped_file *file, struct elf_file *elf)
{
	const struct file_identity *identity = &file->identity;

	if (elf &&
	    (identity->build_id_size ? build_id_is(elf, identity->build_id, identity->build_id_size)
				     : elf->status.st_ino == identity->inode))
		file->elf = elf;
	else
		elf_file_close(elf);
	return file->elf;
}

static bool open_by_path(struct mapped_file *file, const char *root, const char *path)
{
	struct elf_file *elf = NULL;

	error_free(elf_file_open(root, path, &elf));
	return candidate_take(file, elf);
}

static bool open_in_root_of(struct mapped_file *file, int pid)
{
	AUTO_FREE char *root = memory_printf("/proc/%d/root", pid);

	return pid && open_by_path(file, root, file->path);
}

/* This reaches a file that was deleted or replaced, while the process lives. */
static bool open_by_mapping(struct mapped_file *file, const struct sighting *sighting)
{
	int thread = process_live_thread(sighting->pid);
	AUTO_FREE char *root = memory_printf("/proc/%d/root", thread);
	AUTO_FREE char *link = memory_printf("/proc/%d/map_files/%llx-%llx", thread,
					     (unsigned long long)sighting->start,
					     (unsigned long long)sighting->end);
	struct elf_file *elf = NULL;
	int fd = -1;

	error_free(file_open_regular(AT_FDCWD, link, &fd));
	if (fd >= 0)
		error_free(elf_file_adopt(fd, root, file->path, &elf));
	return candidate_take(file, elf);
}

/* Every 64-bit process has the same vDSO as sonde, a whole ELF file whose sections come last. */
static void open_vdso(struct mapped_file *file)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	AUTO_CLOSE int fd = memfd_create("sonde-vdso", MFD_CLOEXEC);

	if (header && fd >= 0 &&
	    write(fd, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize) > 0)
		error_free(elf_file_adopt(fd_take(&fd), NULL, file->path, &file->elf));
}

bool mapped_file_open(struct mapped_file *file, const struct sighting *sighting)
{
	if (file->elf || file->sought_by == sighting->pid)
		return file->elf;
	file->sought_by = sighting->pid;

	const struct elf_file *given =
		symbol_file_find(file->set, file->identity.build_id, file->identity.build_id_size);

	/* A process that is gone most likely shared its mounts with its parent. */
	if (!strcmp(file->path, "[vdso]"))
		open_vdso(file);
	else if (!open_by_path(file, NULL, file->path) && !open_by_mapping(file, sighting) &&
		 !open_in_root_of(file, sighting->pid) &&
		 !open_in_root_of(file, sighting->parent) && given)
		open_by_path(file, NULL, given->path);
	file->set->open_count += file->elf != NULL;
	return file->elf;
}

void mapped_file_open_early(struct mapped_file *file, const struct sighting *sighting)
{
	if (file->set->open_count < OPEN_EARLY_MAX)
		mapped_file_open(file, sighting);
}

static const struct symbol *symbol_find(struct mapped_file *file, uint64_t address)
{
	struct elf_file *other =
		symbol_file_find(file->set, file->elf->build_id, file->elf->build_id_size);
	const struct symbol *symbol = elf_file_symbol_at(file->elf, address);

	if (!symbol && other)
		symbol = elf_file_symbol_at(other, address);
	if (!symbol && (other = elf_file_debug(file->elf)))
		symbol = elf_file_symbol_at(other, address);
	return symbol;
}

const char *code_name_limit(struct arena *arena, const char *name)
{
	if (strnlen(name, CODE_NAME_MAX + 1) <= CODE_NAME_MAX)
		return name;
	return arena_printf(arena, "%.*s...", CODE_NAME_MAX, name);
}

struct code_name mapped_file_name(struct mapped_file *file, uint64_t offset)
{
	struct code_name *name = map_get(&file->names, offset);
	const struct symbol *symbol;
	uint64_t address;

	if (name)
		return *name;
	name = arena_new(&file->arena, struct code_name);
	if (elf_file_address(file->elf, offset, &address) && (symbol = symbol_find(file, address)))
		*name = (struct code_name){
			code_name_limit(&file->arena,
					file->set->keeps_mangling
						? symbol->name
						: demangle(&file->arena, symbol->name, false)),
			address - symbol->address
		};
	map_put(&file->names, offset, name);
	return *name;
}

/* Lines are never worth a download, but a file that was fetched for its symbols serves. */
static void lines_open(struct mapped_file *file)
{
	struct elf_file *elf = file->elf;
	struct elf_file *given = symbol_file_find(file->set, elf->build_id, elf->build_id_size);
	struct elf_file *data = elf_file_has_dwarf(given)	? given
				: elf_file_has_dwarf(elf)	? elf
				: elf_file_has_local_debug(elf) ? elf->debug
								: NULL;

	source_lines_open(&file->lines, file->set->line_reader, elf, data, given,
			  file->set->warnings);
}

static bool is_signal_frame(struct elf_file *elf, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *rules = NULL;
	struct go_frame go;
	bool is_signal = false;

	if (go_table_frame(elf, address, &go))
		return go.is_injected;
	/* A thread in rt_sigreturn stands just past the trampoline. */
	if (!dwarf_cfi_addrframe(elf_file_cfi(elf), address, &rules) ||
	    !dwarf_cfi_addrframe(elf_file_cfi(elf), address - 1, &rules))
		dwarf_frame_info(rules, NULL, NULL, &is_signal);
	return is_signal;
}

const struct code_source *mapped_file_source(struct mapped_file *file, uint64_t offset)
{
	struct code_source *source = map_get(&file->sources, offset);
	uint64_t address, start, end;

	if (source)
		return source;

	struct code_name name = mapped_file_name(file, offset);

	source = arena_new(&file->arena, struct code_source);
	map_put(&file->sources, offset, source);
	source->is_python_loop = runtime_is_python_loop(file->elf, name.symbol);

	struct frame *frame = &source->frame;

	*frame = (struct frame){ name.symbol, name.symbol ? name.offset : offset,
				 .module = file->path };
	if (!elf_file_address(file->elf, offset, &address))
		return source;
	if (!name.symbol && elf_file_unwind_range(file->elf, address, &start, &end))
		frame->function = offset - (address - start);
	frame->interrupts = is_signal_frame(file->elf, address);
	if (file->set->line_reader && !go_table_source(file->elf, address, frame)) {
		if (!file->lines.index)
			lines_open(file);
		source_lines_find(&file->lines, address, frame);
	}
	frame_trim_entry(frame);
	return source;
}
