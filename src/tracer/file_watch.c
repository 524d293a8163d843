/*
 * Watches the probed files, as a source that makes no records.
 *
 * The kernel ties a probe to an inode and an offset. A new file under the old name has no probes,
 * and new contents in the old inode get breakpoints in the middle of their instructions. That
 * cannot be undone, as removing a breakpoint writes back a byte of the old contents. So a lease
 * holds a writer back until the probes are gone. Where none can be had, the change is noticed
 * afterwards.
 */
#include "tracer/file_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/map.h"
#include "linux/lease.h"
#include "loader/loader.h"

#define SAMPLE_SIZE 4096

struct watched_file {
	const char *name, *path;
	int fd;
	int lease;		 /* or -1 */
	bool may_lease;		 /* one was granted, and is still wanted */
	struct statx own, named; /* of the open file, and of what `path` led to */
	uint64_t offset, sample;
	uint64_t seen_at; /* when it was last found unchanged */
	bool is_replaced;
	bool is_named; /* by the user, for whom a new file under its name would lack the probes */
	VECTOR(struct source *) probes;
};

struct file_watch {
	struct source source;
	struct tracer *tracer;
	struct arena arena;
	VECTOR(struct watched_file) files;
};

/* A file that cannot be reached gives zeros. */
static struct statx status_read(int folder, const char *path)
{
	struct statx status = {};

	statx(folder, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_BTIME,
	      &status);
	return status;
}

