/* Reads a stream file block by block, and stops where it is damaged. */
#include "recording/cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "recording/codec.h"

/* Far more than a writer puts in a block, which may hold a single event of any size. */
#define BLOCK_SIZE_LIMIT ((uint64_t)64 << 20)

#define FLAW_CUT "the file is cut short"
#define FLAW_CHECKSUM "the bytes do not match their checksum"

static bool end(struct cursor *cursor, struct sonde_error *damage)
{
	cursor->place = CURSOR_END;
	cursor->damage = damage;
	buffer_free(&cursor->bytes);
	return false;
}

static bool damaged(struct cursor *cursor, uint64_t offset, const char *flaw)
{
	return end(cursor, error_new(ERROR_CORRUPT, "%s: offset %" PRIu64 ": %s", cursor->path,
				     offset, flaw));
}

/* Extends what is held of the block to `size` bytes, or to the end of the file. */
static bool fetch(struct cursor *cursor, int fd, size_t size)
{
	struct buffer *bytes = &cursor->bytes;

	while (bytes->size < size) {
		size_t more = size - bytes->size;
		ssize_t got = pread(fd, buffer_reserve(bytes, more), more,
				    (off_t)(cursor->offset + bytes->size));

		if (got < 0 && errno != EINTR)
			return damaged(cursor, cursor->offset + bytes->size, strerror(errno));
		if (!got)
			break;
		bytes->size += MAX(got, 0);
	}
	return true;
}

static const char *packet_flaw(const struct cursor *cursor, const struct packet_head *packet)
{
	const struct identity *identity = &cursor->trace->identity;

	if (packet->magic != PACKET_MAGIC)
		return "no packet starts here";
	if (memcmp(packet->uuid, identity->uuid, UUID_SIZE) != 0)
		return "the packet belongs to another recording";
	if ((packet->packet_size | packet->content_size) % 8 ||
	    packet->packet_size / 8 > BLOCK_SIZE_LIMIT ||
	    packet->content_size > packet->packet_size ||
	    packet->content_size / 8 < sizeof(*packet) || packet->cpu >= identity->cpu_count)
		return "the packet's header is damaged";
	return NULL;
}

static bool is_filler(const struct block_head *head)
{
	return !head->magic && !head->check && !head->check_count && !head->remarks_size;
}

static bool stretches_packets(const struct cursor *cursor)
{
	return cursor->trace->identity.version >= 2;
}

static bool fetch_head(struct cursor *cursor, int fd, struct block_head *head)
{
	cursor->offset = cursor->next_offset;
	cursor->bytes.size = 0;
	if (!fetch(cursor, fd, sizeof(*head)))
		return false;
	if (cursor->bytes.size < sizeof(*head))
		return damaged(cursor, cursor->offset + cursor->bytes.size, FLAW_CUT);

	struct block_head *held = (struct block_head *)cursor->bytes.bytes;

	if (stretches_packets(cursor) && !is_filler(held))
		held->packet.packet_size =
			preface_size(cursor->offset, held->check_count, held->remarks_size) * 8;
	*head = *held;

	const char *flaw = packet_flaw(cursor, &head->packet);

	if (!flaw && head->packet.packet_size / 8 < sizeof(*head))
		flaw = "the packet's header is damaged";
	return flaw ? damaged(cursor, cursor->offset, flaw) : true;
}

static bool fetch_preface(struct cursor *cursor, int fd, const struct block_head *head)
{
	size_t size = head->packet.packet_size / 8;

	if (!fetch(cursor, fd, size + sizeof(struct packet_head)))
		return false;
	if (cursor->bytes.size < size + sizeof(struct packet_head))
		return damaged(cursor, cursor->offset + cursor->bytes.size, FLAW_CUT);
	((struct block_head *)cursor->bytes.bytes)->check = 0;
	if (head->magic != PREFACE_MAGIC || wire_check(cursor->bytes.bytes, size) != head->check ||
	    sizeof(*head) + (uint64_t)head->check_count * sizeof(uint32_t) + head->remarks_size >
		    size)
		return damaged(cursor, cursor->offset, FLAW_CHECKSUM);

	bool was_numbered = !stretches_packets(cursor) || packet_has_events(&cursor->packet);

	if (cursor->has_packet && head->packet.sequence != cursor->packet.sequence + was_numbered)
		return damaged(cursor, cursor->offset, "packets are missing here");
	return true;
}

