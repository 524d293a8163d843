/* What the sinks that write bytes share: a buffer that goes out in batches, and a printer. */
#pragma once

#include "output/output.h"
#include "output/printer.h"

#define WRITER_BATCH ((size_t)64 * 1024)
#define THREAD_MEMO_COUNT 16

/* A thread's numbers and name as a sink shows them. */
struct thread_memo {
	uint32_t pid, tid;
	char comm[COMM_SIZE];
	uint32_t size;
	char text[164];
};

/* The first member of such a sink. */
struct writer {
	struct sink sink;
	int fd;
	char *name;
	struct buffer out;
	struct stream stream;
	struct printer printer;
	struct thread_memo threads[THREAD_MEMO_COUNT];
};

/* `size` zeroed bytes that start with a writer. */
void *writer_new(size_t size, const struct sink_ops *ops, struct destination destination);

/* Operations to use as they are, or to call from the sink's own. */
struct sonde_error *writer_start(struct sink *sink, const struct stream *stream);
struct sonde_error *writer_tick(struct sink *sink, uint64_t time);
void writer_free(struct sink *sink);

struct sonde_error *writer_flush(struct writer *writer);

/* After each whole line, so that another writer of the same file cannot land inside one. */
static inline struct sonde_error *writer_batch(struct writer *writer)
{
	return unlikely(writer->out.size >= WRITER_BATCH) ? writer_flush(writer) : NULL;
}

/* Appends what `show` would for the record's thread, and mostly does not need to call it. */
static inline void writer_thread(struct writer *writer, const struct record *record,
				 void (*show)(struct writer *writer, const struct record *record))
{
	struct thread_memo *memo = &writer->threads[record->tid % THREAD_MEMO_COUNT];
	size_t start = writer->out.size;

	if (likely(memo->size && memo->pid == record->pid && memo->tid == record->tid &&
		   !memcmp(memo->comm, record->comm, COMM_SIZE))) {
		put_snippet(&writer->out, (struct snippet){ memo->text, memo->size });
		return;
	}

	uint32_t strays = writer->printer.strays;

	/* A name with a stray byte is not kept, so that the printer counts it each time. */
	show(writer, record);
	if (writer->out.size - start > sizeof(memo->text) || writer->printer.strays != strays)
		return;
	memo->pid = record->pid;
	memo->tid = record->tid;
	memo->size = writer->out.size - start;
	memcpy(memo->comm, record->comm, COMM_SIZE);
	memcpy(memo->text, writer->out.bytes + start, memo->size);
}

static inline size_t comm_size(const struct record *record)
{
	return strnlen(record->comm, COMM_SIZE);
}
