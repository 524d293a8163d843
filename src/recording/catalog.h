/* The catalog: lines of JSON beside the CTF trace, with what a report needs and CTF cannot say. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "recording/class.h"
#include "recording/recording.h"
#include "recording/wire.h"

/* The first line. */
struct identity {
	uint32_t version;	 /* of the format, in one that was read */
	uint8_t id[UUID_SIZE];	 /* of the recording, in all its archives */
	uint8_t uuid[UUID_SIZE]; /* of this CTF trace */
	uint64_t start_time;
	int64_t epoch_offset;
	uint32_t cpu_count;
	struct origin origin;
};

#define UUID_TEXT_SIZE 37
void uuid_format(const uint8_t *uuid, char text[UUID_TEXT_SIZE]);

/* The other lines go by their first key, and are numbered from 0 for each key. */
json_t *identity_to_json(const struct identity *identity);
json_t *schema_to_json(const struct schema *schema);
json_t *class_to_json(const struct event_class *class, uint32_t schema_number);
json_t *frame_to_json(const struct frame *frame);

/* An item of a checkpoint's "gaps". */
json_t *gap_to_json(const struct gap *gap);

/* These return false or NULL for anything that the functions above would not write. */
bool identity_from_json(struct arena *arena, json_t *json, struct identity *identity);
struct schema *schema_from_json(struct arena *arena, json_t *json);
struct event_class *class_from_json(struct arena *arena, json_t *json,
				    const struct schema *const *schemas, size_t schema_count);
struct frame *frame_from_json(struct arena *arena, json_t *json);
bool gap_from_json(json_t *json, struct gap *gap);

/*
 * A line's last member is its seal: the CRC-32 of this line and all before it, each up to its seal.
 * The first release wrote no seals.
 */
#define SEAL_START ",\"crc32\":\""
#define SEAL_SIZE (sizeof(SEAL_START "12345678\"}") - 1)

/* Adds `lines` with their seals. Takes and returns the CRC so far. */
uint32_t catalog_seal(struct buffer *out, const struct buffer *lines, uint32_t crc);

/* These take a line without its newline. The second moves `crc` on. */
bool line_has_seal(const char *line, size_t size);
bool line_matches_seal(const char *line, size_t size, uint32_t *crc);
