/* The files of one CTF trace and its catalog. Whenever the writer stops, they can be read. */
#pragma once

#include "recording/catalog.h"

/* The events of one CPU over a stretch of time. */
struct block {
	uint64_t begin, end;
	uint64_t lost; /* since the block before */
	struct buffer events, remarks;
};

/* Where the blocks of one channel and CPU go in one folder. The rest starts as zeros. */
struct stream_file {
	const char *channel;
	uint32_t stream_id, cpu;
	uint64_t size_limit;
	uint32_t count_limit;

	uint64_t number; /* of the file being written, if there is a size limit */
	uint64_t size, sequence, discarded;
};

struct folder;

/* Makes the folder and its parents, and claims it for a recording. */
struct sonde_error *folder_create(const char *path, struct folder **folder);

/* If nothing was written, this removes what folder_create() made. */
void folder_free(struct folder *folder);
DEFINE_CLEANUP(struct folder *, folder_free)

/* What a folder says about its events. The two texts only ever grow. */
struct description {
	const char *name;
	struct identity identity; /* each trace gets a `uuid` of its own */
	struct buffer catalog;	  /* after its first line */
	struct buffer metadata;	  /* after its start */
};

/* Brings the catalog and the metadata on disk up to date. */
struct sonde_error *folder_describe(struct folder *folder, const struct description *description);

/* The folder must have been given the description of the block's events. */
struct sonde_error *folder_add_block(struct folder *folder, struct stream_file *file,
				     const struct block *block);

/* Notes in the catalog how long the files are, so that a reader can tell if one was cut. */
struct sonde_error *folder_note_sizes(struct folder *folder, const struct stream_file *const *files,
				      size_t count);

/* Moves the trace into archives/NAME, and starts an empty one. `path` is to be freed. */
struct sonde_error *folder_archive(struct folder *folder, const char *name, char **path);

uint64_t folder_bytes_written(const struct folder *folder);

void uuid_generate(uint8_t *uuid);
