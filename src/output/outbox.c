/* A queue of bytes between the thread that formats and the one that writes. */
#include "output/outbox.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/statvfs.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/parallel.h"

#define MEMORY_MAX (32 * BIT(20))

/* A reader that never comes back must not fill the disk. */
#define FILE_MAX (8 * BIT(30))
#define FILE_SHARE_OF_FREE_SPACE 4

struct parcel {
	struct parcel *next;
	uint64_t address;
	size_t size;
	off_t offset; /* in the file, or -1 if the bytes follow */
	char bytes[];
};

struct outbox {
	outbox_deliver *deliver;
	void *context;
	pthread_t thread;
	struct buffer reread; /* the thread's own */

	/* Only outbox_put() changes these. */
	int file;
	uint64_t file_size, file_max;

	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t changed;
	struct parcel *first, *last; /* the first stays in the queue while it is delivered */
	uint64_t in_memory, in_file;
	bool is_closing, has_failed;
	struct sonde_error *error;
};

static struct sonde_error *first_deliver(void *context)
{
	struct outbox *outbox = context;
	const struct parcel *parcel = outbox->first;

	if (parcel->offset < 0)
		return outbox->deliver(outbox->context, parcel->address, parcel->bytes,
				       parcel->size);

	char *bytes = buffer_reserve(&outbox->reread, parcel->size);

	errno = EIO;
	if (pread(outbox->file, bytes, parcel->size, parcel->offset) != (ssize_t)parcel->size)
		return error_errno(errno, "cannot read back the output");
	return outbox->deliver(outbox->context, parcel->address, bytes, parcel->size);
}

static void *outbox_main(void *context)
{
	struct outbox *outbox = context;

	pthread_mutex_lock(&outbox->lock);
	while (outbox->first || !outbox->is_closing) {
		struct parcel *parcel = outbox->first;

		if (!parcel) {
			pthread_cond_wait(&outbox->changed, &outbox->lock);
			continue;
		}
		pthread_mutex_unlock(&outbox->lock);

		struct sonde_error *error =
			outbox->has_failed ? NULL : memory_guard(first_deliver, outbox);

		pthread_mutex_lock(&outbox->lock);
		outbox->has_failed |= error != NULL;
		outbox->error = outbox->error ?: error;
		*(parcel->offset < 0 ? &outbox->in_memory : &outbox->in_file) -= parcel->size;
		outbox->first = parcel->next;
		free(parcel);
		pthread_cond_broadcast(&outbox->changed);
	}
	pthread_mutex_unlock(&outbox->lock);
	return NULL;
}

struct sonde_error *outbox_new(outbox_deliver *deliver, void *context, struct outbox **made)
{
	AUTO_FREE struct outbox *outbox = memory_new(struct outbox);

	*outbox = (struct outbox){ deliver, context, .file = -1, .lock = PTHREAD_MUTEX_INITIALIZER,
				   .changed = PTHREAD_COND_INITIALIZER };

	int number = thread_start(&outbox->thread, outbox_main, outbox);

	if (number)
		return error_errno(number, "cannot start a thread for the output");
	*made = TAKE(outbox);
	return NULL;
}

/* Returns where the bytes lie in the file, or -1 if it cannot take them. */
static off_t file_store(struct outbox *outbox, const char *bytes, size_t size)
{
	struct statvfs space;

	if (outbox->file < 0) {
		outbox->file = open(getenv("TMPDIR") ?: "/var/tmp",
				    O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
		if (!fstatvfs(outbox->file, &space))
			outbox->file_max = MIN(FILE_MAX, (uint64_t)space.f_bavail * space.f_frsize /
								 FILE_SHARE_OF_FREE_SPACE);
	}

	off_t offset = (off_t)outbox->file_size;

	if (outbox->file_size + size > outbox->file_max ||
	    pwrite(outbox->file, bytes, size, offset) != (ssize_t)size)
		return -1;
	outbox->file_size += size;
	return offset;
}

struct sonde_error *outbox_put(struct outbox *outbox, uint64_t address, const char *bytes,
			       size_t size)
{
	pthread_mutex_lock(&outbox->lock);

	bool overflows = outbox->in_memory >= MEMORY_MAX, file_is_read = !outbox->in_file;

	pthread_mutex_unlock(&outbox->lock);
	if (file_is_read && outbox->file_size && !ftruncate(outbox->file, 0))
		outbox->file_size = 0;

	off_t offset = overflows ? file_store(outbox, bytes, size) : -1;
	struct parcel *parcel = memory_resize(NULL, 1, sizeof(*parcel) + (offset < 0 ? size : 0));

	*parcel = (struct parcel){ NULL, address, size, offset };
	if (offset < 0)
		memcpy(parcel->bytes, bytes, size);

	pthread_mutex_lock(&outbox->lock);
	while (offset < 0 && outbox->in_memory >= MEMORY_MAX)
		pthread_cond_wait(&outbox->changed, &outbox->lock);
	*(offset < 0 ? &outbox->in_memory : &outbox->in_file) += size;
	*(outbox->first ? &outbox->last->next : &outbox->first) = parcel;
	outbox->last = parcel;

	struct sonde_error *error = TAKE(outbox->error);

	pthread_mutex_unlock(&outbox->lock);
	pthread_cond_broadcast(&outbox->changed);
	return error;
}

struct sonde_error *outbox_drain(struct outbox *outbox)
{
	pthread_mutex_lock(&outbox->lock);
	while (outbox->first)
		pthread_cond_wait(&outbox->changed, &outbox->lock);

	struct sonde_error *error = TAKE(outbox->error);

	pthread_mutex_unlock(&outbox->lock);
	return error;
}

void outbox_free(struct outbox *outbox)
{
	if (!outbox)
		return;
	pthread_mutex_lock(&outbox->lock);
	outbox->is_closing = true;
	pthread_mutex_unlock(&outbox->lock);
	pthread_cond_broadcast(&outbox->changed);
	pthread_join(outbox->thread, NULL);
	error_free(outbox->error);
	buffer_free(&outbox->reread);
	fd_close(&outbox->file);
	free(outbox);
}
