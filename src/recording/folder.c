/* Makes a recording's folders and files, and appends to them so that a crash leaves them whole. */
#include "recording/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <lzma.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/private.h"
#include "recording/index.h"
#include "recording/metadata.h"

#define ARCHIVES_FOLDER "archives"
#define METADATA_DRAFT "metadata.new"
#define CATALOG_DRAFT "catalog.new"
#define INDEX_DRAFT "index.new"

#define FILLERS_AT_ONCE 64

struct folder {
	char *path;
	const char *leaf; /* in `parent`; NULL unless it was made here */
	int parent, root, streams, catalog;
	struct identity identity;
	bool is_described, has_archives;
	size_t catalog_taken, metadata_taken; /* of the description's texts */
	uint64_t catalog_size, metadata_size, bytes_written;
	uint32_t catalog_crc, metadata_crc;
	struct buffer scratch;
};

void uuid_generate(uint8_t *uuid)
{
	arc4random_buf(uuid, UUID_SIZE);
	uuid[6] = (uuid[6] & 0x0f) | 0x40;
	uuid[8] = (uuid[8] & 0x3f) | 0x80;
}

static int open_folder(int parent, const char *name)
{
	return openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
}

/* The folder itself may be no link, whoever made that. */
static struct sonde_error *make_root(struct folder *folder)
{
	const char *name;
	struct stat status;

	TRY(private_parents_make(folder->path));
	TRY(private_parent_open(folder->path, &folder->parent, &name));
	name = *name ? name : ".";
	if (!mkdirat(folder->parent, name, 0700))
		folder->leaf = name;
	else if (errno != EEXIST)
		return error_errno(errno, "cannot make the folder %s", folder->path);
	if (!fstatat(folder->parent, name, &status, AT_SYMLINK_NOFOLLOW) && S_ISLNK(status.st_mode))
		return error_new(
			ERROR_PERMISSION,
			"will not record into %s, which is a symbolic link; give the real path",
			folder->path);
	folder->root = open_folder(folder->parent, name);
	return folder->root < 0 ? error_errno(errno, "cannot record into %s", folder->path) : NULL;
}

static struct sonde_error *already_there(const struct folder *folder, const char *name)
{
	return error_new(ERROR_OTHER,
			 "%s already holds a recording (it has %s); choose another folder or "
			 "remove it",
			 folder->path, name);
}

static struct sonde_error *claim(struct folder *folder, const char *name, int *fd)
{
	if (mkdirat(folder->root, name, 0700))
		return errno == EEXIST
			       ? already_there(folder, name)
			       : error_errno(errno, "cannot make %s/%s", folder->path, name);
	*fd = open_folder(folder->root, name);
	return *fd < 0 ? error_errno(errno, "cannot open %s/%s", folder->path, name) : NULL;
}

static struct sonde_error *claim_trace(struct folder *folder)
{
	TRY(claim(folder, STREAMS_FOLDER, &folder->streams));
	return claim(folder, CATALOG_FOLDER, &folder->catalog);
}

bool recording_exists(const char *path)
{
	AUTO_CLOSE int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return !faccessat(root, STREAMS_FOLDER, F_OK, 0) ||
	       !faccessat(root, CATALOG_FOLDER, F_OK, 0) ||
	       !faccessat(root, ARCHIVES_FOLDER, F_OK, 0);
}

struct sonde_error *folder_create(const char *path, struct folder **created)
{
	CLEANUP(folder_free_pointer) struct folder *folder = memory_new(struct folder);
	struct stat status;

	folder->path = memory_strdup(path);
	folder->parent = folder->root = folder->streams = folder->catalog = -1;
	if (!*path)
		return error_new(ERROR_USAGE, "a recording's folder needs a name");
	for (size_t size = strlen(path); size > 1 && path[size - 1] == '/'; size--)
		folder->path[size - 1] = '\0';
	TRY(make_root(folder));
	if (!fstatat(folder->root, ARCHIVES_FOLDER, &status, AT_SYMLINK_NOFOLLOW))
		return already_there(folder, ARCHIVES_FOLDER);
	TRY(claim_trace(folder));
	*created = TAKE(folder);
	return NULL;
}

