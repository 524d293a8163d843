/* Finds a user probe's sites in every file that its library's name means to the target. */
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "sites/file_glob.h"
#include "sites/finder.h"
#include "sites/user.h"
#include "symbols/library.h"

/* One of the processes that have the same files mapped, which stands for them all. */
struct address_space {
	struct libraries *libraries;
	struct finder *finder; /* made when a name means a file of this process */
	int pid;
};

struct address_spaces {
	VECTOR(struct address_space) list;
};

/* The device, inode and path of each file whose code a process has mapped. */
static void mapped_files_describe(int pid, struct buffer *out)
{
	AUTO_BUFFER struct buffer maps = {};
	AUTO_ERROR struct sonde_error *gone =
		process_file_read(&maps, process_live_thread(pid), "maps");
	AUTO_FREE char *text = memory_strdup(buffer_string(&maps));
	char *rest = text, permissions[5];

	for (const char *line; (line = strsep(&rest, "\n"));) {
		int file = 0;

		if (sscanf(line, "%*s %4s %*s %n", permissions, &file) == 1 &&
		    strchr(permissions, 'x') && strchr(line, '/'))
			buffer_add_string(out, line + file);
	}
}

/* A server's workers are all alike, so a thousand processes come down to a few. */
static struct address_spaces *address_spaces_find(struct finder *finder)
{
	struct address_spaces *spaces = arena_new(&finder->arena, struct address_spaces);
	CLEANUP(map_free) struct map seen = {};
	AUTO_ARENA struct arena arena = {};

	vector_for_each(pid, &finder->options.processes) {
		AUTO_BUFFER struct buffer files = {};

		mapped_files_describe(*pid, &files);
		if (!files.size || map_get_string(&seen, buffer_string(&files)))
			continue;
		map_put_string(&seen, arena_strdup(&arena, buffer_string(&files)), spaces);
		vector_push(&spaces->list,
			    (struct address_space){ libraries_new(*pid, NULL), .pid = *pid });
	}
	return spaces;
}

void address_spaces_free(struct address_spaces *spaces)
{
	if (!spaces)
		return;
	vector_for_each(space, &spaces->list) {
		finder_free(space->finder);
		libraries_free(space->libraries);
	}
	vector_free(&spaces->list);
}

static struct finder *finder_of(const struct finder *parent, struct address_space *space)
{
	struct finder_options options = parent->options;

	options.processes = (struct id_list){ &space->pid, 1 };
	return space->finder = space->finder ?: finder_new(&options);
}

static struct elf_file *mapped_file_find(const struct address_space *space, const char *name)
{
	struct elf_file *file = NULL;
	bool is_loaded = false;
	AUTO_ERROR struct sonde_error *error =
		libraries_find(space->libraries, name, &file, &is_loaded);

	return !error && is_loaded ? file : NULL;
}

struct sonde_error *user_sites_in_target(struct finder *finder, const struct target *target,
					 site_vector *sites, size_t *left_out)
{
	AUTO_VECTOR VECTOR(const struct elf_file *) files = {};
	AUTO_ERROR struct sonde_error *refusal = NULL;
	size_t before = sites->count;

	if (finder->options.pid && process_is_kernel_thread(finder->options.pid) &&
	    finder->options.processes.count == 1)
		return error_kernel_thread(finder->options.pid);
	if (finder->options.processes.count < 2)
		return user_sites(finder, target, sites, left_out);
	finder->spaces = finder->spaces ?: address_spaces_find(finder);
	vector_for_each(space, &finder->spaces->list) {
		const struct elf_file *file = mapped_file_find(space, target->library);
		size_t count = sites->count, skipped = 0;

		vector_for_each(known, &files)
			file = file && elf_file_is_same(file, *known) ? NULL : file;
		if (!file)
			continue;
		vector_push(&files, file);

		struct sonde_error *error =
			user_sites(finder_of(finder, space), target, sites, &skipped);

		*left_out += skipped;
		if (error)
			sites->count = count;
		refusal = error_first(refusal, error);
	}
	if (!files.count)
		return user_sites(finder, target, sites, left_out);
	if (sites->count == before)
		return TAKE(refusal);
	if (refusal)
		finder_warn(finder, "'%s' is %zu files in the target, and not all are probed: %s",
			    target->library, files.count, refusal->message);
	return NULL;
}

typedef VECTOR(const struct elf_file *) file_vector;

/* A library goes by its soname, which stands for its file in each process of the target. */
static void matches_add(struct libraries *libraries, struct arena *arena, const char *pattern,
			file_vector *files, path_vector *names)
{
	struct elf_file *file;

	for (size_t i = 0; (file = libraries_nth(libraries, i)); i++) {
		const char *name = elf_file_dynamic(file)->soname ?: file->path;
		bool is_new = true;

		if (fnmatch(pattern, basename(name), 0) &&
		    fnmatch(pattern, basename(file->path), 0))
			continue;
		for (size_t j = 0; j < files->count; j++)
			is_new &= !elf_file_is_same(file, files->items[j]) &&
				  strcmp(name, names->items[j]) != 0;
		if (is_new) {
			vector_push(files, file);
			vector_push(names, arena_strdup(arena, name));
		}
	}
}

struct sonde_error *target_files_glob(struct finder *finder, struct arena *arena,
				      const char *pattern, path_vector *names)
{
	AUTO_VECTOR file_vector files = {};

	if (!finder->options.pid && !finder->options.program)
		return error_new(ERROR_PROBE,
				 "a wildcard in the name of a file needs its folder too, "
				 "or -p or a command to search");
	if (finder->options.processes.count < 2) {
		matches_add(user_libraries(finder), arena, pattern, &files, names);
	} else {
		finder->spaces = finder->spaces ?: address_spaces_find(finder);
		vector_for_each(space, &finder->spaces->list)
			matches_add(space->libraries, arena, pattern, &files, names);
	}
	return names->count
		       ? NULL
		       : error_new(ERROR_NOT_FOUND,
				   "no program or library of the target matches '%s'", pattern);
}
