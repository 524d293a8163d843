/* A recording being written: its description, and where its channels' blocks go. */
#include <inttypes.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "recording/metadata.h"
#include "recording/writer.h"

#define BLOCK_SIZE_MAX ((size_t)256 << 10)
#define BLOCKS_IN_FILE 4    /* at least, so that a file is mostly full when the next begins */
#define BLOCKS_IN_MEMORY 16 /* at least, so that little goes when the oldest does */
#define MEMORY_SIZE_DEFAULT ((uint64_t)4 << 20)
#define LIMIT_MIN 4096
#define CHANNEL_NAME_MAX 200

static const char *const *strings_copy(struct arena *arena, const char *const *strings)
{
	size_t count = 0;

	while (strings && strings[count])
		count++;

	const char **copy = arena_array(arena, const char *, count + 1);

	for (size_t i = 0; i < count; i++)
		copy[i] = arena_strdup(arena, strings[i]);
	return copy;
}

static struct origin origin_copy(struct arena *arena, const struct origin *origin)
{
	struct utsname system = {};

	uname(&system);
	if (!origin)
		return (struct origin){ .kernel_release = arena_strdup(arena, system.release),
					.kernel_version = arena_strdup(arena, system.version) };
	return (struct origin){
		.hostname = arena_strdup(arena, origin->hostname),
		.boot_id = arena_strdup(arena, origin->boot_id),
		.kernel_release = arena_strdup(arena, origin->kernel_release),
		.kernel_version = arena_strdup(arena, origin->kernel_version),
	};
}

static const char *last_name(struct arena *arena, const char *path)
{
	char *copy = arena_strdup(arena, path ?: "snapshot");

	for (size_t size = strlen(copy); size && copy[size - 1] == '/'; size--)
		copy[size - 1] = '\0';
	return basename(copy);
}

struct sonde_error *recording_new(const struct recording_options *options, struct recording **made)
{
	CLEANUP(recording_free_pointer) struct recording *recording = memory_new(struct recording);
	struct description *description = &recording->description;
	struct arena *arena = &recording->arena;

	description->name = options->name ? arena_strdup(arena, options->name)
					  : last_name(arena, options->path);
	description->identity.origin = origin_copy(arena, options->origin);
	uuid_generate(description->identity.id);
	if (options->path)
		TRY(folder_create(options->path, &recording->folder));
	*made = TAKE(recording);
	return NULL;
}

static void drop_oldest(struct lane *lane)
{
	struct kept_block *oldest = lane->oldest;

	lane->oldest = oldest->next;
	lane->kept_size -= sizeof(*oldest) + oldest->block.events.size + oldest->block.remarks.size;
	free(oldest);
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	backlog_free(recording->backlog);
	vector_for_each(channel, &recording->channels) {
		for (uint32_t cpu = 0; cpu < (*channel)->lane_count; cpu++) {
			struct lane *lane = &(*channel)->lanes[cpu];

			while (lane->oldest)
				drop_oldest(lane);
			buffer_free(&lane->block.events);
			buffer_free(&lane->block.remarks);
		}
	}
	folder_free(recording->folder);
	buffer_free(&recording->description.catalog);
	buffer_free(&recording->description.metadata);
	buffer_free(&recording->key);
	map_free(&recording->schema_numbers);
	map_free(&recording->classes);
	map_free(&recording->frame_numbers);
	vector_free(&recording->schemas);
	vector_free(&recording->channels);
	vector_free(&recording->gaps);
	arena_free(&recording->arena);
	free(recording);
}

/* Whether `name` is `other` and a number: the files of the two could have the same names. */
static bool is_numbered(const char *name, const char *other)
{
	size_t size = strlen(other);

	return !strncmp(name, other, size) && name[size] == '_' && name[size + 1] &&
	       !name[size + 1 + strspn(name + size + 1, "0123456789")];
}

