/* Lists the packets of a stream file in LTTng's index format 1.1, where all is big-endian. */
#include "recording/index.h"

#include <endian.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recording/wire.h"

#define INDEX_MAGIC 0xc1f1dcc1

struct index_head {
	uint32_t magic, major, minor, entry_size;
};

/* The offset is in bytes, and the sizes are in bits. */
struct index_entry {
	uint64_t offset, packet_size, content_size, begin, end, discarded;
	uint64_t stream_id, stream_instance_id, sequence;
};

static struct index_entry entry_for(const struct packet_head *packet, uint64_t offset)
{
	return (struct index_entry){
		.offset = htobe64(offset),
		.packet_size = htobe64(packet->packet_size),
		.content_size = htobe64(packet->content_size),
		.begin = htobe64(packet->begin),
		.end = htobe64(packet->end),
		.discarded = htobe64(packet->discarded),
		.stream_id = htobe64(packet->stream_id),
		.stream_instance_id = htobe64(packet->stream_instance_id),
		.sequence = htobe64(packet->sequence),
	};
}

bool index_build(int fd, struct buffer *out)
{
	struct index_head head = { htobe32(INDEX_MAGIC), htobe32(1), htobe32(1),
				   htobe32(sizeof(struct index_entry)) };
	struct packet_head packet;
	struct stat status;
	uint64_t offset = 0;

	if (fstat(fd, &status))
		return false;
	buffer_add(out, &head, sizeof(head));
	for (; offset < (uint64_t)status.st_size; offset += packet.packet_size / 8) {
		if (pread(fd, &packet, sizeof(packet), (off_t)offset) != sizeof(packet) ||
		    packet.magic != PACKET_MAGIC || packet.packet_size / 8 < sizeof(packet))
			return false;

		struct index_entry entry = entry_for(&packet, offset);

		buffer_add(out, &entry, sizeof(entry));
	}
	return offset == (uint64_t)status.st_size;
}
