/*
 * The blocks that wait for the disk, and the thread that writes them.
 *
 * A block that is dropped stays in its queue as one with no events, whose losses count them. So a
 * file tells of each loss at the time that it concerns. Nothing is allocated under the lock, which
 * a failure to allocate would leave taken.
 */
#include "recording/backlog.h"

#include <pthread.h>

#include "base/memory.h"
#include "base/parallel.h"

struct queued_block {
	struct queued_block *next;
	struct block block; /* its events and remarks share one allocation, in that order */
};

/* What the description's two texts have grown by, one after the other. */
struct addition {
	struct addition *next;
	size_t catalog_size, metadata_size;
	char bytes[];
};

struct backlog {
	struct folder *folder;
	pthread_t thread;
	size_t catalog_sent, metadata_sent; /* only backlog_put() uses these */

	/* The thread's own. The recording's description grows, and so moves, while it writes. */
	struct description description;
	struct addition *taken_additions;
	struct block_queue *taken_from; /* set under the lock, and NULL while the thread is idle */
	struct queued_block *taken;

	pthread_mutex_t lock; /* for all that follows, and for the queues */
	pthread_cond_t changed;
	struct block_queue *first_in_line, *last_in_line; /* those that hold blocks take turns */
	struct addition *additions, *last_addition;
	struct identity identity;
	const char *name;
	uint64_t bytes_written;
	struct sonde_error *error;
	bool is_paused; /* after a failure or a clearing, until the next put or wait */
	bool is_closing;
};

static uint64_t room_of(const struct queued_block *queued)
{
	return sizeof(*queued) + queued->block.events.size + queued->block.remarks.size;
}

static void queued_free(struct queued_block *queued)
{
	free(queued->block.events.bytes);
	free(queued);
}

static struct queued_block *queued_new(const struct block *block)
{
	struct queued_block *queued = memory_new(struct queued_block);
	char *bytes = memory_resize(NULL, 1, block->events.size + block->remarks.size);

	queued->block = *block;
	queued->block.events = (struct buffer){ bytes, block->events.size, 0 };
	queued->block.remarks =
		(struct buffer){ bytes + block->events.size, block->remarks.size, 0 };
	if (block->events.size) {
		memcpy(bytes, block->events.bytes, block->events.size);
		memcpy(queued->block.remarks.bytes, block->remarks.bytes, block->remarks.size);
	}
	return queued;
}

static void events_drop(struct block_queue *queue, struct queued_block *queued,
			struct event_count *dropped)
{
	struct block *block = &queued->block;

	queue->size -= block->events.size + block->remarks.size;
	free(block->events.bytes);
	block->events = block->remarks = (struct buffer){};
	block->lost += block->count.all;
	block->lost_by[queue->overwrites ? LOST_OVERWRITTEN : LOST_BUFFER_FULL] += block->count.all;
	dropped->all += block->count.all;
	dropped->of_dump += block->count.of_dump;
	block->count = (struct event_count){};
}

/* Makes one of two blocks that follow each other and have no events. */
static void losses_join(struct block_queue *queue, struct queued_block *earlier)
{
	struct queued_block *later = earlier->next;

	earlier->block.end = later->block.end;
	earlier->block.lost += later->block.lost;
	for (enum loss_cause cause = 0; cause < LOST_CAUSES; cause++)
		earlier->block.lost_by[cause] += later->block.lost_by[cause];
	earlier->next = later->next;
	if (queue->last == later)
		queue->last = earlier;
	queue->size -= room_of(later);
	queued_free(later);
}

/* The newest block stays, whatever its size. */
static void oldest_drop(struct block_queue *queue, struct event_count *dropped)
{
	struct queued_block *first = queue->first;

	if (queue->size > queue->limit && first != queue->last)
		events_drop(queue, first, dropped);
	while (queue->size > queue->limit && first != queue->last && first->next != queue->last) {
		events_drop(queue, first->next, dropped);
		losses_join(queue, first);
	}
}

static void queue_add(struct block_queue *queue, struct queued_block *queued,
		      struct event_count *dropped)
{
	struct queued_block *before = queue->first ? queue->last : NULL;

