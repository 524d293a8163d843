/*
 * Fuzzes the reader of recordings, and the sinks behind it. An input is a catalog, a NUL and a
 * stream.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "fuzz.h"
#include "output/output.h"
#include "recording/reader.h"
#include "recording/wire.h"
#include "stages/calls.h"

static const char *const files[] = { CATALOG_PATH, STREAMS_FOLDER "/channel0_0",
				     STREAMS_FOLDER "/" METADATA_FILE };
static const char *const folders[] = { CATALOG_FOLDER, STREAMS_FOLDER };

/* Makes the checksums right, or no mutation would get past them. */
static void blocks_seal(char *bytes, size_t size)
{
	while (size >= sizeof(struct block_head)) {
		struct block_head *head = (struct block_head *)bytes;
		size_t preface = head->packet.packet_size / 8;

		if (preface < sizeof(*head) || preface > size ||
		    size - preface < sizeof(struct packet_head))
			return;

		size_t packet = MIN(((struct packet_head *)(bytes + preface))->packet_size / 8,
				    size - preface);

		for (size_t i = 0; i < head->check_count && i * CHECK_SPAN < packet &&
				   sizeof(*head) + i * 4 + 4 <= preface;
		     i++) {
			uint32_t check = wire_check(bytes + preface + i * CHECK_SPAN,
						    MIN(CHECK_SPAN, packet - i * CHECK_SPAN));

			memcpy(bytes + sizeof(*head) + i * 4, &check, sizeof(check));
		}
		head->check = 0;
		head->check = wire_check(bytes, preface);
		bytes += preface + packet;
		size -= preface + packet;
	}
}

static void file_write(int folder, const char *name, const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT, 0600);

	if (fd_write_all(fd, name, bytes, size))
		abort();
}

static void replay(const char *path, struct sink *output)
{
	CLEANUP(reader_free_pointer) struct reader *reader = NULL;
	AUTO_SINK struct sink *sink = call_join_stage_new(true, output);

	error_consume(reader_open(&(struct reader_options){ &path, 1, .with_dump = true }, &reader)
			      ?: reader_replay(reader, sink));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *copy = memcpy(memory_alloc(size + 1), bytes ?: (const uint8_t *)"", size);
	size_t catalog = strlen(copy), stream = size - MIN(catalog + 1, size);
	char path[] = FOLDER_TEMPLATE;
	AUTO_CLOSE int folder = open(mkdtemp(path) ?: "", O_DIRECTORY);
	AUTO_CLOSE int null = open("/dev/null", O_WRONLY);
	struct destination nowhere = { null, "nowhere" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		mkdirat(folder, folders[i], 0700);
	blocks_seal(copy + catalog + 1, stream);
	file_write(folder, files[0], copy, catalog);
	file_write(folder, files[1], copy + catalog + 1, stream);
	file_write(folder, files[2], "", 0);

	replay(path,
	       text_sink_new(nowhere, &(struct text_options){ .style = size % 2 ? TEXT_CALLS
										: TEXT_COLUMNS }));
	replay(path, size % 4 < 2 ? json_sink_new(nowhere) : perfetto_sink_new(nowhere));

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		unlinkat(folder, files[i], 0);
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		unlinkat(folder, folders[i], AT_REMOVEDIR);
	return rmdir(path);
}
