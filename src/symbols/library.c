/* Follows the dynamic linker's rules for a command, and the mappings of a running process. */
#include "symbols/library.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/auxv.h>

#include "arch/arch.h"
#include "base/file.h"
#include "base/map.h"
#include "base/process.h"
#include "base/suggest.h"
#include "base/text.h"
#include "symbols/linker_cache.h"
#include "symbols/mappings.h"

#define LOADED_MAX 1024
#define FOLDERS_MAX 256
#define HWCAPS_FOLDER "/glibc-hwcaps/"
#define DELETED " (deleted)"

/* A file that the program has loaded, or will. It is opened when first needed. */
struct loaded {
	const char *name; /* a process's path for it, or what a command asks for */
	struct elf_file *file;
	bool is_sought, is_deleted;
	bool is_hidden;		       /* `file` is an overlay's copy of what the process runs */
	bool is_unsure;		       /* it may be */
	size_t parent;		       /* which asked for it */
	const struct mapping *mapping; /* a process's, of its code if there is one; or NULL */
};

struct libraries {
	struct arena arena;
	int pid;
	const char *root;
	VECTOR(struct elf_file *) files;
	VECTOR(struct loaded) loaded; /* the first is the program */
	size_t expanded;	      /* how many of those have had their needs added */
	mapping_vector mappings;
	struct linker_cache cache;
	struct sonde_error *process_error;
};

/* What is sought: the file of this very name, or any that the short name fits. */
struct wanted {
	const char *name;
	bool is_exact;
	unsigned machine;
};

static bool name_fits_stem(const char *name, const char *stem)
{
	if (!starts_with(name, stem))
		return false;
	name += strlen(stem);
	if (name[0] == '-' && isdigit((uint8_t)name[1]))
		name += strspn(name, "-0123456789.") - 1;
	return !*name || !strcmp(name, ".so") || starts_with(name, ".so.") ||
	       (name[0] == '.' && strstr(stem, ".so"));
}

/* c fits libc.so.6 and libc-2.31.so; musl's C library is its dynamic linker. */
static bool name_fits(const char *path, const char *name)
{
	const char *file = basename(path);

	if (!strcmp(name, "c") &&
	    (starts_with(file, "ld-musl-") || starts_with(file, "libc.musl-")))
		return true;
	return name_fits_stem(file, name) ||
	       (starts_with(file, "lib") && name_fits_stem(file + 3, name));
}

static struct elf_file *file_keep(struct libraries *libraries, struct elf_file *file)
{
	vector_for_each(kept, &libraries->files) {
		if (file && elf_file_is_same(*kept, file)) {
			elf_file_close(file);
			return *kept;
		}
	}
	return file ? *vector_push(&libraries->files, file) : NULL;
}

/* The linker passes over files for another machine, and so over linker scripts. */
static struct elf_file *file_try(struct libraries *libraries, const char *path, unsigned machine)
{
	AUTO_ELF_FILE struct elf_file *file = NULL;

	error_free(elf_file_open(libraries->root, path, &file));
	if (!file || (machine && (file->header.e_machine != machine ||
				  file->is_32bit != (machine == arch.compat_elf_machine))))
		return NULL;
	return file_keep(libraries, TAKE(file));
}

/* The name of the highest version in a folder that a short name fits. */
static const char *folder_match(struct libraries *libraries, const char *folder, const char *name)
{
	AUTO_CLOSEDIR DIR *directory =
		opendir(arena_printf(&libraries->arena, "%s%s", libraries->root, folder));
	const char *best = NULL;

	for (struct dirent *entry; directory && (entry = readdir(directory));)
		if (strstr(entry->d_name, ".so") && !strstr(entry->d_name, ".debug") &&
		    name_fits(entry->d_name, name) &&
		    (!best || strverscmp(entry->d_name, best) > 0))
			best = arena_strdup(&libraries->arena, entry->d_name);
	return best;
}