static struct sonde_error *check_channel(const struct recording *recording,
					 const struct channel_options *options)
{
	const char *name = options->name;
	size_t size =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");

	if (!size || name[size] || size > CHANNEL_NAME_MAX || *name == '.')
		return error_new(
			ERROR_USAGE,
			"a channel's name is 1 to %d letters, digits, '_', '-' and '.', and "
			"does not start with '.'",
			CHANNEL_NAME_MAX);
	vector_for_each(channel, &recording->channels) {
		const struct channel_options *other = &(*channel)->options;

		if (!strcmp(name, other->name) ||
		    (other->file_size && is_numbered(name, other->name)) ||
		    (options->file_size && is_numbered(other->name, name)))
			return error_new(
				ERROR_USAGE,
				"the files of channel %s would clash with those of %s; choose "
				"another name",
				name, other->name);
	}
	if (options->file_count && !options->file_size)
		return error_new(ERROR_USAGE, "a count of trace files needs a size for each too");
	if ((options->file_size && options->file_size < LIMIT_MIN) ||
	    options->memory_size < LIMIT_MIN)
		return error_new(ERROR_USAGE, "a trace file or buffer needs at least %d bytes",
				 LIMIT_MIN);
	return NULL;
}

struct sonde_error *recording_add_channel(struct recording *recording,
					  const struct channel_options *given,
					  struct channel **made)
{
	struct channel_options options = *given;
	struct arena *arena = &recording->arena;

	options.name = arena_strdup(arena, options.name ?: "channel0");
	options.contexts = strings_copy(arena, options.contexts);
	options.memory_size = options.memory_size ?: MEMORY_SIZE_DEFAULT;
	TRY(check_channel(recording, &options));
	if (options.overwrites && recording->folder && !recording->backlog)
		TRY(backlog_new(recording->folder, &recording->backlog));

	struct channel *channel = arena_new(arena, struct channel);
	uint64_t share = options.file_size / BLOCKS_IN_FILE ?: BLOCK_SIZE_MAX;

	if (!recording->folder || recording->backlog)
		share = MIN(share, options.memory_size / BLOCKS_IN_MEMORY);
	*channel = (struct channel){
		.recording = recording,
		.options = options,
		.id = recording->channels.count,
		.block_size = MIN(share, BLOCK_SIZE_MAX),
	};
	vector_push(&recording->channels, channel);
	metadata_add_stream(&recording->description.metadata, channel->id);
	*made = channel;
	return NULL;
}

void channel_set_contexts(struct channel *channel, const char *const *contexts)
{
	channel->options.contexts = strings_copy(&channel->recording->arena, contexts);
}

struct stream_file channel_file(const struct channel *channel, uint32_t cpu)
{
	return (struct stream_file){
		.channel = channel->options.name,
		.stream_id = channel->id,
		.cpu = cpu,
		.size_limit = channel->options.file_size,
		.count_limit = channel->options.file_count,
	};
}

/* babeltrace2 sorts the packets of several files by their start, so no two may share one. */
static void block_restart(struct lane *lane, uint64_t time)
{
	lane->block.begin = lane->block.end = time + (lane->file.size_limit ? 2 : 0);
	lane->block.lost = lane->block.events.size = lane->block.remarks.size = 0;
	memset(lane->block.lost_by, 0, sizeof(lane->block.lost_by));
	lane->block.count = (struct event_count){};
	lane->has_thread = false;
	lane->token = 0;
}

static void block_keep(struct lane *lane, uint64_t limit)
{
	const struct block *block = &lane->block;
	size_t size = sizeof(struct kept_block) + block->events.size + block->remarks.size;

	while (lane->oldest && lane->kept_size + size > limit)
		drop_oldest(lane);

	struct kept_block *kept = memory_resize(NULL, 1, size);
	char *events = (char *)(kept + 1), *remarks = events + block->events.size;

	*kept = (struct kept_block){ .block = *block };
	kept->block.events = (struct buffer){ events, block->events.size, 0 };
	kept->block.remarks = (struct buffer){ remarks, block->remarks.size, 0 };
	if (block->events.size) {
		memcpy(events, block->events.bytes, block->events.size);
		memcpy(remarks, block->remarks.bytes, block->remarks.size);
	}
	*(lane->oldest ? &lane->newest->next : &lane->oldest) = kept;
	lane->newest = kept;
	lane->kept_size += size;
}

