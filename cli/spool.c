/* Keeps sonde's output out of a regular file for as long as the traced command may write to it. */
#include "spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"

#define COPY_SIZE ((size_t)256 * 1024)

enum spooled {
	SPOOL_EVENTS,
	SPOOL_WARNINGS,
	SPOOL_WITH_EVENTS, /* warnings for the events' file, which keep their place among those */
};

static bool is_same_file(int fd, int other)
{
	struct stat first, second;

	return !fstat(fd, &first) && !fstat(other, &second) && S_ISREG(first.st_mode) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* Writers that both append cannot overwrite each other. */
static bool is_contended(int fd)
{
	for (int inherited = STDOUT_FILENO; inherited <= STDERR_FILENO; inherited++) {
		if (is_same_file(fd, inherited) && !(fcntl(inherited, F_GETFD) & FD_CLOEXEC) &&
		    !(fcntl(fd, F_GETFL) & fcntl(inherited, F_GETFL) & O_APPEND))
			return true;
	}
	return false;
}

/* Events get a file with a name, which can be watched and which survives if sonde is killed. */
static struct sonde_error *file_add(struct spool *spool, int fd, enum spooled kind)
{
	struct spooled_file *spooled =
		vector_push(&spool->files, (struct spooled_file){ fd, -1, -1, NULL });

	spooled->file = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (spooled->file < 0)
		return error_errno(errno, "cannot keep the output open");
	if (kind == SPOOL_WITH_EVENTS)
		return NULL;
	if (kind == SPOOL_WARNINGS) {
		spooled->temporary = memfd_create("sonde-warnings", MFD_CLOEXEC);
		return spooled->temporary < 0 ? error_errno(errno, "cannot spool warnings") : NULL;
	}

	AUTO_FREE char *path = memory_printf("%s/sonde-XXXXXX", getenv("TMPDIR") ?: "/var/tmp");

	spooled->temporary = mkostemp(path, O_CLOEXEC);
	if (spooled->temporary < 0)
		return error_suffix(error_errno(errno, "cannot create %s", path),
				    "set TMPDIR, or give sonde a file of its own with -o");
	spooled->path = TAKE(path);
	return NULL;
}

/* A position before the end means that the file was opened to be overwritten in place. */
static bool is_log_on_stderr(int fd)
{
	struct stat status;

	return fd == STDERR_FILENO && !is_same_file(fd, STDOUT_FILENO) && !fstat(fd, &status) &&
	       lseek(fd, 0, SEEK_CUR) == status.st_size;
}

struct sonde_error *spool_prepare(struct spool *spool, int output, const struct warnings *warnings)
{
	if (is_contended(output) && is_log_on_stderr(output))
		spool->made_stderr_append =
			!fcntl(output, F_SETFL, fcntl(output, F_GETFL) | O_APPEND);
	if (is_contended(output)) {
		TRY(file_add(spool, output, SPOOL_EVENTS));
		warn_user(
			warnings,
			"the command writes to the same file, so events wait in %s until it ends; "
			"with -o or >> they are written at once",
			spool->files.items->path);
	}
	if (output == STDERR_FILENO || !is_contended(STDERR_FILENO))
		return NULL;
	return file_add(spool, STDERR_FILENO,
			spool->files.count && is_same_file(output, STDERR_FILENO)
				? SPOOL_WITH_EVENTS
				: SPOOL_WARNINGS);
}

void spool_open(struct spool *spool)
{
	vector_for_each(spooled, &spool->files)
		dup2(spooled->temporary >= 0 ? spooled->temporary : spool->files.items->temporary,
		     spooled->fd);
	spool->is_open = true;
}

/* The command may have left the position anywhere. */
static struct sonde_error *file_append(const struct spooled_file *spooled)
{
	AUTO_FREE char *bytes = memory_alloc(COPY_SIZE);
	ssize_t size;

	for (off_t at = 0; (size = pread(spooled->temporary, bytes, COPY_SIZE, at)) > 0;
	     at += size) {
		lseek(spooled->file, 0, SEEK_END);
		TRY(fd_write_all(spooled->file, "the output", bytes, size));
	}
	return size < 0 ? error_errno(errno, "cannot read back the output") : NULL;
}

struct sonde_error *spool_close(struct spool *spool)
{
	struct sonde_error *first = NULL;

	if (!spool->is_open)
		return NULL;
	spool->is_open = false;
	vector_for_each(spooled, &spool->files) {
		dup2(spooled->file, spooled->fd);

		struct sonde_error *error = spooled->temporary < 0 ? NULL : file_append(spooled);

		if (error && spooled->path) {
			AUTO_FREE char *kept = TAKE(spooled->path);

			error = error_suffix(error, "the events remain in %s", kept);
		}
		first = error_first(first, error);
	}
	return first;
}

void spool_free(struct spool *spool)
{
	if (spool->made_stderr_append)
		fcntl(STDERR_FILENO, F_SETFL, fcntl(STDERR_FILENO, F_GETFL) & ~O_APPEND);
	vector_for_each(spooled, &spool->files) {
		/* A spool that is still open was not copied, and is all that the user has. */
		if (spool->is_open)
			dup2(spooled->file, spooled->fd);
		else if (spooled->path)
			unlink(spooled->path);
		free(spooled->path);
		fd_close(&spooled->file);
		fd_close(&spooled->temporary);
	}
	vector_free(&spool->files);
}