static struct elf_file *folder_search(struct libraries *libraries, const char *folder,
				      const struct wanted *wanted)
{
	const char *name =
		wanted->is_exact ? wanted->name : folder_match(libraries, folder, wanted->name);
	struct elf_file *file = NULL;

	if (!name)
		return NULL;
	for (const char *const *level = arch_levels(); !file && *level; level++)
		file = file_try(libraries,
				arena_printf(&libraries->arena, "%s" HWCAPS_FOLDER "%s/%s", folder,
					     *level, name),
				wanted->machine);
	return file
		       ?: file_try(libraries,
				   arena_printf(&libraries->arena, "%s/%s", folder, name),
				   wanted->machine);
}

static const char *multiarch(unsigned machine)
{
	return machine == arch.compat_elf_machine ? arch.compat_multiarch : arch.multiarch;
}

/* The linker takes a program's own folder from /proc/self/exe, with links resolved. */
static const char *origin_of(struct libraries *libraries, const struct elf_file *file)
{
	bool is_command = !libraries->pid && libraries->loaded.count &&
			  libraries->loaded.items[0].file == file;
	AUTO_FREE char *real = is_command ? realpath(file->path, NULL) : NULL;
	const char *path = real ?: file->path;

	return strchr(path, '/') ? arena_strndup(&libraries->arena, path, basename(path) - path - 1)
				 : ".";
}

static const char *tokens_expand(struct libraries *libraries, const char *text,
				 const struct elf_file *owner)
{
	AUTO_BUFFER struct buffer out = {};

	if (!owner || !strchr(text, '$'))
		return *text ? text : ".";
	const char *tokens[][2] = {
		{ "ORIGIN", origin_of(libraries, owner) },
		{ "LIB",
		  arena_printf(&libraries->arena, "lib/%s", multiarch(owner->header.e_machine)) },
		{ "PLATFORM", (const char *)getauxval(AT_PLATFORM) ?: "" },
	};

	while (*text && out.size < PATH_MAX) {
		size_t i = 0, braced = text[0] == '$' && text[1] == '{';

		while (i < ARRAY_SIZE(tokens) &&
		       (*text != '$' ||
			strncmp(text + 1 + braced, tokens[i][0], strlen(tokens[i][0])) != 0))
			i++;
		if (i == ARRAY_SIZE(tokens)) {
			buffer_add_char(&out, *text++);
			continue;
		}
		buffer_add_string(&out, tokens[i][1]);
		text += 1 + braced + strlen(tokens[i][0]);
		text += braced && *text == '}';
	}
	return arena_strdup(&libraries->arena, buffer_string(&out));
}

static struct elf_file *list_search(struct libraries *libraries, const char *list,
				    const struct elf_file *owner, const struct wanted *wanted)
{
	char *rest = list && *list ? arena_strdup(&libraries->arena, list) : NULL;
	struct elf_file *file = NULL;

	for (int i = 0; rest && !file && i < FOLDERS_MAX; i++)
		file = folder_search(libraries,
				     tokens_expand(libraries, strsep(&rest, ":;"), owner), wanted);
	return file;
}

/* Lower is preferred; -1 for a build that this processor cannot run. */
static int level_rank(const char *path)
{
	const char *const *levels = arch_levels(), *level = strstr(path, HWCAPS_FOLDER);
	int rank = 0;

	for (; levels[rank]; rank++)
		if (level &&
		    !strncmp(level + strlen(HWCAPS_FOLDER), levels[rank], strlen(levels[rank])))
			return rank;
	return level ? -1 : rank;
}

static struct elf_file *cache_search(struct libraries *libraries, const struct wanted *wanted)
{
	const struct cached_library *best = NULL;
	struct elf_file *found = NULL, *file;

	if (!libraries->cache.bytes.bytes)
		linker_cache_read(libraries->root, &libraries->cache);
	vector_for_each(entry, &libraries->cache.list) {
		if (best && strcmp(best->name, entry->name) != 0)
			break;
		if (wanted->is_exact ? strcmp(entry->name, wanted->name) != 0
				     : !name_fits(entry->name, wanted->name))
			continue;
		int rank = level_rank(entry->path);

		if (rank >= 0 && (!best || rank < level_rank(best->path)) &&
		    (file = file_try(libraries, entry->path, wanted->machine))) {
			best = entry;
			found = file;
		}
	}
	return found;
}

