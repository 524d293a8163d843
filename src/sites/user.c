/* The programs and libraries that a finder has opened. */
#include "sites/user.h"

#include "sites/shared_types.h"

#include "arch/arch.h"
#include "symbols/demangle.h"

#define HUGE_PAGE_SIZE (2U << 20)

void user_free(struct user *user)
{
	if (!user)
		return;
	map_for_each(entry, &user->files) {
		struct user_file *file = entry->value;

		debug_close(file->own);
		debug_close(file->separate);
		linkage_free(&file->linkage);
		shared_types_free(file->shared_types);
		map_free(&file->claims);
		free(file->targets);
	}
	map_free(&user->files);
	libraries_free(user->libraries);
}

static bool file_is_static(struct elf_file *elf)
{
	const struct dynamic *dynamic = elf_file_dynamic(elf);

	return elf->header.e_entry && !dynamic->needed.count && !dynamic->soname;
}

/* A library that defines these functions is a C library, which has them for others. */
static enum copying imports_copying(struct elf_file *elf)
{
	static const struct {
		const char *name;
		enum copying copying;
	} functions[] = {
		{ "mmap", COPYING_BY_MMAP },	     { "mmap64", COPYING_BY_MMAP },
		{ "mprotect", COPYING_BY_ANY_CALL }, { "pkey_mprotect", COPYING_BY_ANY_CALL },
		{ "mremap", COPYING_BY_ANY_CALL },
	};
	enum copying copying = COPYING_UNLIKELY;

	vector_for_each(symbol, &elf_file_dynamic_symbols(elf)->list)
		for (size_t i = 0; symbol->is_undefined && i < ARRAY_SIZE(functions); i++)
			if (!strcmp(symbol->name, functions[i].name))
				copying = MAX(copying, functions[i].copying);
	return copying;
}

/* Guarding against copies costs every process of the machine a little, so it needs a reason. */
static enum copying copying_find(struct user_file *file)
{
	/* What a static program calls cannot be told once it is stripped. Go leaves its code be. */
	if (file_is_static(file->elf))
		return elf_file_section(file->elf, ".go.buildinfo", NULL) ? COPYING_UNLIKELY
									  : COPYING_BY_ANY_CALL;
	/* Any preloaded library may move code to huge pages, if the code can fill or own one. */
	vector_for_each(segment, &file->elf->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    MAX(segment->p_filesz, segment->p_align) >= HUGE_PAGE_SIZE)
			return COPYING_BY_ANY_CALL;

	struct libraries *libraries = file->user->libraries;
	struct elf_file *other = libraries_nth(libraries, 0);
	const struct dynamic *dynamic = elf_file_dynamic(file->elf);
	enum copying copying = imports_copying(file->elf);

	/* A program that another starts, as env and sh do, may be given any library. */
	if (other != file->elf && dynamic->interpreter && !dynamic->soname)
		return COPYING_BY_ANY_CALL;
	/* The traced program may hand its code to a library, or move a library's. */
	for (size_t i = 0; copying != COPYING_BY_ANY_CALL && (other = libraries_nth(libraries, i));
	     i++) {
		enum copying of_other = imports_copying(other);

		if (!i || of_other == COPYING_BY_ANY_CALL)
			copying = MAX(copying, of_other);
	}
	return copying;
}

struct point user_file_point(struct user_file *file)
{
	if (!file->knows_copying)
		file->copying = copying_find(file);
	file->knows_copying = true;
	return (struct point){ POINT_USER,
			       .path = file->attach_path,
			       .file_name = file->elf->path,
			       .file_root = file->elf->root,
			       .copying = file->copying,
			       .file = file };
}

struct user_file *user_file_of(struct user *user, struct elf_file *elf)
{
	struct user_file *file = map_get(&user->files, (uintptr_t)elf);
	struct arena *arena = &user->finder->arena;

	if (file)
		return file;
	file = arena_new(arena, struct user_file);
	/* The offsets are those of the open file, whatever its name may lead to by now. */
	*file = (struct user_file){ .user = user,
				    .elf = elf,
				    .linkage.file = elf,
				    .attach_path =
					    arena_printf(arena, "/proc/self/fd/%d", elf->fd) };
	map_put(&user->files, (uintptr_t)elf, file);
	return file;
}

static struct sonde_error *file_check(const struct elf_file *elf)
{
	unsigned machine = elf->is_32bit ? arch.compat_elf_machine : arch.elf_machine;