static struct sonde_error *description_write(struct recording *recording)
{
	TAKE_TURN;

	return folder_describe(recording->folder, &recording->description);
}

static struct sonde_error *block_write(struct recording *recording, struct lane *lane)
{
	TRY(description_write(recording));
	return folder_add_block(recording->folder, &lane->file, &lane->block);
}

static struct sonde_error *block_queue(struct channel *channel, struct lane *lane)
{
	struct recording *recording = channel->recording;
	struct event_count dropped = {};

	TRY(backlog_put(recording->backlog, &lane->queue, &lane->block, &recording->description,
			&dropped));
	channel->dropped += dropped.all;
	recording->progress.lost += dropped.all;
	recording->progress.events -= dropped.all - dropped.of_dump;
	return NULL;
}

void channel_take_losses(struct channel *channel, struct totals *totals)
{
	totals_add_loss(totals, channel->options.overwrites ? LOST_OVERWRITTEN : LOST_BUFFER_FULL,
			channel->dropped);
	channel->dropped = 0;
}

/* A block that cannot be written stays, so a later flush can try again. */
static struct sonde_error *block_close(struct channel *channel, struct lane *lane)
{
	struct recording *recording = channel->recording;

	if (recording->backlog)
		TRY(block_queue(channel, lane));
	else if (recording->folder)
		TRY(block_write(recording, lane));
	else
		block_keep(lane, channel->options.keeps_oldest ? UINT64_MAX
							       : channel->options.memory_size);
	block_restart(lane, lane->block.end);
	return NULL;
}

struct sonde_error *lane_flush(struct channel *channel, struct lane *lane)
{
	return lane->block.events.size || lane->block.lost ? block_close(channel, lane) : NULL;
}

struct sonde_error *lane_settle(struct channel *channel, struct lane *lane, uint64_t time)
{
	if (lane->lost) {
		lane->block.end = MAX(lane->block.end, MIN(time, lane->lost_time));
		lane->block.lost += lane->lost;
		lane->lost = 0;
		for (enum loss_cause cause = 0; cause < LOST_CAUSES; cause++) {
			lane->block.lost_by[cause] += lane->lost_by[cause];
			lane->lost_by[cause] = 0;
		}
	}
	return lane_flush(channel, lane);
}

/* Every CPU has a file from the start, as in LTTng. */
static struct sonde_error *channel_open_files(struct channel *channel)
{
	TRY(backlog_wait(channel->recording->backlog));
	for (uint32_t cpu = 0; channel->recording->folder && cpu < channel->lane_count; cpu++) {
		struct lane *lane = &channel->lanes[cpu];

		if (lane->file.sequence)
			continue;
		TRY(block_write(channel->recording, lane));
		block_restart(lane, lane->block.end);
	}
	return NULL;
}

struct sonde_error *channel_start(struct channel *channel, const struct stream *stream)
{
	struct recording *recording = channel->recording;
	struct identity *identity = &recording->description.identity;

	if (!stream->cpu_count || stream->cpu_count > CPU_COUNT_MAX)
		return error_new(ERROR_UNSUPPORTED, "cannot record %u CPUs: the limit is %d",
				 stream->cpu_count, CPU_COUNT_MAX);
	if (!recording->has_started) {
		struct origin *origin = &identity->origin;

		identity->start_time = recording->archive_start = stream->start_time;
		identity->epoch_offset = stream->epoch_offset;
		identity->cpu_count = stream->cpu_count;
		if (!origin->hostname) {
			origin->hostname = arena_strdup(&recording->arena, stream->hostname ?: "");
			origin->boot_id = arena_strdup(&recording->arena, stream->boot_id ?: "");
		}
		recording->has_started = true;
	}
	if (!channel->lanes) {
		channel->lanes = arena_array(&recording->arena, struct lane, identity->cpu_count);
		channel->lane_count = identity->cpu_count;
		for (uint32_t cpu = 0; cpu < channel->lane_count; cpu++) {
			struct lane *lane = &channel->lanes[cpu];

			lane->file = channel_file(channel, cpu);
			lane->queue =
				(struct block_queue){ .file = &lane->file,
						      .limit = channel->options.memory_size,
						      .overwrites = channel->options.overwrites };
			block_restart(lane, stream->start_time);
		}
	}
	return channel_open_files(channel);
}