/* The search of ld.so(8), on behalf of `asker`, which the loaded file `parent` led to. */
static struct elf_file *linker_search(struct libraries *libraries, struct elf_file *asker,
				      size_t parent, const char *name, bool is_exact)
{
	struct wanted wanted = { name, is_exact,
				 asker ? asker->header.e_machine : arch.elf_machine };
	const char *runpath = asker ? elf_file_dynamic(asker)->runpath : NULL;
	struct elf_file *program = libraries->loaded.count ? libraries->loaded.items[0].file : NULL;
	struct elf_file *file = NULL;

	if (strchr(name, '/'))
		return file_try(libraries, tokens_expand(libraries, name, asker), wanted.machine);
	for (struct elf_file *owner = runpath ? NULL : asker; owner && !file;) {
		if (!elf_file_dynamic(owner)->runpath)
			file = list_search(libraries, elf_file_dynamic(owner)->rpath, owner,
					   &wanted);
		owner = owner == program || !program ? NULL : libraries->loaded.items[parent].file;
		parent = owner ? libraries->loaded.items[parent].parent : 0;
	}
	if (!file && !libraries->pid)
		file = list_search(libraries, getenv("LD_LIBRARY_PATH"), program, &wanted);
	file = file ?: list_search(libraries, runpath, asker, &wanted) ?: cache_search(libraries, &wanted);
	return file
		       ?: list_search(libraries,
				      arena_printf(
					      &libraries->arena,
					      "/lib/%s:/usr/lib/%s:/lib64:/usr/lib64:/lib:/usr/lib",
					      multiarch(wanted.machine), multiarch(wanted.machine)),
				      NULL, &wanted);
}

static void loaded_add(struct libraries *libraries, struct loaded loaded)
{
	vector_for_each(known, &libraries->loaded) {
		if (!strcmp(known->name, loaded.name) && known->is_deleted == loaded.is_deleted) {
			if (!known->mapping)
				*known = loaded;
			return;
		}
	}
	if (libraries->loaded.count < LOADED_MAX)
		vector_push(&libraries->loaded, loaded);
}

static void preloads_add(struct libraries *libraries, const char *list)
{
	for (char *rest = list ? arena_strdup(&libraries->arena, list) : NULL; rest;) {
		const char *name = strsep(&rest, ": \t\n");

		if (*name)
			loaded_add(libraries, (struct loaded){ .name = name });
	}
}

static void command_read(struct libraries *libraries, const char *path)
{
	struct elf_file *program = file_try(libraries, path, 0);
	AUTO_BUFFER struct buffer preloads = {};

	/* What a script runs is anyone's guess, so it gets the system's libraries. */
	if (!program)
		return;
	loaded_add(libraries,
		   (struct loaded){ .name = program->path, .file = program, .is_sought = true });
	if (!elf_file_dynamic(program)->interpreter)
		return;
	preloads_add(libraries, getenv("LD_PRELOAD"));
	error_free(file_read(AT_FDCWD, "/etc/ld.so.preload", PATH_MAX, &preloads));
	preloads_add(libraries, buffer_string(&preloads));
}

/* The target of one of procfs's links, which is exact where the text of maps is not. */
static bool link_read(struct libraries *libraries, const char *link, struct loaded *loaded)
{
	char path[PATH_MAX + sizeof(DELETED)];
	ssize_t length = readlink(link, path, sizeof(path)), mark = strlen(DELETED);

	if (length <= 0)
		return false;
	loaded->is_deleted = length > mark && !memcmp(path + length - mark, DELETED, mark);
	loaded->name =
		arena_strndup(&libraries->arena, path, length - (loaded->is_deleted ? mark : 0));
	return true;
}

static const char *mapping_link(struct libraries *libraries, const struct loaded *loaded)
{
	return arena_printf(&libraries->arena, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
			    libraries->pid, loaded->mapping->start, loaded->mapping->end);
}

