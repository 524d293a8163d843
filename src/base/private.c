/* Opens output where other users may have laid traps, as in /tmp, for its owner alone. */
#include "base/private.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

#define PRIVATE_MODE 0600

/* The rule of fs.protected_symlinks and its kin, which a machine may have turned off. */
static bool is_planted(int directory, const struct stat *entry)
{
	struct stat folder;

	if (fstat(directory, &folder))
		return true;
	if (!(folder.st_mode & (S_IWGRP | S_IWOTH)))
		return false;
	if (!S_ISDIR(entry->st_mode) && entry->st_nlink > 1)
		return true;
	return entry->st_uid != 0 && entry->st_uid != geteuid() && entry->st_uid != folder.st_uid;
}

static struct sonde_error *error_planted(const char *path, const char *name)
{
	return error_new(ERROR_PERMISSION,
			 "will not write to '%s': another user may have put '%s' in its shared "
			 "folder; remove it or choose another place",
			 path, name);
}

/* Looks before it opens, and says in `flags` whether the entry is a link that may be followed. */
static struct sonde_error *entry_check(int directory, const char *path, const char *name,
				       int *flags)
{
	struct stat entry;

	*flags = O_NOFOLLOW;
	if (fstatat(directory, name, &entry, AT_SYMLINK_NOFOLLOW) || S_ISDIR(entry.st_mode))
		return NULL;
	if (is_planted(directory, &entry))
		return error_planted(path, name);
	*flags = S_ISLNK(entry.st_mode) ? 0 : O_NOFOLLOW;
	return NULL;
}

struct sonde_error *private_parent_open(const char *path, int *directory, const char **name)
{
	AUTO_CLOSE int folder = open(*path == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
	const char *next = path + strspn(path, "/");

	for (const char *end; folder >= 0 && (end = strchr(next, '/')) && end[strspn(end, "/")];
	     next = end + strspn(end, "/")) {
		AUTO_FREE char *part = memory_printf("%.*s", (int)(end - next), next);
		AUTO_CLOSE int parent = fd_take(&folder);
		int flags;

		TRY(entry_check(parent, path, part, &flags));
		folder = openat(parent, part, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);
	}
	if (folder < 0)
		return error_errno(errno, "cannot create '%s'", path);
	*directory = fd_take(&folder);
	*name = next;
	return NULL;
}

struct sonde_error *private_file_create(const char *path, int *fd)
{
	AUTO_CLOSE int directory = -1;
	AUTO_CLOSE int file = -1;
	const char *name = path;
	struct stat status;
	int flags;

	TRY(private_parent_open(path, &directory, &name));
	TRY(entry_check(directory, path, name, &flags));
	file = openat(directory, name, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC | flags,
		      PRIVATE_MODE);
	if (file < 0 || fstat(file, &status))
		return error_errno(errno, "cannot create '%s'", path);

	/* It may have been put there since the first look. Nothing has been written so far. */
	if (flags && is_planted(directory, &status))
		return error_planted(path, name);
	if (S_ISREG(status.st_mode) && status.st_size && ftruncate(file, 0))
		return error_errno(errno, "cannot empty '%s'", path);
	if (S_ISREG(status.st_mode) && flags)
		fchmod(file, PRIVATE_MODE);
	*fd = fd_take(&file);
	return NULL;
}
