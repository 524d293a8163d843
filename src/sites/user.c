/* The programs and libraries that a finder has opened. */
#include "sites/user.h"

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
	}
	map_free(&user->files);
	libraries_free(user->libraries);
}

/* A library that defines these is a C library, which has them for others. */
static bool file_changes_mappings(struct elf_file *elf)
{
	static const char *const functions[] = { "mprotect", "pkey_mprotect", "mremap" };
	const struct dynamic *dynamic = elf_file_dynamic(elf);

	/* What a static program calls cannot be told once it is stripped. Go leaves its code be. */
	if (elf->header.e_entry && !dynamic->needed.count && !dynamic->soname)
		return !elf_file_section(elf, ".go.buildinfo", NULL);
	vector_for_each(symbol, &elf_file_dynamic_symbols(elf)->list)
		for (size_t i = 0; symbol->is_undefined && i < ARRAY_SIZE(functions); i++)
			if (!strcmp(symbol->name, functions[i]))
				return true;
	return false;
}

/*
 * Guarding against copies costs every system call of the machine a little, so it needs a reason.
 * Any preloaded library may move code to huge pages, but only code that can fill or own one.
 */
static bool user_file_may_be_copied(struct user_file *file)
{
	if (file->knows_copying)
		return file->may_be_copied;
	file->knows_copying = true;
	vector_for_each(segment, &file->elf->segments)
		file->may_be_copied |= segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
				       MAX(segment->p_filesz, segment->p_align) >= HUGE_PAGE_SIZE;
	file->may_be_copied |= file_changes_mappings(file->elf);

	/* The traced program may hand its code to a library, or move a library's. */
	struct libraries *libraries = file->user->libraries;
	struct elf_file *other, *program = libraries_nth(libraries, 0);

	if (program != file->elf)
		return file->may_be_copied |= program && file_changes_mappings(program);
	for (size_t i = 1; !file->may_be_copied && (other = libraries_nth(libraries, i)); i++)
		file->may_be_copied = file_changes_mappings(other);
	return file->may_be_copied;
}

struct point user_file_point(struct user_file *file)
{
	return (struct point){ POINT_USER, .path = file->attach_path, .file_name = file->elf->path,
			       .file_root = file->elf->root,
			       .may_be_copied = user_file_may_be_copied(file) };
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

static struct libraries *libraries_of(struct finder *finder)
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

	for (size_t i = 0; (elf = libraries_nth(libraries_of(finder), i)); i++)
		if (file_defines(elf, name))
			return elf_file_dynamic(elf)->soname ?: elf->path;
	AUTO_ERROR struct sonde_error *error =
		libraries_find(libraries_of(finder), "c", &elf, &is_loaded);

	return !error && file_defines(elf, name) ? "c" : NULL;
}

struct sonde_error *user_file_find(struct finder *finder, const char *name, struct user_file **file)
{
	const struct finder_options *options = &finder->options;
	struct elf_file *elf, *program;
	bool is_loaded;

	TRY(libraries_find(libraries_of(finder), name, &elf, &is_loaded));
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

static const struct symbol *object_find(struct elf_file *elf, const char *name)
{
	const struct symbol *found = NULL;
	bool is_ambiguous = false;

	vector_for_each(symbol, &elf_file_symbols(elf)->list) {
		if (symbol->type != STT_OBJECT || symbol->is_old || strcmp(symbol->name, name) != 0)
			continue;
		is_ambiguous |= found && found->address != symbol->address;
		found = symbol;
	}
	return is_ambiguous ? NULL : found;
}

const struct symbol *user_file_object(struct user_file *file, const char *name)
{
	const struct symbol *symbol = object_find(file->elf, name);

	return symbol || !elf_file_debug(file->elf) ? symbol
						    : object_find(elf_file_debug(file->elf), name);
}
