/* Opens output where other users may have laid traps, as in /tmp, for its owner alone. */
#include "base/private.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/arena.h"
#include "base/memory.h"

#define PRIVATE_MODE 0600
#define LINKS_MAX 40
#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

/* Follows a path by hand, so that every link on the way is looked at. */
struct walk {
	const char *path; /* as it was given */
	int folder;
	bool is_foreign; /* the folder, or one on the way to it, may itself have been planted */
	int links;
	struct arena arena;
};

static void walk_free(struct walk *walk)
{
	fd_close(&walk->folder);
	arena_free(&walk->arena);
}

/* The rule of fs.protected_symlinks and its kin, which a machine may have turned off. */
static bool is_planted(const struct walk *walk, const struct stat *entry)
{
	struct stat folder;

	if (fstat(walk->folder, &folder))
		return true;
	if (!walk->is_foreign && !(folder.st_mode & (S_IWGRP | S_IWOTH)))
		return false;
	if (!S_ISDIR(entry->st_mode) && entry->st_nlink > 1)
		return true;
	return entry->st_uid != 0 && entry->st_uid != geteuid() &&
	       (walk->is_foreign || entry->st_uid != folder.st_uid);
}

static struct sonde_error *error_planted(const struct walk *walk, const char *name)
{
	return error_new(ERROR_PERMISSION,
			 "will not write to '%s': another user may have put '%s' in its shared "
			 "folder; remove it or choose another place",
			 walk->path, name);
}

static struct sonde_error *error_walk(const struct walk *walk, int number)
{
	return error_errno(number, "cannot create '%s'", walk->path);
}

/*
 * Looks at an entry before it is opened with `flags`. Of a link, it gives the `target` instead.
 * Those of /proc stand for open files, which only the kernel can find.
 */
static struct sonde_error *entry_check(struct walk *walk, const char *name, int *flags,
				       const char **target)
{
	AUTO_CLOSE int fd = openat(walk->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct statfs filesystem;
	struct stat entry;

	*flags = O_NOFOLLOW;
	*target = NULL;
	if (fd < 0 || fstat(fd, &entry) || S_ISDIR(entry.st_mode))
		return NULL;
	if (!fstatfs(fd, &filesystem) && filesystem.f_type == PROC_SUPER_MAGIC) {
		*flags = 0;
		return NULL;
	}
	if (is_planted(walk, &entry))
		return error_planted(walk, name);
	if (!S_ISLNK(entry.st_mode))
		return NULL;
	if (++walk->links > LINKS_MAX)
		return error_walk(walk, ELOOP);

	char *text = arena_alloc(&walk->arena, PATH_MAX + 1);

	*target = text;
	return readlinkat(fd, "", text, PATH_MAX) < 0 ? error_walk(walk, errno) : NULL;
}

static struct sonde_error *walk_enter(struct walk *walk, const char *name, int flags)
{
	AUTO_CLOSE int folder = openat(walk->folder, name, FOLDER_FLAGS | flags);
	struct stat status;

	if (folder < 0 || fstat(folder, &status))
		return error_walk(walk, errno);
	walk->is_foreign = *name != '/' && (walk->is_foreign || is_planted(walk, &status));
	fd_close(&walk->folder);
	walk->folder = fd_take(&folder);
	return NULL;
}

static struct sonde_error *walk_to_parent(struct walk *walk, const char *path, const char **name)
{
	const char *next = path + strspn(path, "/");

	if (*path == '/')
		TRY(walk_enter(walk, "/", 0));
	for (const char *end; (end = strchr(next, '/')) && end[strspn(end, "/")];
	     next = end + strspn(end, "/")) {
		const char *part = arena_strndup(&walk->arena, next, end - next), *target;
		int flags;

		TRY(entry_check(walk, part, &flags, &target));
		TRY(target ? walk_to_parent(walk, arena_printf(&walk->arena, "%s/.", target), name)
			   : walk_enter(walk, part, flags));
	}
	*name = next;
	return NULL;
}

static struct sonde_error *walk_start(struct walk *walk, const char **name)
{
	walk->folder = open(*walk->path == '/' ? "/" : ".", FOLDER_FLAGS);
	return walk->folder < 0 ? error_walk(walk, errno) : walk_to_parent(walk, walk->path, name);
}

struct sonde_error *private_parent_open(const char *path, int *directory, const char **name)
{
	CLEANUP(walk_free) struct walk walk = { .path = path };

	TRY(walk_start(&walk, name));
	*directory = fd_take(&walk.folder);
	return NULL;
}

static struct sonde_error *file_open(const char *path, bool appends, int *fd)
{
	CLEANUP(walk_free) struct walk walk = { .path = path };
	AUTO_CLOSE int file = -1;
	const char *name = path, *target;
	struct stat status;
	int flags;

	TRY(walk_start(&walk, &name));
	for (;;) {
		TRY(entry_check(&walk, name, &flags, &target));
		if (!target)
			break;
		TRY(walk_to_parent(&walk, target, &name));
	}
	file = openat(walk.folder, name,
		      O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC | flags | (appends ? O_APPEND : 0),
		      PRIVATE_MODE);
	if (file < 0 || fstat(file, &status))
		return error_walk(&walk, errno);

	/* It may have been put there since the first look. Nothing has been written so far. */
	if (flags && is_planted(&walk, &status))
		return error_planted(&walk, name);
	if (!appends && S_ISREG(status.st_mode) && status.st_size && ftruncate(file, 0))
		return error_errno(errno, "cannot empty '%s'", path);
	if (!appends && S_ISREG(status.st_mode) && flags)
		fchmod(file, PRIVATE_MODE);
	*fd = fd_take(&file);
	return NULL;
}

struct sonde_error *private_file_create(const char *path, int *fd)
{
	return file_open(path, false, fd);
}

struct sonde_error *private_file_append(const char *path, int *fd)
{
	return file_open(path, true, fd);
}

struct sonde_error *private_parents_make(const char *given)
{
	AUTO_FREE char *path = memory_strdup(given);

	for (char *end = path; (end = strchr(end + 1, '/'));) {
		AUTO_CLOSE int parent = -1;
		const char *name = "";

		*end = '\0';
		TRY(private_parent_open(path, &parent, &name));
		if (*name && mkdirat(parent, name, 0755) && errno != EEXIST)
			return error_errno(errno, "cannot make the folder %s", path);
		*end = '/';
	}
	return NULL;
}