	if (elf->header.e_type != ET_EXEC && elf->header.e_type != ET_DYN)
		return error_new(
			ERROR_PROBE,
			"%s is an object or core file; probe the program or library that it belongs to",
			elf->path);
	if (elf->header.e_machine != machine || machine == EM_NONE)
		return error_new(ERROR_UNSUPPORTED, "%s holds code that cannot be probed on %s",
				 elf->path, arch.name);
	if (elf_file_is_packed(elf))
		return error_new(
			ERROR_UNSUPPORTED,
			"%s is packed by UPX, and the kernel can probe only code that runs from its file; unpack it with 'upx -d'",
			elf->path);
	return NULL;
}

struct libraries *user_libraries(struct finder *finder)
{
	if (!finder->user) {
		finder->user = arena_new(&finder->arena, struct user);
		finder->user->finder = finder;
		finder->user->libraries =
			libraries_new(finder->options.pid, finder->options.program);
	}
	return finder->user->libraries;
}

static bool file_defines(struct elf_file *elf, const char *name)
{
	vector_for_each(symbol, &elf_file_symbols(elf)->list)
		if ((symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC) &&
		    !symbol->is_undefined && demangle_matches(symbol->name, name))
			return true;
	return false;
}

const char *user_function_home(struct finder *finder, const char *name)
{
	struct elf_file *elf;
	bool is_loaded;

	for (size_t i = 0; (elf = libraries_nth(user_libraries(finder), i)); i++)
		if (file_defines(elf, name))
			return elf_file_dynamic(elf)->soname ?: elf->path;
	AUTO_ERROR struct sonde_error *error =
		libraries_find(user_libraries(finder), "c", &elf, &is_loaded);

	return !error && file_defines(elf, name) ? "c" : NULL;
}

struct sonde_error *user_file_find(struct finder *finder, const char *name, struct user_file **file)
{
	const struct finder_options *options = &finder->options;
	struct elf_file *elf, *program;
	bool is_loaded;

	TRY(libraries_find(user_libraries(finder), name, &elf, &is_loaded));
	TRY(file_check(elf));
	*file = user_file_of(finder->user, elf);
	program = is_loaded ? NULL : libraries_nth(finder->user->libraries, 0);
	if (program && elf_file_dynamic(elf)->soname && !elf_file_dynamic(program)->interpreter &&
	    !libraries_nth(finder->user->libraries, 1))
		finder_warn(
			finder,
			"%s is linked statically and does not use %s; its own functions are %s:NAME",
			program->path, elf->path, program->path);
	else if (options->pid && !is_loaded && !library_is_stub(elf))
		finder_warn(finder,
			    "process %d has not loaded %s, so nothing there fires until it does",
			    options->pid, elf->path);
	return NULL;
}

struct debug *user_file_debug(struct user_file *file, bool separate)
{
	const struct warnings *warnings = file->user->finder->options.warnings;

	if (!file->has_sought_own)
		file->own = debug_open(file->elf, file->elf, warnings);
	file->has_sought_own = true;
	if (file->own || !separate)
		return file->own;
	if (!file->has_sought_separate)
		file->separate = debug_open(file->elf, elf_file_debug(file->elf), warnings);
	file->has_sought_separate = true;
	return file->separate;
}

static const struct symbol *object_find(struct elf_file *elf, const char *name, uint8_t type)
{
	const struct symbol *found = NULL;
	bool is_ambiguous = false;

	vector_for_each(symbol, &elf_file_symbols(elf)->list) {
		if (symbol->type != type || symbol->is_old || strcmp(symbol->name, name) != 0)
			continue;
		is_ambiguous |= found && found->address != symbol->address;
		found = symbol;
	}
	return is_ambiguous ? NULL : found;
}

static const struct symbol *variable_find(struct user_file *file, const char *name, uint8_t type)
{
	const struct symbol *symbol = object_find(file->elf, name, type);

	return symbol || !elf_file_debug(file->elf)
		       ? symbol
		       : object_find(elf_file_debug(file->elf), name, type);
}

const struct symbol *user_file_object(struct user_file *file, const char *name)
{
	return variable_find(file, name, STT_OBJECT);
}

const struct symbol *user_file_thread_local(struct user_file *file, const char *name)
{
	return variable_find(file, name, STT_TLS);
}