static struct sonde_error *process_read(struct libraries *libraries)
{
	AUTO_MAP struct map seen = {};
	struct arena *arena = &libraries->arena;
	struct loaded loaded = {};

	libraries->root = arena_printf(arena, "/proc/%d/root", libraries->pid);
	if (!link_read(libraries, arena_printf(arena, "/proc/%d/exe", libraries->pid), &loaded)) {
		struct sonde_error *error =
			error_errno(errno == ENOENT ? ESRCH : errno,
				    "cannot find the program of process %d", libraries->pid);

		return error->code == ERROR_PERMISSION
			       ? error_suffix(error, "run as root or with CAP_SYS_PTRACE")
			       : error;
	}
	loaded_add(libraries, loaded);
	TRY(mappings_read(libraries->pid, &libraries->mappings));
	vector_for_each(mapping, &libraries->mappings) {
		loaded.mapping = mapping;
		if (!mapping->is_code || !mapping->inode ||
		    !link_read(libraries, mapping_link(libraries, &loaded), &loaded))
			continue;
		loaded_add(libraries, loaded);
		map_put(&seen, mapping->inode, mapping);
	}
	/* A file whose code has all been moved to anonymous memory still has its other parts. */
	vector_for_each(mapping, &libraries->mappings) {
		loaded.mapping = mapping;
		if (mapping->inode && !map_get(&seen, mapping->inode) &&
		    mappings_border_copy(&libraries->mappings, mapping) &&
		    link_read(libraries, mapping_link(libraries, &loaded), &loaded))
			loaded_add(libraries, loaded);
	}
	return NULL;
}

static struct elf_file *mapping_open(struct libraries *libraries, struct loaded *loaded)
{
	struct elf_file *file = NULL;
	int fd = -1;

	/* Following the link takes CAP_SYS_ADMIN; the name will do while it is still the file's. */
	if (loaded->mapping)
		error_free(file_open_regular(AT_FDCWD, mapping_link(libraries, loaded), &fd));
	if (fd < 0) {
		file = loaded->is_deleted ? NULL : file_try(libraries, loaded->name, 0);
		loaded->is_unsure = file && overlay_file_is_newer(file->fd, libraries->pid);
		return file;
	}
	loaded->is_hidden = !mapping_follow_overlay(libraries->pid, &libraries->mappings,
						    loaded->mapping, loaded->name, &fd);
	error_free(elf_file_adopt(fd, libraries->root, loaded->name, &file));
	return file_keep(libraries, file);
}

static struct elf_file *loaded_file(struct libraries *libraries, size_t index)
{
	struct loaded *loaded = &libraries->loaded.items[index];
	const struct loaded *parent = &libraries->loaded.items[loaded->parent];

	if (!loaded->is_sought)
		loaded->file = libraries->pid ? mapping_open(libraries, loaded)
					      : linker_search(libraries, parent->file,
							      parent->parent, loaded->name, true);
	loaded->is_sought = true;
	return loaded->file;
}

/* Whether there is an `index`th loaded file. A command's are found breadth first. */
static bool loaded_reach(struct libraries *libraries, size_t index)
{
	while (!libraries->pid && index >= libraries->loaded.count &&
	       libraries->expanded < libraries->loaded.count) {
		size_t parent = libraries->expanded++;
		struct elf_file *file = loaded_file(libraries, parent);

		if (!file)
			continue;
		vector_for_each(name, &elf_file_dynamic(file)->needed)
			loaded_add(libraries, (struct loaded){ .name = *name, .parent = parent });
	}
	return index < libraries->loaded.count;
}

struct elf_file *libraries_nth(struct libraries *libraries, size_t index)
{
	for (size_t i = 0; loaded_reach(libraries, i); i++)
		if (loaded_file(libraries, i) && !index--)
			return loaded_file(libraries, i);
	return NULL;
}

struct elf_file *libraries_needed(struct libraries *libraries, struct elf_file *file,
				  const char *name)
{
	return linker_search(libraries, file, 0, name, true);
}

struct elf_file *libraries_share(struct libraries *libraries, const struct elf_file *file)
{
	int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	struct elf_file *own = NULL;

