/* Writes the blocks that a recording in memory keeps as a recording on disk. */
#include <inttypes.h>

#include "recording/writer.h"

/* No more than this is added to a block by its heads, its padding and its entry in the index. */
#define BLOCK_OVERHEAD 640
/* And to the description, by the start of the metadata and the catalog's first and last line. */
#define DESCRIPTION_OVERHEAD 8192

/* What goes into the snapshot of one CPU of one channel. */
struct part {
	struct stream_file file;
	const struct lane *lane;
	const struct kept_block *first;
};

typedef VECTOR(struct part) part_vector;

static uint64_t block_room(const struct block *block)
{
	return BLOCK_OVERHEAD + block->remarks.size + block->events.size +
	       block->events.size / CHECK_SPAN * sizeof(uint32_t);
}

/* Drops the block that ended first, whichever CPU has it, until the rest fits. */
static struct sonde_error *parts_fit(const struct recording *recording, part_vector *parts,
				     uint64_t limit)
{
	const struct description *description = &recording->description;
	uint64_t size = DESCRIPTION_OVERHEAD + description->metadata.size +
			2 * description->catalog.size + parts->count * BLOCK_OVERHEAD +
			recording->gaps.count * sizeof(struct gap);
	size_t blocks = 0;

	vector_for_each(part, parts)
		for (const struct kept_block *kept = part->first; kept; kept = kept->next, blocks++)
			size += block_room(&kept->block);
	for (; size > limit && blocks > 1; blocks--) {
		struct part *oldest = parts->items;

		vector_for_each(part, parts)
			if (part->first &&
			    (!oldest->first || part->first->block.end < oldest->first->block.end))
				oldest = part;
		size -= block_room(&oldest->first->block);
		oldest->first = oldest->first->next;
	}
	if (size <= limit)
		return NULL;
	return error_new(ERROR_OTHER,
			 "a snapshot of the newest events needs %" PRIu64
			 " bytes, and its size is limited to %" PRIu64,
			 size, limit);
}

static void parts_find(const struct recording *recording, uint64_t since, part_vector *parts)
{
	vector_for_each(channel, &recording->channels) {
		for (uint32_t cpu = 0; cpu < (*channel)->lane_count; cpu++) {
			const struct lane *lane = &(*channel)->lanes[cpu];
			const struct kept_block *first = lane->oldest;

			while (first && first->block.end < since)
				first = first->next;
			vector_push(parts,
				    (struct part){ channel_file(*channel, cpu), lane, first });
		}
	}
}

struct sonde_error *recording_snapshot(struct recording *recording, const char *path,
				       struct snapshot_limits limits)
{
	CLEANUP(folder_free_pointer) struct folder *folder = NULL;
	AUTO_VECTOR VECTOR(struct stream_file *) files = {};
	AUTO_VECTOR part_vector parts = {};
	struct description description = recording->description;

	if (recording->folder)
		return error_new(ERROR_USAGE, "only a recording in memory has snapshots");
	if (!recording->has_started)
		return error_new(ERROR_USAGE, "nothing to write: recording has not started");
	TRY(recording_flush(recording));
	parts_find(recording, limits.since, &parts);
	if (limits.size)
		TRY(parts_fit(recording, &parts, limits.size));
	TRY(folder_create(path, &folder));

	/* Snapshots may overlap, so they are not parts of one recording as archives are. */
	uuid_generate(description.identity.id);
	TRY(folder_describe(folder, &description));
	vector_for_each(part, &parts) {
		vector_push(&files, &part->file);
		if (!part->first)
			TRY(folder_add_block(folder, &part->file, &part->lane->block));
		for (const struct kept_block *kept = part->first; kept; kept = kept->next)
			TRY(folder_add_block(folder, &part->file, &kept->block));
	}
	return folder_checkpoint(
		folder, &(struct checkpoint){ files.items, files.count, recording->gaps.items,
					      recording->gaps.count, .is_end = true });
}