/* How much of the events' packet can be trusted. The last span before a cut cannot be checked. */
static size_t sound_size(struct cursor *cursor, const struct block_head *head, size_t start)
{
	size_t content = cursor->packet.content_size / 8, held = cursor->bytes.size - start;
	const char *checks = cursor->bytes.bytes + sizeof(*head);

	for (size_t at = 0; at < content; at += CHECK_SPAN, checks += sizeof(uint32_t)) {
		size_t size = MIN(content - at, CHECK_SPAN);
		uint32_t check = 0;

		if (at + size > held)
			break;
		if (at / CHECK_SPAN < head->check_count)
			check = wire_check(cursor->bytes.bytes + start + at, size);
		if (at / CHECK_SPAN >= head->check_count ||
		    memcmp(&check, checks, sizeof(check)) != 0) {
			cursor->flaw = FLAW_CHECKSUM;
			cursor->flaw_offset = cursor->offset + start + at;
			return at;
		}
	}
	if (held < cursor->packet.packet_size / 8) {
		cursor->flaw = FLAW_CUT;
		cursor->flaw_offset = cursor->offset + start + held;
	}
	return MIN(content, held);
}

static bool fetch_events(struct cursor *cursor, int fd, const struct block_head *head)
{
	size_t start = head->packet.packet_size / 8;
	struct packet_head *packet = &cursor->packet;
	struct packet_head *held = (struct packet_head *)(cursor->bytes.bytes + start);
	uint64_t offset = cursor->offset + start;

	if (stretches_packets(cursor))
		held->packet_size = (padded_end(offset + held->content_size / 8) - offset) * 8;
	*packet = *held;

	const char *flaw = packet_flaw(cursor, packet);

	if (flaw || packet->discarded < head->packet.discarded)
		return damaged(cursor, cursor->offset + start, flaw ?: FLAW_CHECKSUM);
	if (!fetch(cursor, fd, start + packet->packet_size / 8))
		return false;

	size_t size = sound_size(cursor, head, start);
	const uint8_t *bytes = (const uint8_t *)cursor->bytes.bytes + start;

	if (!size)
		return damaged(cursor, cursor->flaw_offset, cursor->flaw);
	cursor->has_packet = true;
	cursor->next_offset = cursor->offset + start + packet->packet_size / 8;
	cursor->first_event = bytes + sizeof(*packet);
	cursor->events = (struct input){ .at = cursor->first_event, .end = bytes + size };
	cursor->remarks = (struct input){ .at = bytes - head->remarks_size, .end = bytes };
	cursor->time = packet->begin;
	cursor->lost = packet->discarded - head->packet.discarded;
	return true;
}

static bool open_file(struct cursor *cursor, int *fd)
{
	struct sonde_error *error = file_open_regular(AT_FDCWD, cursor->path, fd);

	return error ? end(cursor, error) : true;
}

/* Out of line, so that the path from one event to the next stays short. */
__attribute__((noinline)) static bool next_block(struct cursor *cursor)
{
	AUTO_CLOSE int fd = -1;
	struct block_head head;

	while (cursor->next_offset < cursor->size) {
		if ((fd < 0 && !open_file(cursor, &fd)) || !fetch_head(cursor, fd, &head))
			return false;
		if (!is_filler(&head))
			return fetch_preface(cursor, fd, &head) && fetch_events(cursor, fd, &head);
		cursor->next_offset += head.packet.packet_size / 8;
	}
	return end(cursor, NULL);
}

void cursor_open(struct cursor *cursor)
{
	AUTO_CLOSE int fd = -1;
	struct block_head head;

	if (!cursor->size)
		end(cursor, NULL);
	else if (open_file(cursor, &fd) && fetch_head(cursor, fd, &head))
		cursor->time = head.packet.begin;
	buffer_free(&cursor->bytes);
}

bool cursor_refuse(struct cursor *cursor, const char *flaw)
{
	if (cursor->flaw && cursor->events.failed)
		return damaged(cursor, cursor->flaw_offset, cursor->flaw);
	return damaged(cursor, cursor->offset + (cursor->event - (uint8_t *)cursor->bytes.bytes),
		       flaw);
}