static bool times_equal(struct statx_timestamp a, struct statx_timestamp b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* An overlay's copy of a file keeps the inode number, and shows only by its time of birth. */
static bool inodes_equal(const struct statx *a, const struct statx *b)
{
	return a->stx_ino == b->stx_ino && a->stx_dev_major == b->stx_dev_major &&
	       a->stx_dev_minor == b->stx_dev_minor && times_equal(a->stx_btime, b->stx_btime);
}

/* Tells new contents from a mere touch: by the headers and the build id, and some probed code. */
static uint64_t sample_hash(const struct watched_file *file)
{
	char bytes[2][SAMPLE_SIZE] = {};

	if (pread(file->fd, bytes[0], SAMPLE_SIZE, 0) < 0 ||
	    pread(file->fd, bytes[1], SAMPLE_SIZE, (off_t)file->offset) < 0)
		return file->sample;
	return hash_bytes(bytes, sizeof(bytes));
}

static bool file_is_overwritten(struct watched_file *file)
{
	struct statx now = status_read(file->fd, "");

	if (!inodes_equal(&now, &file->own) ||
	    (now.stx_size == file->own.stx_size && times_equal(now.stx_mtime, file->own.stx_mtime)))
		return false;
	file->own.stx_mtime = now.stx_mtime;
	return now.stx_size != file->own.stx_size || sample_hash(file) != file->sample;
}

/* An open that does not wait, as that of touch, breaks the lease and writes nothing. */
static bool file_has_writer(struct watched_file *file)
{
	if (file->lease >= 0 && lease_is_broken(file->lease)) {
		if (lease_has_waiter(file->lease))
			return true;
		fd_close(&file->lease);
	}
	if (file->lease < 0 && file->may_lease)
		file->lease = lease_take(file->fd);
	return false;
}

/* The probes go in the background, and the lease after them. */
static void lease_end(struct tracer *tracer, struct watched_file *file)
{
	if (file->lease >= 0)
		closer_add_last(&tracer_loader(tracer)->closer, fd_take(&file->lease));
	file->may_lease = false;
}

static void file_check(struct tracer *tracer, struct watched_file *file)
{
	bool has_writer = file_has_writer(file);

	if (has_writer || file_is_overwritten(file)) {
		vector_for_each(probe, &file->probes)
			tracer_remove_source(tracer, *probe);
		vector_free(&file->probes);
		lease_end(tracer, file);
		tracer_gap(
			tracer, (struct gap){ "file_overwritten", .begin = file->seen_at },
			"%s %s overwritten in place, so its probes no longer fit and are removed; start sonde again",
			file->name, has_writer ? "is being" : "has been");
		return;
	}

	struct statx named = status_read(AT_FDCWD, file->path);

	if (!file->is_named || file->is_replaced || !named.stx_mask ||
	    inodes_equal(&named, &file->named))
		return;
	file->is_replaced = true;
	tracer_gap(
		tracer, (struct gap){ "file_replaced", .begin = file->seen_at },
		"%s has been replaced, or copied up in an overlay file system; its probes stay on the old file, so a process that loads the new one is not seen until sonde is started again",
		file->name);
}

static struct sonde_error *files_check(struct source *source, struct sink *sink)
{
	struct file_watch *watch = container_of(source, struct file_watch, source);
	uint64_t now = clock_of_events();

	(void)sink;
	vector_for_each(file, &watch->files) {
		if (file->probes.count)
			file_check(watch->tracer, file);
		file->seen_at = now;
	}
	return NULL;
}

static struct sonde_error *files_tick(struct source *source, struct sink *sink, uint64_t time)
{
	(void)time;
	return files_check(source, sink);
}

static void files_detach(struct source *source)
{
	struct file_watch *watch = container_of(source, struct file_watch, source);

	vector_for_each(file, &watch->files)
		lease_end(watch->tracer, file);
}

static void file_watch_free(struct source *source)
{
	struct file_watch *watch = container_of(source, struct file_watch, source);

	vector_for_each(file, &watch->files) {
		close(file->fd);
		vector_free(&file->probes);
	}
	vector_free(&watch->files);
	arena_free(&watch->arena);
	free(watch);
}

static const struct source_ops file_watch_ops = {
	.tick = files_tick,
	.detach = files_detach,
	.finish = files_check,
	.free = file_watch_free,
};

static struct sonde_error *file_add(struct file_watch *watch, const struct point *point)
{
	/* A program that uses the library may change its folder while it traces. */
	bool is_relative = !*point->file_root && *point->file_name != '/';
	AUTO_FREE char *folder = is_relative ? getcwd(NULL, 0) : NULL;
	struct watched_file file = {
		.name = arena_strdup(&watch->arena, point->file_name),
		.path = arena_printf(&watch->arena, "%s/%s", folder ?: point->file_root,
				     point->file_name),
		.offset = point->offset,
		.seen_at = clock_of_events(),
	};
	struct watched_file *added = vector_push(&watch->files, file);

	added->fd = open(point->path, O_RDONLY | O_CLOEXEC);
	if (added->fd < 0) {
		watch->files.count--;
		return error_errno(errno, "cannot open %s", point->file_name);
	}
	added->lease = lease_take(added->fd);
	added->may_lease = added->lease >= 0;
	added->own = status_read(added->fd, "");
	added->named = status_read(AT_FDCWD, added->path);
	added->sample = sample_hash(added);
	return NULL;
}

static struct sonde_error *probe_add(struct tracer *tracer, const struct point *point,
				     struct source *probe, bool is_named)
{
	if (point->kind != POINT_USER)
		return NULL;

	struct source *source = tracer_find_source(tracer, &file_watch_ops);
	struct file_watch *watch = source ? container_of(source, struct file_watch, source)
					  : memory_new(struct file_watch);
	struct statx status = status_read(AT_FDCWD, point->path);

	if (!source) {
		*watch = (struct file_watch){ .source.ops = &file_watch_ops, .tracer = tracer };
		TRY(tracer_add_source(tracer, &watch->source));
	}
	vector_for_each(file, &watch->files) {
		if (file->probes.count && inodes_equal(&file->own, &status)) {
			if (*vector_last(&file->probes) != probe)
				vector_push(&file->probes, probe);
			file->is_named |= is_named;
			return NULL;
		}
	}
	TRY(file_add(watch, point));
	vector_push(&vector_last(&watch->files)->probes, probe);
	vector_last(&watch->files)->is_named = is_named;
	return NULL;
}

struct sonde_error *file_watch_add(struct tracer *tracer, const struct point *point,
				   struct source *probe)
{
	return probe_add(tracer, point, probe, true);
}

struct sonde_error *file_watch_add_aside(struct tracer *tracer, const struct point *point,
					 struct source *probe)
{
	return probe_add(tracer, point, probe, false);
}