	if (fd >= 0)
		error_free(elf_file_adopt(fd, file->root, file->path, &own));
	own = file_keep(libraries, own);
	return own && !memcmp(&own->status.st_mtim, &file->status.st_mtim, sizeof(struct timespec))
		       ? own
		       : NULL;
}

struct elf_file *libraries_on_path(struct libraries *libraries, const char *name)
{
	char *rest = arena_strdup(&libraries->arena, getenv("PATH") ?: "/usr/bin:/bin");
	struct elf_file *file = NULL;

	while (rest && !file) {
		const char *folder = strsep(&rest, ":");

		file = file_try(
			libraries,
			arena_printf(&libraries->arena, "%s/%s", *folder ? folder : ".", name), 0);
	}
	return file;
}

static struct elf_file *mapping_named(struct libraries *libraries, const char *path)
{
	for (size_t i = 0; path && i < libraries->loaded.count; i++)
		if (!strcmp(libraries->loaded.items[i].name, path) && loaded_file(libraries, i))
			return loaded_file(libraries, i);
	return NULL;
}

/* What the process has mapped in place of `file`: itself, or what an upgrade has replaced. */
static struct elf_file *mapping_like(struct libraries *libraries, struct elf_file *file)
{
	const char *soname = elf_file_dynamic(file)->soname;
	struct elf_file *mapped, *predecessor = NULL;
	struct loaded resolved = {};

	link_read(libraries, arena_printf(&libraries->arena, "/proc/self/fd/%d", file->fd),
		  &resolved);
	mapped = mapping_named(libraries, resolved.name);
	for (size_t i = 0; !mapped && i < libraries->loaded.count; i++) {
		struct elf_file *other = loaded_file(libraries, i);

		if (other == file)
			mapped = file;
		else if (other && soname && libraries->loaded.items[i].is_deleted &&
			 !strcmp(elf_file_dynamic(other)->soname ?: "", soname))
			predecessor = other;
	}
	return mapped ?: predecessor;
}

/* An absolute path is the process's own if it has such a file, and otherwise sonde's. */
static struct sonde_error *path_find(struct libraries *libraries, const char *path,
				     struct elf_file **found)
{
	struct elf_file *file = NULL;

	if (libraries->pid) {
		AUTO_FREE char *folder = realpath(arena_printf(&libraries->arena, "%.*s.",
							       (int)(basename(path) - path), path),
						  NULL);

		*found = mapping_named(libraries, path)
				 ?: mapping_named(libraries,
						  arena_printf(&libraries->arena, "%s/%s",
							       folder ?: "", basename(path)));
		if (*found)
			return NULL;
		file = path[0] == '/' ? file_try(libraries, path, 0) : NULL;
	}
	if (!file) {
		TRY(elf_file_open(NULL, path, &file));
		file = file_keep(libraries, file);
	}
	*found = libraries->pid ? mapping_like(libraries, file) ?: file : file;
	return NULL;
}

static void short_name_offer(struct suggestion *near, const char *path)
{
	char name[SUGGEST_NAME_MAX];
	const char *file = basename(path), *end = strstr(file, ".so");

	file += end && starts_with(file, "lib") && strncmp(near->typed, "lib", 3) != 0 ? 3 : 0;
	snprintf(name, sizeof(name), "%.*s", (int)(end ? end - file : (ptrdiff_t)strlen(file)),
		 file);
	suggestion_offer(near, name);
}

static struct sonde_error *name_missing(struct libraries *libraries, const char *name)
{
	struct suggestion near = { .typed = name };

	if (!access(name, F_OK))
		return error_new(
			ERROR_NOT_FOUND,
			"no library or program on PATH is called '%s'; for the file in this folder, write ./%s",
			name, name);
	vector_for_each(loaded, &libraries->loaded)
		short_name_offer(&near, loaded->name);
	vector_for_each(entry, &libraries->cache.list)
		short_name_offer(&near, entry->name);
	return error_new(
		ERROR_NOT_FOUND, "no library or program on PATH is called '%s'%s", name,
		near.best[0] && near.distance
			? suggestion_text(&near)
			: "; give the path of its ELF file, or for a tracepoint put t: in front");
}