static void read_event_head(struct cursor *cursor)
{
	struct input *in = &cursor->events;

	cursor->event = in->at;

	uint64_t id = input_number(in, 1);

	if (id == TAG_EXTENDED) {
		id = input_number(in, sizeof(uint32_t));
		cursor->time = input_number(in, sizeof(uint64_t));
	} else {
		id = id == TAG_WIDE ? input_number(in, sizeof(uint16_t)) : id;
		cursor->time +=
			(input_number(in, SHORT_TIME_SIZE) - cursor->time) % SHORT_TIME_RANGE;
	}
	if (unlikely(in->failed || id >= cursor->trace->classes.count)) {
		cursor_refuse(cursor, "the event is not in " CATALOG_PATH);
		return;
	}
	cursor->class = cursor->trace->classes.items[id];
	cursor->place = CURSOR_EVENT;
}

/* The remarks after a block's last event share its losses out among their causes. */
static void read_loss(struct cursor *cursor)
{
	struct input in = cursor->remarks;
	struct loss *loss = &cursor->loss;
	size_t size;

	input_number(&in, sizeof(uint32_t));

	bool is_loss = input_number(&in, 1) == REMARK_LOSS;
	uint64_t count = input_number(&in, sizeof(uint64_t));
	const char *cause = (const char *)input_string(&in, &size);

	*loss = (struct loss){ .count = cursor->lost };
	if (is_loss && !in.failed && count && count <= cursor->lost) {
		*loss = (struct loss){ loss_cause_find(cause), .count = count };
		cursor->remarks = in;
	}
	cursor->lost -= loss->count;
	cursor->place = CURSOR_LOSS;
	cursor->time = cursor->packet.end;
}

void cursor_advance(struct cursor *cursor)
{
	while (cursor->events.at == cursor->events.end) {
		if (cursor->lost) {
			read_loss(cursor);
			return;
		}
		if (cursor->flaw)
			damaged(cursor, cursor->flaw_offset, cursor->flaw);
		if (cursor->flaw || !next_block(cursor))
			return;
	}
	read_event_head(cursor);
}

static struct input take_counted(struct input *in, size_t item_size)
{
	uint64_t size = input_number(in, sizeof(uint32_t)) * item_size;
	const uint8_t *items = input_take(in, size);

	return items ? (struct input){ .at = items, .end = items + size } : (struct input){};
}

static void read_thread(struct cursor *cursor)
{
	const uint8_t *thread = input_take(&cursor->remarks, sizeof(cursor->thread));
	size_t size;
	const uint8_t *name = input_string(&cursor->remarks, &size);

	if (!thread || !name)
		return;
	memcpy(&cursor->thread, thread, sizeof(cursor->thread));
	memset(cursor->comm, 0, COMM_SIZE);
	memcpy(cursor->comm, name, MIN(size, COMM_SIZE));
}

static void token_follow(struct cursor *cursor, struct record *record)
{
	const struct event_class *class = cursor->class;

	if (class->implies_token)
		record_set(record, class->token_field,
			   class_next_token(class->schema, cursor->token), VALUE_WHOLE);
	cursor->token = class_token(class, record, cursor->token);
}

bool cursor_read(struct cursor *cursor, struct record *record, struct input *frames)
{
	struct input *remarks = &cursor->remarks, ahead = *remarks, oddities = {};
	uint64_t lateness = 0, position = cursor->event - cursor->first_event;

	*frames = (struct input){};
	if (remarks->at != remarks->end && input_number(&ahead, sizeof(uint32_t)) == position) {
		uint8_t parts = input_number(&ahead, 1);

		*remarks = ahead;
		if (parts & REMARK_THREAD)
			read_thread(cursor);
		if (parts & REMARK_LATE)
			lateness = input_number(remarks, sizeof(lateness));
		if (parts & REMARK_ODDITIES)
			oddities = take_counted(remarks, sizeof(struct oddity));
		if (parts & REMARK_FRAMES)
			*frames = take_counted(remarks, sizeof(uint32_t));
	}
	if (unlikely(remarks->failed ||
		     !event_decode(cursor->class, &cursor->events, oddities, record)))
		return cursor_refuse(cursor, "the event does not fit its description");
	token_follow(cursor, record);
	record->time = cursor->time - lateness + cursor->trace->shift;
	record->source = record->event = 0;
	record->pid = cursor->thread.pid;
	record->tid = cursor->thread.tid;
	record->flags = (cursor->thread.flags & ~RECORD_ORIGIN_MASK) |
			cursor->trace->origin << RECORD_ORIGIN_SHIFT;
	record->cpu = cursor->packet.cpu;
	memcpy(record->comm, cursor->comm, COMM_SIZE);
	return true;
}
