/*
 * The bytes of a stream file, which the writer and the reader share. All is little-endian.
 *
 * A file is a run of blocks, and a block is two CTF packets. The second holds the events. The
 * first, the preface, holds none, and its padding carries what only sonde reads:
 *
 *	struct block_head, a checksum for each CHECK_SPAN of the second packet, zeros, remarks
 *
 * It comes first so that a file that was cut can be read up to the cut.
 *
 * Trace Compass takes an empty packet, other than a file's first, for the end of the stream. So
 * once a packet of events is written, the last such packet before it, or else the file's first, is
 * stretched up to it, and the empty packets in between become padding. sonde's reader works out
 * each packet's own size, which is the one that the checksums cover. Only the packets that will
 * stay visible move the sequence number on.
 *
 * Version 1 stretches no packet, numbers every one, and has no zeros in a preface.
 */
#pragma once

#include <string.h>

#include "base/macros.h"

#define RECORDING_VERSION 2

#define STREAMS_FOLDER "kernel"
#define METADATA_FILE "metadata"
#define CATALOG_FOLDER "sonde"
#define CATALOG_FILE "catalog.jsonl"
#define CATALOG_PATH CATALOG_FOLDER "/" CATALOG_FILE

#define PACKET_MAGIC 0xc1fc1fc1
#define PREFACE_MAGIC 0x65646e73
#define UUID_SIZE 16
#define CHECK_SPAN 512
#define CPU_COUNT_MAX 8192

/* A fatal signal ends a write only between pages, and no page is smaller than this. */
#define WRITE_UNIT 4096

#define PACKED __attribute__((packed))

/* CTF's packet header and packet context. Sizes are in bits. */
struct packet_head {
	uint32_t magic;
	uint8_t uuid[UUID_SIZE];
	uint32_t stream_id;
	uint64_t stream_instance_id;
	uint64_t begin, end;
	uint64_t content_size, packet_size;
	uint64_t sequence, discarded;
	uint32_t cpu;
} PACKED;

static inline bool packet_has_events(const struct packet_head *packet)
{
	return packet->content_size / 8 > sizeof(*packet);
}

/* With zeros after `packet`, it is a filler that a writer left when it was killed. */
struct block_head {
	struct packet_head packet;
	uint32_t magic;
	uint32_t check; /* of the whole preface, with 0 here */
	uint32_t check_count, remarks_size;
} PACKED;

/* The next packet is aligned, so that the size that stretches it lies within one page. */
static inline uint64_t preface_size(uint64_t offset, uint64_t check_count, uint64_t remarks_size)
{
	uint64_t size = sizeof(struct block_head) + check_count * sizeof(uint32_t) + remarks_size;

	return ALIGN_UP(offset + size, sizeof(uint64_t)) - offset;
}

/* Where a block must end so that no filler's head, of this block or the next, crosses a page. */
static inline uint64_t padded_end(uint64_t end)
{
	uint64_t into = end % WRITE_UNIT;

	if (into && into < sizeof(struct block_head))
		return end - into + sizeof(struct block_head);
	return WRITE_UNIT - into < sizeof(struct block_head) ? ALIGN_UP(end, WRITE_UNIT) : end;
}

/* An event starts with its class's id in one byte and the low bits of its time, or with a tag. */
enum {
	TAG_WIDE = 254,	    /* a 16-bit id and the low bits of the time */
	TAG_EXTENDED = 255, /* a 32-bit id and the whole time */
};

#define SHORT_TIME_SIZE 3
#define SHORT_TIME_RANGE (1ULL << 8 * SHORT_TIME_SIZE)

/* A remark is about the event at `position` among the packet's. Its parts follow in this order. */
struct remark_head {
	uint32_t position;
	uint8_t parts;
} PACKED;

enum remark_part {
	REMARK_THREAD = 1 << 0,	  /* struct remark_thread and a name with its NUL, from here on */
	REMARK_LATE = 1 << 1,	  /* 64 bits: how long before its stamp the event happened */
	REMARK_ODDITIES = 1 << 2, /* a 32-bit count of struct oddity */
	REMARK_FRAMES = 1 << 3,	  /* a 32-bit count of the catalog's frames, 32 bits each */
	REMARK_LOSS = 1 << 4, /* alone, after the last event: a 64-bit count and a cause's name */
};

struct remark_thread {
	uint32_t pid, tid, flags;
} PACKED;

/* What CTF's types cannot say about a field or an item of a list or group. */
struct oddity {
	uint32_t ordinal; /* among the event's fields and items, each before its own items */
	uint8_t state;	  /* enum value_state */
	uint64_t number;  /* a fault's address; the true size of a fixed shape; a group's items */
} PACKED;

static inline uint64_t wire_mix(uint64_t sum, uint64_t word)
{
	sum = (sum ^ word) * 0x9e3779b97f4a7c15ULL;
	return sum ^ sum >> 32;
}

/* Part of the format, unlike hash_bytes(), which is free to change. */
static inline uint32_t wire_check(const void *bytes, size_t size)
{
	uint64_t sum = size, word;
	size_t at = 0;

	for (; size - at >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, (const char *)bytes + at, sizeof(word));
		sum = wire_mix(sum, word);
	}
	if (at == size)
		return sum;
	word = 0;
	memcpy(&word, (const char *)bytes + at, size - at);
	return wire_mix(sum, word);
}

/* Bytes that are read from the front. A read past the end gives NULL or 0, and sets `failed`. */
struct input {
	const uint8_t *at, *end;
	bool failed;
};

static inline const uint8_t *input_take(struct input *input, uint64_t size)
{
	if (unlikely(size > (size_t)(input->end - input->at))) {
		input->failed = true;
		return NULL;
	}
	input->at += size;
	return input->at - size;
}

/* Of at most 8 bytes. */
static inline uint64_t input_number(struct input *input, size_t size)
{
	uint64_t number = 0;

	if (likely(input->end - input->at >= (ptrdiff_t)sizeof(number))) {
		memcpy(&number, input_take(input, size), sizeof(number));
		return size ? bits_extend(number, size * 8, false) : 0;
	}
	const uint8_t *bytes = input_take(input, size);

	if (bytes)
		memcpy(&number, bytes, size);
	return number;
}

/* Takes the NUL too, which `size` does not count. */
static inline const uint8_t *input_string(struct input *input, size_t *size)
{
	*size = strnlen((const char *)input->at, input->end - input->at);
	return input_take(input, *size + 1);
}
