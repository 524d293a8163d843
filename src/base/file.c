/* Whole-file reads and writes, and lists of folders. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/vector.h"

#define READ_SIZE ((size_t)64 * 1024)

struct sonde_error *file_open_regular(int directory, const char *path, int *fd)
{
	struct stat status;

	/* Opening a device can act on it, so look first; the name may change, so look again. */
	if (fstatat(directory, path, &status, 0))
		return error_errno(errno, "cannot open %s", path);
	if (S_ISREG(status.st_mode)) {
		*fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
		if (*fd < 0)
			return error_errno(errno, "cannot open %s", path);
		if (!fstat(*fd, &status) && S_ISREG(status.st_mode))
			return NULL;
		fd_close(fd);
	}
	return error_new(ERROR_OTHER, "%s is not a regular file", path);
}

struct sonde_error *fd_read_all(int fd, const char *name, size_t limit, struct buffer *out)
{
	for (size_t start = out->size; out->size - start <= limit;) {
		ssize_t got = read(fd, buffer_reserve(out, READ_SIZE), READ_SIZE);

		if (got == 0)
			return NULL;
		if (got > 0)
			out->size += got;
		else if (errno != EINTR)
			return error_errno(errno, "cannot read %s", name);
	}
	return error_new(ERROR_OTHER, "%s is larger than the limit of %zu bytes", name, limit);
}

struct sonde_error *file_read(int directory, const char *path, size_t limit, struct buffer *out)
{
	AUTO_CLOSE int fd = -1;

	TRY(file_open_regular(directory, path, &fd));
	return fd_read_all(fd, path, limit, out);
}

struct sonde_error *fd_write_all(int fd, const char *name, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = write(fd, (const char *)bytes + done, size - done);

		if (wrote >= 0)
			done += wrote;
		else if (errno != EINTR)
			return error_errno(errno, "cannot write to %s", name);
	}
	return NULL;
}

struct sonde_error *folder_list(int directory, const char *path, unsigned type, struct arena *arena,
				const char ***names)
{
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	AUTO_VECTOR VECTOR(const char *) found = {};

	if (!folder)
		return error_errno(errno, "cannot read %s", path);
	fd_take(&fd);
	for (struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] != '.' && (type == ENTRY_ANY || entry->d_type == type))
			vector_push(&found, arena_strdup(arena, entry->d_name));
	vector_sort(&found, string_compare);
	vector_push(&found, NULL);
	*names = vector_keep(&found, arena);
	return NULL;
}