struct sonde_error *recording_flush(struct recording *recording)
{
	vector_for_each(channel, &recording->channels) {
		for (uint32_t cpu = 0; cpu < (*channel)->lane_count; cpu++) {
			struct lane *lane = &(*channel)->lanes[cpu];

			TRY(lane_settle(*channel, lane, lane->block.end));
		}
	}
	return backlog_wait(recording->backlog);
}

static struct sonde_error *checkpoint_write(struct recording *recording, bool is_end)
{
	AUTO_VECTOR VECTOR(struct stream_file *) files = {};

	if (!recording->folder || !recording->has_started)
		return NULL;
	TRY(backlog_wait(recording->backlog));
	vector_for_each(channel, &recording->channels)
		for (uint32_t cpu = 0; cpu < (*channel)->lane_count; cpu++)
			vector_push(&files, &(*channel)->lanes[cpu].file);
	TRY(folder_describe(recording->folder, &recording->description));
	TRY(folder_checkpoint(recording->folder,
			      &(struct checkpoint){ files.items, files.count, recording->gaps.items,
						    recording->gaps.count, is_end,
						    recording->end_time }));
	recording->gaps.count = 0;
	return NULL;
}

struct sonde_error *recording_checkpoint(struct recording *recording)
{
	return checkpoint_write(recording, !recording->run_count);
}

/* After the folder was emptied. */
static struct sonde_error *files_restart(struct recording *recording)
{
	vector_for_each(channel, &recording->channels)
		for (uint32_t cpu = 0; cpu < (*channel)->lane_count; cpu++)
			(*channel)->lanes[cpu].file = channel_file(*channel, cpu);
	vector_for_each(channel, &recording->channels)
		TRY(channel_open_files(*channel));
	return recording_checkpoint(recording);
}

struct sonde_error *recording_rotate(struct recording *recording, char **path)
{
	int64_t offset = recording->description.identity.epoch_offset;
	char begin[DATETIME_SIZE], end[DATETIME_SIZE];
	uint64_t now = clock_of_events();

	if (!recording->folder)
		return error_new(ERROR_USAGE, "a recording in memory has no files to rotate; take "
					      "a snapshot instead");
	if (!recording->has_started)
		return error_new(ERROR_USAGE, "nothing to rotate: recording has not started");
	TRY(recording_flush(recording));
	TRY(checkpoint_write(recording, true));
	datetime_format(recording->archive_start + offset, begin);
	datetime_format(now + offset, end);

	AUTO_FREE char *name =
		memory_printf("%s-%s-%" PRIu64, begin, end, recording->archive_count);
	AUTO_FREE char *made = NULL;

	TRY(folder_archive(recording->folder, name, &made));
	recording->archive_count++;
	recording->archive_start = now;
	TRY(files_restart(recording));
	*path = TAKE(made);
	return NULL;
}

struct sonde_error *recording_clear(struct recording *recording)
{
	if (!recording->has_started)
		return NULL;
	backlog_clear(recording->backlog);
	vector_for_each(channel, &recording->channels) {
		for (uint32_t cpu = 0; cpu < (*channel)->lane_count; cpu++) {
			struct lane *lane = &(*channel)->lanes[cpu];

			while (lane->oldest)
				drop_oldest(lane);
			block_restart(lane, lane->block.end);
			memset(lane->lost_by, 0, sizeof(lane->lost_by));
			lane->lost = lane->is_full = 0;
		}
	}
	/* A gap that has no end still concerns what follows. */
	size_t open_gaps = 0;

