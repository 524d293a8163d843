/* The files of one CTF trace and its catalog. Whenever the writer stops, they can be read. */
#pragma once

#include "recording/catalog.h"

struct event_count {
	uint64_t all, of_dump;
};

/* The events of one CPU over a stretch of time. */
struct block {
	uint64_t begin, end;
	uint64_t lost, lost_by[LOST_CAUSES]; /* since the block before */
	struct buffer events, remarks;
	struct event_count count;
};

/* Where the blocks of one channel and CPU go in one folder. The rest starts as zeros. */
struct stream_file {
	const char *channel;
	uint32_t stream_id, cpu;
	uint64_t size_limit;
	uint32_t count_limit;

	uint64_t number; /* of the file being written, if there is a size limit */
	uint64_t size, sequence, discarded;
	uint64_t last_visible; /* the offset of the packet that the next events will stretch */
	bool has_index;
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

/*
 * The folder must have been given the description of the block's events. Jobs that take turns at
 * that may add blocks to different files at once.
 */
struct sonde_error *folder_add_block(struct folder *folder, struct stream_file *file,
				     const struct block *block);

struct checkpoint {
	struct stream_file *const *files;
	size_t file_count;
	const struct gap *gaps; /* since the last checkpoint */
	size_t gap_count;
	bool is_end;   /* nothing is being recorded, and every event is in the files */
	uint64_t time; /* up to which the runs that have finished were recording, or 0 */
};

/*
 * Adds a line to the catalog by which a reader can tell whether anything is missing. At an
 * end, each file gets its index.
 */
struct sonde_error *folder_checkpoint(struct folder *folder, const struct checkpoint *checkpoint);

/* Moves the trace into archives/NAME, and starts an empty one. `path` is to be freed. */
struct sonde_error *folder_archive(struct folder *folder, const char *name, char **path);

/* Removes the trace, and starts an empty one. */
struct sonde_error *folder_clear(struct folder *folder);

/* Writes the catalog and the metadata again, with the description's offset from the Epoch. */
struct sonde_error *folder_set_clock(struct folder *folder, const struct description *description);

uint64_t folder_bytes_written(const struct folder *folder);

void uuid_generate(uint8_t *uuid);