void folder_free(struct folder *folder)
{
	if (!folder)
		return;
	if (!folder->is_described && folder->catalog >= 0) {
		unlinkat(folder->catalog, CATALOG_FILE, 0);
		unlinkat(folder->root, CATALOG_FOLDER, AT_REMOVEDIR);
	}
	if (!folder->is_described && folder->streams >= 0)
		unlinkat(folder->root, STREAMS_FOLDER, AT_REMOVEDIR);
	if (!folder->is_described && folder->leaf)
		unlinkat(folder->parent, folder->leaf, AT_REMOVEDIR);
	fd_close(&folder->parent);
	fd_close(&folder->root);
	fd_close(&folder->streams);
	fd_close(&folder->catalog);
	buffer_free(&folder->scratch);
	free(folder->path);
	free(folder);
}

/* These return an errno, or 0. */
static int write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote =
			pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));

		if (wrote < 0 && errno != EINTR)
			return errno;
		done += MAX(wrote, 0);
	}
	return 0;
}

static struct block_head filler(const struct block_head *head, size_t size)
{
	struct block_head made = { .packet = head->packet };

	made.packet.packet_size = size * 8;
	return made;
}

/* Grows a file by empty packets, none of which crosses from one page to the next. */
static int write_fillers(int fd, const struct block_head *head, uint64_t offset, uint64_t end)
{
	static const char zeros[WRITE_UNIT];

	while (offset < end) {
		struct block_head heads[FILLERS_AT_ONCE];
		struct iovec parts[2 * FILLERS_AT_ONCE];
		size_t count = 0;

		for (uint64_t at = offset; at < end && count < FILLERS_AT_ONCE; count++) {
			size_t size = MIN(WRITE_UNIT - at % WRITE_UNIT, end - at);

			heads[count] = filler(head, size);
			parts[2 * count] = (struct iovec){ &heads[count], sizeof(*heads) };
			parts[2 * count + 1] =
				(struct iovec){ (void *)zeros, size - sizeof(*heads) };
			at += size;
		}

		ssize_t wrote = pwritev(fd, parts, (int)(2 * count), (off_t)offset);

		if (wrote < 0 && errno != EINTR)
			return errno;
		offset += MAX(wrote, 0);
		if (offset < end && offset % WRITE_UNIT && wrote >= 0)
			return ENOSPC;
	}
	return 0;
}

/*
 * CTF readers refuse a whole trace if a file ends inside a packet, which one long write would
 * risk. So the room is first made of fillers and joined into one, then filled, and the head that
 * reveals the block goes last.
 */
static int write_packets(int fd, const void *bytes, size_t size, uint64_t offset)
{
	const struct block_head *head = bytes;
	struct block_head cover = filler(head, size);

	if (offset % WRITE_UNIT + size <= WRITE_UNIT)
		return write_at(fd, bytes, size, offset);
	return write_fillers(fd, head, offset, offset + size)
		       ?: write_at(fd, &cover, sizeof(cover), offset)
		       ?: write_at(fd, head + 1, size - sizeof(*head), offset + sizeof(*head))
		       ?: write_at(fd, head, sizeof(*head), offset);
}

/* Until the stretch, all but Trace Compass read the events, so a kill may come at any point. */
static int write_block(int fd, const struct buffer *block, const struct stream_file *file)
{
	const struct block_head *head = (const struct block_head *)block->bytes;
	uint64_t preface = head->packet.packet_size / 8;
	const struct packet_head *packet = (const struct packet_head *)(block->bytes + preface);
	uint64_t stretched = (file->size + preface - file->last_visible) * 8;
	int number = write_packets(fd, block->bytes, block->size, file->size);

	if (number || !file->size || !packet_has_events(packet))
		return number;
	return write_at(fd, &stretched, sizeof(stretched),
			file->last_visible + offsetof(struct packet_head, packet_size));
}