	vector_for_each(gap, &recording->gaps)
		if (!gap->end)
			recording->gaps.items[open_gaps++] = *gap;
	recording->gaps.count = open_gaps;
	recording->archive_start = clock_of_events();
	if (!recording->folder)
		return NULL;
	TRY(folder_clear(recording->folder));
	return files_restart(recording);
}

struct sonde_error *recording_set_clock(struct recording *recording)
{
	struct description *description = &recording->description;

	description->identity.epoch_offset =
		(int64_t)(clock_read(CLOCK_REALTIME) - clock_of_events());
	if (!recording->folder || !recording->has_started)
		return NULL;
	TRY(backlog_wait(recording->backlog));
	TRY(folder_describe(recording->folder, description));
	TRY(folder_set_clock(recording->folder, description));
	return recording_checkpoint(recording);
}

struct recording_progress recording_progress(const struct recording *recording)
{
	struct recording_progress progress = recording->progress;

	if (recording->backlog)
		progress.bytes = backlog_bytes_written(recording->backlog);
	else if (recording->folder)
		progress.bytes = folder_bytes_written(recording->folder);
	vector_for_each(channel, &recording->channels)
		for (uint32_t cpu = 0; cpu < (*channel)->lane_count; cpu++)
			progress.bytes += (*channel)->lanes[cpu].kept_size;
	return progress;
}

/* Makes a line the key, and keeps the value. */
static void key_from_json(struct recording *recording, json_t *json)
{
	recording->key.size = 0;
	json_add_line(&recording->key, json_incref(json));
}

static void *key_find(const struct recording *recording, const struct map *map)
{
	return map_get_bytes(map, recording->key.bytes, recording->key.size);
}

static void key_add(struct recording *recording, struct map *map, void *value)
{
	const struct buffer *key = &recording->key;

	map_put_bytes(map, arena_copy(&recording->arena, key->bytes, key->size), key->size, value);
}

static uint32_t *key_number(struct recording *recording, struct map *map)
{
	uint32_t *number = arena_new(&recording->arena, uint32_t);

	*number = map->count;
	key_add(recording, map, number);
	return number;
}

/* The copies are read back from their lines, so nothing is written that could not be read. */
struct sonde_error *recording_class(struct recording *recording, const struct event_class *design,
				    const struct event_class **found)
{
	struct description *description = &recording->description;
	AUTO_JSON json_t *schema_line = schema_to_json(design->schema);

	key_from_json(recording, schema_line);

	uint32_t *number = key_find(recording, &recording->schema_numbers);

	if (!number) {
		const struct schema *copy =
			schema_from_json(&recording->arena, json_object_get(schema_line, "schema"));

		if (!copy)
			return error_new(ERROR_UNSUPPORTED, "a recording cannot hold the event %s",
					 design->name);
		vector_push(&recording->schemas, copy);
		number = key_number(recording, &recording->schema_numbers);
		buffer_add(&description->catalog, recording->key.bytes, recording->key.size);
	}

	AUTO_JSON json_t *class_line = class_to_json(design, *number);

	key_from_json(recording, class_line);
	*found = key_find(recording, &recording->classes);
	if (*found)
		return NULL;

	struct event_class *class =
		class_from_json(&recording->arena, json_object_get(class_line, "class"),
				recording->schemas.items, recording->schemas.count);

	if (!class)
		return error_new(ERROR_BUG, "cannot lay out the event %s", design->name);
	class->id = recording->classes.count;
	key_add(recording, &recording->classes, class);
	buffer_add(&description->catalog, recording->key.bytes, recording->key.size);
	metadata_add_class(&description->metadata, class);
	*found = class;
	return NULL;
}

/* A frame has no address or process, so there are only as many as there are places in code. */
uint32_t recording_frame(struct recording *recording, const struct frame *frame)
{
	struct buffer *key = &recording->key;

	key->size = 0;
	frame_key(frame, key);

	uint32_t *number = key_find(recording, &recording->frame_numbers);

	if (!number) {
		number = key_number(recording, &recording->frame_numbers);
		json_add_line(&recording->description.catalog, frame_to_json(frame));
	}
	return *number;
}