	*(before ? &before->next : &queue->first) = queued;
	queue->last = queued;
	queue->size += room_of(queued);
	if (queue->overwrites) {
		oldest_drop(queue, dropped);
	} else if (before && queue->size > queue->limit) {
		events_drop(queue, queued, dropped);
		if (!before->block.events.size)
			losses_join(queue, before);
	}
}

static void line_join(struct backlog *backlog, struct block_queue *queue)
{
	if (queue->is_in_line || !queue->first)
		return;
	queue->is_in_line = true;
	queue->next_in_line = NULL;
	*(backlog->first_in_line ? &backlog->last_in_line->next_in_line : &backlog->first_in_line) =
		queue;
	backlog->last_in_line = queue;
}

static struct block_queue *line_leave(struct backlog *backlog)
{
	struct block_queue *queue = backlog->first_in_line;

	backlog->first_in_line = queue->next_in_line;
	queue->is_in_line = false;
	return queue;
}

/*
 * Takes the blocks up to the first that has events. While the disk is behind, a queue always starts
 * with a loss, so one block at a time would never get to any event.
 */
static void writing_begin(struct backlog *backlog)
{
	struct block_queue *queue = backlog->taken_from = line_leave(backlog);
	struct queued_block *last = backlog->taken = queue->first;

	queue->size -= room_of(last);
	while (!last->block.events.size && last->next) {
		last = last->next;
		queue->size -= room_of(last);
	}
	queue->first = TAKE(last->next);

	struct addition **end = &backlog->taken_additions;

	while (*end)
		end = &(*end)->next;
	*end = TAKE(backlog->additions);
	backlog->description.identity = backlog->identity;
	backlog->description.name = backlog->name;
}

static struct sonde_error *taken_write(void *context)
{
	struct backlog *backlog = context;
	struct description *description = &backlog->description;

	while (backlog->taken_additions) {
		struct addition *addition = backlog->taken_additions;

		/* Both texts grow, or neither. */
		buffer_reserve(&description->metadata, addition->metadata_size);
		buffer_add(&description->catalog, addition->bytes, addition->catalog_size);
		buffer_add(&description->metadata, addition->bytes + addition->catalog_size,
			   addition->metadata_size);
		backlog->taken_additions = addition->next;
		free(addition);
	}
	TRY(folder_describe(backlog->folder, description));
	while (backlog->taken) {
		struct queued_block *queued = backlog->taken;

		TRY(folder_add_block(backlog->folder, backlog->taken_from->file, &queued->block));
		backlog->taken = queued->next;
		queued_free(queued);
	}
	return NULL;
}

/* Blocks that could not be written go back to the front. */
static void writing_end(struct backlog *backlog, struct sonde_error *error)
{
	struct block_queue *queue = TAKE(backlog->taken_from);
	struct queued_block *last = NULL;

	for (struct queued_block *queued = backlog->taken; queued; queued = queued->next) {
		queue->size += room_of(queued);
		last = queued;
	}
	if (last) {
		last->next = queue->first;
		queue->last = queue->first ? queue->last : last;
		queue->first = TAKE(backlog->taken);
	}
	line_join(backlog, queue);
	backlog->bytes_written = folder_bytes_written(backlog->folder);
	backlog->error = error;
	backlog->is_paused |= error != NULL;
}

static void *backlog_main(void *context)
{
	struct backlog *backlog = context;

	pthread_mutex_lock(&backlog->lock);
	while (!backlog->is_closing) {
		if (!backlog->first_in_line || backlog->is_paused) {
			pthread_cond_wait(&backlog->changed, &backlog->lock);
			continue;
		}
		writing_begin(backlog);
		pthread_mutex_unlock(&backlog->lock);

		struct sonde_error *error = memory_guard(taken_write, backlog);

		pthread_mutex_lock(&backlog->lock);
		writing_end(backlog, error);
		pthread_cond_broadcast(&backlog->changed);
	}
	pthread_mutex_unlock(&backlog->lock);
	return NULL;
}

struct sonde_error *backlog_new(struct folder *folder, struct backlog **made)
{
	AUTO_FREE struct backlog *backlog = memory_new(struct backlog);

	*backlog = (struct backlog){ folder, .lock = PTHREAD_MUTEX_INITIALIZER,
				     .changed = PTHREAD_COND_INITIALIZER };

