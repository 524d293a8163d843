/*
 * The blocks that wait for the disk, and the thread that writes them. It keeps a slow disk from
 * holding up the reader of the kernel's buffers, which could then only drop the newest events.
 */
#pragma once

#include "recording/folder.h"

struct backlog;

/* The blocks of one stream file. It starts as zeros but for the first three, and must not move. */
struct block_queue {
	struct stream_file *file;
	uint64_t limit;	 /* in bytes */
	bool overwrites; /* at the limit, the oldest blocks go rather than the new one */

	struct queued_block *first, *last;
	uint64_t size;
	struct block_queue *next_in_line;
	bool is_in_line;
};

/* The folder and the queues' files are the thread's, except between a wait and the next put. */
struct sonde_error *backlog_new(struct folder *folder, struct backlog **backlog);

/* What is not written by then is dropped. */
void backlog_free(struct backlog *backlog);

/*
 * Queues a copy of the block, and never waits for the disk. Events that find no room become losses
 * in the file, and are added to `dropped`. If an earlier write has failed, it returns that error
 * instead; nothing is dropped for that, and the next call tries again.
 */
struct sonde_error *backlog_put(struct backlog *backlog, struct block_queue *queue,
				const struct block *block, const struct description *description,
				struct event_count *dropped);

/* Returns when every block is written, or one has failed. The backlog may be NULL. */
struct sonde_error *backlog_wait(struct backlog *backlog);

/* Forgets every block and any error, and then is as after a wait. The backlog may be NULL. */
void backlog_clear(struct backlog *backlog);

/* folder_bytes_written(), at any time. */
uint64_t backlog_bytes_written(struct backlog *backlog);
