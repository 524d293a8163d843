/* Writes a sink's bytes in batches. */
#include "output/writer.h"

#include <errno.h>
#include <poll.h>

#include "base/memory.h"

void *writer_new(size_t size, const struct sink_ops *ops, struct destination destination)
{
	struct writer *writer = memory_alloc(size);

	writer->sink.ops = ops;
	writer->fd = destination.fd;
	writer->name = memory_strdup(destination.name ?: "the output");
	return writer;
}

struct sonde_error *writer_start(struct sink *sink, const struct stream *stream)
{
	struct writer *writer = container_of(sink, struct writer, sink);

	writer->stream = *stream;
	writer->printer.symbolizer = stream->symbolizer;
	return NULL;
}

struct sonde_error *writer_flush(struct writer *writer)
{
	size_t size = writer->out.size;

	writer->out.size = 0;
	for (size_t done = 0; done < size && !writer->sink.done;) {
		ssize_t wrote = write(writer->fd, writer->out.bytes + done, size - done);

		if (wrote >= 0) {
			done += wrote;
		} else if (errno == EAGAIN) {
			/* The traced command shares the open file, and may have set O_NONBLOCK. */
			poll(&(struct pollfd){ .fd = writer->fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			writer->sink.done = true;
			if (errno != EPIPE)
				return error_errno(errno, "cannot write to %s", writer->name);
		}
	}
	return NULL;
}

struct sonde_error *writer_tick(struct sink *sink, uint64_t time)
{
	(void)time;
	return writer_flush(container_of(sink, struct writer, sink));
}

void writer_free(struct sink *sink)
{
	struct writer *writer = container_of(sink, struct writer, sink);

	printer_free(&writer->printer);
	buffer_free(&writer->out);
	free(writer->name);
	free(writer);
}