	int number = thread_start(&backlog->thread, backlog_main, backlog);

	if (number)
		return error_errno(number, "cannot start a thread to write the recording");
	*made = TAKE(backlog);
	return NULL;
}

static void additions_free(struct addition *addition)
{
	while (addition) {
		struct addition *next = addition->next;

		free(addition);
		addition = next;
	}
}

void backlog_free(struct backlog *backlog)
{
	if (!backlog)
		return;
	backlog_clear(backlog);
	pthread_mutex_lock(&backlog->lock);
	backlog->is_closing = true;
	pthread_cond_broadcast(&backlog->changed);
	pthread_mutex_unlock(&backlog->lock);
	pthread_join(backlog->thread, NULL);
	additions_free(backlog->additions);
	additions_free(backlog->taken_additions);
	buffer_free(&backlog->description.catalog);
	buffer_free(&backlog->description.metadata);
	free(backlog);
}

/* NULL if the description has not grown. */
static struct addition *addition_new(struct backlog *backlog, const struct description *description)
{
	size_t catalog = description->catalog.size - backlog->catalog_sent;
	size_t metadata = description->metadata.size - backlog->metadata_sent;

	if (!catalog && !metadata)
		return NULL;

	struct addition *addition = memory_resize(NULL, 1, sizeof(*addition) + catalog + metadata);

	*addition = (struct addition){ NULL, catalog, metadata };
	if (catalog)
		memcpy(addition->bytes, description->catalog.bytes + backlog->catalog_sent,
		       catalog);
	if (metadata)
		memcpy(addition->bytes + catalog,
		       description->metadata.bytes + backlog->metadata_sent, metadata);
	backlog->catalog_sent += catalog;
	backlog->metadata_sent += metadata;
	return addition;
}

struct sonde_error *backlog_put(struct backlog *backlog, struct block_queue *queue,
				const struct block *block, const struct description *description,
				struct event_count *dropped)
{
	struct queued_block *queued = queued_new(block);
	struct addition *addition = addition_new(backlog, description);

	pthread_mutex_lock(&backlog->lock);

	struct sonde_error *error = TAKE(backlog->error);

	if (addition) {
		*(backlog->additions ? &backlog->last_addition->next : &backlog->additions) =
			addition;
		backlog->last_addition = addition;
	}
	backlog->identity = description->identity;
	backlog->name = description->name;
	if (error) {
		queued_free(queued);
	} else {
		queue_add(queue, queued, dropped);
		line_join(backlog, queue);
		backlog->is_paused = false;
		pthread_cond_broadcast(&backlog->changed);
	}
	pthread_mutex_unlock(&backlog->lock);
	return error;
}

struct sonde_error *backlog_wait(struct backlog *backlog)
{
	if (!backlog)
		return NULL;
	pthread_mutex_lock(&backlog->lock);
	backlog->is_paused = backlog->error;
	pthread_cond_broadcast(&backlog->changed);
	while (!backlog->error && (backlog->first_in_line || backlog->taken_from))
		pthread_cond_wait(&backlog->changed, &backlog->lock);

	struct sonde_error *error = TAKE(backlog->error);

	pthread_mutex_unlock(&backlog->lock);
	return error;
}

static void queue_empty(struct block_queue *queue)
{
	while (queue->first) {
		struct queued_block *queued = queue->first;

		queue->first = queued->next;
		queued_free(queued);
	}
	queue->size = 0;
}

void backlog_clear(struct backlog *backlog)
{
	if (!backlog)
		return;
	pthread_mutex_lock(&backlog->lock);
	backlog->is_paused = true;
	while (backlog->taken_from)
		pthread_cond_wait(&backlog->changed, &backlog->lock);
	while (backlog->first_in_line)
		queue_empty(line_leave(backlog));
	error_free(TAKE(backlog->error));
	pthread_mutex_unlock(&backlog->lock);
}

uint64_t backlog_bytes_written(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	if (!backlog->taken_from)
		backlog->bytes_written = folder_bytes_written(backlog->folder);

	uint64_t bytes = backlog->bytes_written;

	pthread_mutex_unlock(&backlog->lock);
	return bytes;
}