/*
 * Adds to a file of `offset` bytes, or leaves that as it was. `stream` is NULL unless the bytes
 * are a block.
 */
static int append(struct folder *folder, int parent, const char *name, uint64_t offset,
		  const struct buffer *bytes, const struct stream_file *stream)
{
	struct rlimit limit;

	/* The kernel would send SIGXFSZ. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && offset + bytes->size > limit.rlim_cur)
		return EFBIG;

	int flags =
		O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | (offset ? 0 : O_CREAT | O_EXCL);
	int fd = openat(parent, name, flags, 0600);

	if (fd < 0)
		return errno;

	int number = stream ? write_block(fd, bytes, stream)
			    : write_at(fd, bytes->bytes, bytes->size, offset);

	if (number && offset && ftruncate(fd, (off_t)offset))
		number = errno;
	if (number && !offset)
		unlinkat(parent, name, 0);
	if (close(fd) && !number)
		number = errno;
	__atomic_fetch_add(&folder->bytes_written, number ? 0 : bytes->size, __ATOMIC_RELAXED);
	return number;
}

static struct sonde_error *write_error(const struct folder *folder, int number, const char *inner,
				       const char *name)
{
	struct sonde_error *error =
		error_errno(number, "cannot write to %s/%s/%s", folder->path, inner, name);
	TAKE_TURN;

	return folder->is_described
		       ? error_suffix(error,
				      "recording stops here, and what was written can be read")
		       : error;
}

static struct sonde_error *append_catalog(struct folder *folder, struct buffer *lines)
{
	folder->scratch.size = 0;

	uint32_t crc = catalog_seal(&folder->scratch, lines, folder->catalog_crc);
	int number = append(folder, folder->catalog, CATALOG_FILE, folder->catalog_size,
			    &folder->scratch, NULL);

	if (number)
		return write_error(folder, number, CATALOG_FOLDER, CATALOG_FILE);
	folder->catalog_size += folder->scratch.size;
	folder->catalog_crc = crc;
	return NULL;
}

/* It is drafted outside the trace's folder, where a reader would take it for a stream. */
static struct sonde_error *replace_metadata(struct folder *folder,
					    const struct description *description)
{
	folder->scratch.size = 0;
	metadata_add_start(&folder->scratch, &folder->identity, description->name);
	buffer_add(&folder->scratch, description->metadata.bytes, description->metadata.size);

	int number = append(folder, folder->catalog, METADATA_DRAFT, 0, &folder->scratch, NULL);

	if (!number && renameat(folder->catalog, METADATA_DRAFT, folder->streams, METADATA_FILE)) {
		number = errno;
		unlinkat(folder->catalog, METADATA_DRAFT, 0);
	}
	if (number)
		return write_error(folder, number, STREAMS_FOLDER, METADATA_FILE);
	__atomic_fetch_sub(&folder->bytes_written, folder->metadata_size, __ATOMIC_RELAXED);
	folder->metadata_size = folder->scratch.size;
	folder->metadata_crc =
		lzma_crc32((uint8_t *)folder->scratch.bytes, folder->scratch.size, 0);
	folder->metadata_taken = description->metadata.size;
	folder->is_described = true;
	return NULL;
}

struct sonde_error *folder_describe(struct folder *folder, const struct description *description)
{
	const struct buffer *catalog = &description->catalog;
	AUTO_BUFFER struct buffer lines = {};

	if (!folder->catalog_size) {
		folder->identity = description->identity;
		uuid_generate(folder->identity.uuid);
		json_add_line(&lines, identity_to_json(&folder->identity));
	}
	if (catalog->size > folder->catalog_taken)
		buffer_add(&lines, catalog->bytes + folder->catalog_taken,
			   catalog->size - folder->catalog_taken);
	if (lines.size)
		TRY(append_catalog(folder, &lines));
	folder->catalog_taken = catalog->size;
	if (folder->is_described && folder->metadata_taken == description->metadata.size)
		return NULL;
	return replace_metadata(folder, description);
}

static void file_name(const struct stream_file *file, char name[NAME_MAX + 1])
{
	int size = snprintf(name, NAME_MAX + 1, "%s_%u", file->channel, file->cpu);

	if (file->size_limit)
		snprintf(name + size, NAME_MAX + 1 - size, "_%" PRIu64,
			 file->count_limit ? file->number % file->count_limit : file->number);
}

static char *index_name(const struct stream_file *file)
{
	char name[NAME_MAX + 1];

	file_name(file, name);
	return memory_printf("%s" INDEX_SUFFIX, name);
}

/* Every reader does without an index, so a disk that has no room for one is no failure. */
static void index_write(struct folder *folder, struct stream_file *file)
{
	AUTO_FREE char *index = index_name(file);
	char name[NAME_MAX + 1];
	TAKE_TURN;

	if (file->has_index)
		return;
	file_name(file, name);
	mkdirat(folder->streams, INDEX_FOLDER, 0700);

	AUTO_CLOSE int indexes = open_folder(folder->streams, INDEX_FOLDER);
	AUTO_CLOSE int fd =
		openat(folder->streams, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	folder->scratch.size = 0;
	if (!index_build(fd, &folder->scratch) ||
	    append(folder, folder->catalog, INDEX_DRAFT, 0, &folder->scratch, NULL))
		return;
	file->has_index = !renameat(folder->catalog, INDEX_DRAFT, indexes, index);
	if (!file->has_index)
		unlinkat(folder->catalog, INDEX_DRAFT, 0);
}

static void index_remove(const struct folder *folder, struct stream_file *file)
{
	AUTO_CLOSE int indexes = open_folder(folder->streams, INDEX_FOLDER);
	AUTO_FREE char *index = index_name(file);

	unlinkat(indexes, index, 0);
	file->has_index = false;
}

static void add_loss_remarks(struct buffer *out, const struct block *block)
{
	struct remark_head head = { .position = block->events.size, .parts = REMARK_LOSS };

	for (enum loss_cause cause = 0; cause < LOST_CAUSES; cause++) {
		if (!block->lost_by[cause])
			continue;
		buffer_add(out, &head, sizeof(head));
		buffer_add(out, &block->lost_by[cause], sizeof(uint64_t));
		buffer_add(out, loss_cause_name(cause), strlen(loss_cause_name(cause)) + 1);
	}
}

/* Lays the block out in `out`, and returns where its second packet starts. */
static size_t compose(struct folder *folder, struct stream_file *file, const struct block *block,
		      struct buffer *out)
{
	AUTO_BUFFER struct buffer losses = {};

	add_loss_remarks(&losses, block);

	size_t content = sizeof(struct packet_head) + block->events.size;
	size_t remarks = block->remarks.size + losses.size;
	size_t checks = ALIGN_UP(content, CHECK_SPAN) / CHECK_SPAN;
	size_t preface = preface_size(file->size, checks, remarks);

	if (file->size_limit && file->size &&
	    padded_end(file->size + preface + content) > file->size_limit) {
		index_write(folder, file);
		file->number++;
		file->size = file->last_visible = 0;
		file->has_index = false;
		preface = preface_size(0, checks, remarks);
	}

	size_t size = padded_end(file->size + preface + content) - file->size;
	uint64_t preface_time = block->begin - (file->size_limit ? 1 : 0);
	struct block_head head = {
		.packet = {
			.magic = PACKET_MAGIC,
			.stream_id = file->stream_id,
			.stream_instance_id = file->cpu,
			.begin = preface_time,
			.end = preface_time,
			.content_size = sizeof(struct packet_head) * 8,
			.packet_size = preface * 8,
			.sequence = file->sequence,
			.discarded = file->discarded,
			.cpu = file->cpu,
		},
		.magic = PREFACE_MAGIC,
		.check_count = checks,
		.remarks_size = remarks,
	};

	memcpy(head.packet.uuid, folder->identity.uuid, UUID_SIZE);

	struct packet_head packet = head.packet;

	packet.begin = block->begin;
	packet.end = block->end;
	packet.content_size = content * 8;
	packet.packet_size = (size - preface) * 8;
	packet.sequence += !file->size;
	packet.discarded += block->lost;

	buffer_reserve(out, size);
	buffer_add(out, &head, sizeof(head));
	buffer_fill(out, 0, preface - sizeof(head) - remarks);
	buffer_add(out, block->remarks.bytes, block->remarks.size);
	buffer_add(out, losses.bytes, losses.size);
	buffer_add(out, &packet, sizeof(packet));
	buffer_add(out, block->events.bytes, block->events.size);
	buffer_fill(out, 0, size - out->size);
	for (size_t i = 0; i < checks; i++) {
		uint32_t check = wire_check(out->bytes + preface + i * CHECK_SPAN,
					    MIN(content - i * CHECK_SPAN, CHECK_SPAN));

		memcpy(out->bytes + sizeof(head) + i * sizeof(check), &check, sizeof(check));
	}
	((struct block_head *)out->bytes)->check = wire_check(out->bytes, preface);
	return preface;
}

struct sonde_error *folder_add_block(struct folder *folder, struct stream_file *file,
				     const struct block *block)
{
	AUTO_BUFFER struct buffer bytes = {};
	size_t preface = compose(folder, file, block, &bytes);
	bool is_reused = !file->size && file->count_limit && file->number >= file->count_limit;
	char name[NAME_MAX + 1];

	file_name(file, name);
	if (file->has_index || is_reused)
		index_remove(folder, file);
	if (is_reused)
		unlinkat(folder->streams, name, 0);

	int number = append(folder, folder->streams, name, file->size, &bytes, file);

	if (number)
		return write_error(folder, number, STREAMS_FOLDER, name);
	if (block->events.size)
		file->last_visible = file->size + preface;
	file->sequence += !file->size + (block->events.size != 0);
	file->size += bytes.size;
	file->discarded += block->lost;
	return NULL;
}

/* Every file that a stream of a limited size has now. One that someone has removed is empty. */
static void put_parts(const struct folder *folder, json_t *parts, struct stream_file file)
{
	uint64_t last = file.number;
	char name[NAME_MAX + 1];
	struct stat status;

	file.number =
		file.count_limit && last >= file.count_limit ? last - file.count_limit + 1 : 0;
	for (; file.number <= last; file.number++) {
		file_name(&file, name);
		json_put(parts, name,
			 json_integer(fstatat(folder->streams, name, &status, 0) ? 0
										 : status.st_size));
	}
}

struct sonde_error *folder_checkpoint(struct folder *folder, const struct checkpoint *checkpoint)
{
	AUTO_JSON json_t *line = memory_checked(json_object());
	AUTO_JSON json_t *sizes = memory_checked(json_object());
	AUTO_JSON json_t *parts = memory_checked(json_object());
	AUTO_JSON json_t *gaps = memory_checked(json_array());
	AUTO_BUFFER struct buffer text = {};
	char name[NAME_MAX + 1];

	json_put(sizes, METADATA_FILE, json_integer((json_int_t)folder->metadata_size));
	for (size_t i = 0; i < checkpoint->file_count; i++) {
		const struct stream_file *file = checkpoint->files[i];

		file_name(file, name);
		/* Files of a limited size come and go until the end. */
		if (file->size_limit && checkpoint->is_end)
			put_parts(folder, parts, *file);
		else if (!file->size_limit && file->size)
			json_put(sizes, name, json_integer((json_int_t)file->size));
	}
	for (size_t i = 0; i < checkpoint->gap_count; i++)
		json_push(gaps, gap_to_json(&checkpoint->gaps[i]));
	json_put(line, "sizes", json_incref(sizes));
	json_put(line, "parts", json_incref(parts));
	json_put(line, "gaps", json_incref(gaps));
	json_put(line, "metadata_crc32", json_integer(folder->metadata_crc));
	json_put(line, "time", json_integer((json_int_t)checkpoint->time));
	json_put(line, "ended", json_boolean(checkpoint->is_end));
	json_add_line(&text, json_incref(line));
	TRY(append_catalog(folder, &text));
	for (size_t i = 0; checkpoint->is_end && i < checkpoint->file_count; i++)
		index_write(folder, checkpoint->files[i]);
	return NULL;
}

static void description_forget(struct folder *folder)
{
	folder->is_described = false;
	folder->catalog_taken = folder->metadata_taken = 0;
	folder->catalog_size = folder->metadata_size = folder->catalog_crc = 0;
}

static struct sonde_error *files_remove(const struct folder *folder, int parent)
{
	AUTO_ARENA struct arena arena = {};
	const char **name;

	TRY(folder_list(parent, ".", ENTRY_ANY, &arena, &name));
	for (; *name; name++)
		if (unlinkat(parent, *name, 0) && errno != EISDIR)
			return error_errno(errno, "cannot remove %s from %s", *name, folder->path);
	return NULL;
}

struct sonde_error *folder_clear(struct folder *folder)
{
	AUTO_CLOSE int indexes = open_folder(folder->streams, INDEX_FOLDER);

	if (indexes >= 0)
		TRY(files_remove(folder, indexes));
	TRY(files_remove(folder, folder->streams));
	TRY(files_remove(folder, folder->catalog));
	description_forget(folder);
	return NULL;
}

/* Each line's seal depends on the lines before it, so a new first line changes them all. */
struct sonde_error *folder_set_clock(struct folder *folder, const struct description *description)
{
	AUTO_BUFFER struct buffer old = {};
	AUTO_BUFFER struct buffer lines = {};

	TRY(file_read(folder->catalog, CATALOG_FILE, folder->catalog_size, &old));
	folder->identity.epoch_offset = description->identity.epoch_offset;
	json_add_line(&lines, identity_to_json(&folder->identity));
	for (char *end = strchr(buffer_string(&old), '\n'), *line; end && end[1];) {
		end = strchr(line = end + 1, '\n');
		if (!end || !line_has_seal(line, end - line))
			return error_new(ERROR_CORRUPT, "%s/" CATALOG_PATH " is damaged",
					 folder->path);
		buffer_add(&lines, line, end - line - SEAL_SIZE);
		buffer_add_string(&lines, "}\n");
	}
	folder->scratch.size = 0;

	uint32_t crc = catalog_seal(&folder->scratch, &lines, 0);
	int number = append(folder, folder->catalog, CATALOG_DRAFT, 0, &folder->scratch, NULL);

	if (number || renameat(folder->catalog, CATALOG_DRAFT, folder->catalog, CATALOG_FILE))
		return write_error(folder, number ?: errno, CATALOG_FOLDER, CATALOG_FILE);
	folder->bytes_written -= folder->catalog_size;
	folder->catalog_size = folder->scratch.size;
	folder->catalog_crc = crc;
	return replace_metadata(folder, description);
}

struct sonde_error *folder_archive(struct folder *folder, const char *name, char **path)
{
	AUTO_FREE char *made = memory_printf("%s/" ARCHIVES_FOLDER "/%s", folder->path, name);
	AUTO_CLOSE int archives = -1, archive = -1;

	if (!folder->has_archives && mkdirat(folder->root, ARCHIVES_FOLDER, 0700))
		return error_errno(errno, "cannot make %s", made);
	folder->has_archives = true;
	archives = open_folder(folder->root, ARCHIVES_FOLDER);
	if (archives < 0 || mkdirat(archives, name, 0700))
		return error_errno(errno, "cannot make %s", made);
	archive = open_folder(archives, name);
	if (archive < 0 || renameat(folder->root, STREAMS_FOLDER, archive, STREAMS_FOLDER) ||
	    renameat(folder->root, CATALOG_FOLDER, archive, CATALOG_FOLDER))
		return error_errno(errno, "cannot move the recording to %s", made);

	fd_close(&folder->streams);
	fd_close(&folder->catalog);
	description_forget(folder);
	TRY(claim_trace(folder));
	*path = TAKE(made);
	return NULL;
}

uint64_t folder_bytes_written(const struct folder *folder)
{
	return folder->bytes_written;
}