struct sonde_error *libraries_find(struct libraries *libraries, const char *name,
				   struct elf_file **found, bool *is_loaded)
{
	struct elf_file *file = NULL;

	if (libraries->process_error)
		return error_new(libraries->process_error->code, "%s",
				 libraries->process_error->message);
	if (strchr(name, '/')) {
		TRY(path_find(libraries, name, &file));
	} else {
		for (size_t i = 0; !file && loaded_reach(libraries, i); i++)
			if (name_fits(libraries->loaded.items[i].name, name))
				file = loaded_file(libraries, i);
		file = file ?: linker_search(libraries, libraries_nth(libraries, 0), 0, name, false) ?: libraries_on_path(libraries, name);
		if (!file)
			return name_missing(libraries, name);
	}
	*is_loaded = false;
	vector_for_each(loaded, &libraries->loaded)
		*is_loaded |= loaded->file == file;
	/* A process's own name for a file is the one at the end of all links: python3.11. */
	if (libraries->pid && !*is_loaded) {
		struct elf_file *mapped = mapping_like(libraries, file);

		*is_loaded = mapped;
		file = mapped ?: file;
	}
	*found = file;
	return NULL;
}

/* Two segments may share a page of the file, so the mapping's permissions pick among them. */
static bool mapping_bias(const struct mapping *mapping, const struct elf_file *file, uint64_t *bias)
{
	vector_for_each(segment, &file->segments) {
		if (segment->p_type == PT_LOAD && mapping->is_code == !!(segment->p_flags & PF_X) &&
		    mapping->offset < segment->p_offset + segment->p_filesz) {
			*bias = mapping->start - mapping->offset + segment->p_offset -
				segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool libraries_bias(struct libraries *libraries, const struct elf_file *file, uint64_t *bias)
{
	vector_for_each(loaded, &libraries->loaded)
		if (loaded->file == file && loaded->mapping)
			return mapping_bias(loaded->mapping, file, bias);
	return false;
}

enum code_state libraries_code_state(struct libraries *libraries, const struct elf_file *file,
				     uint64_t offset)
{
	vector_for_each(loaded, &libraries->loaded) {
		if (loaded->file != file || !loaded->mapping)
			continue;
		if (loaded->is_hidden)
			return CODE_HIDDEN;
		if (loaded->is_unsure)
			return CODE_UNSURE;
		return mappings_lack_code(&libraries->mappings, loaded->mapping, offset)
			       ? CODE_MOVED
			       : CODE_MAPPED;
	}
	return CODE_MAPPED;
}

struct libraries *libraries_new(int pid, const char *program)
{
	struct libraries *libraries = memory_new(struct libraries);

	libraries->pid = pid ? process_live_thread(pid) : 0;
	libraries->root = "";
	if (pid)
		libraries->process_error = process_read(libraries);
	else if (program)
		command_read(libraries, program);
	return libraries;
}

void libraries_free(struct libraries *libraries)
{
	if (!libraries)
		return;
	vector_for_each(file, &libraries->files)
		elf_file_close(*file);
	vector_free(&libraries->files);
	vector_free(&libraries->loaded);
	vector_free(&libraries->mappings);
	linker_cache_free(&libraries->cache);
	error_free(libraries->process_error);
	arena_free(&libraries->arena);
	free(libraries);
}

bool library_is_stub(struct elf_file *file)
{
	static const char *const stubs[] = { "libpthread.so.0", "libdl.so.2", "librt.so.1",
					     "libutil.so.1", "libanl.so.1" };
	bool is_listed = false;

	for (size_t i = 0; i < ARRAY_SIZE(stubs); i++)
		is_listed |= !strcmp(elf_file_dynamic(file)->soname ?: "", stubs[i]);
	if (is_listed)
		vector_for_each(symbol, &elf_file_dynamic_symbols(file)->list)
			if (strstr(symbol->name, "_version_placeholder"))
				return true;
	return false;
}
