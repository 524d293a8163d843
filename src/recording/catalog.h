/* The catalog: lines of JSON beside the CTF trace, with what a report needs and CTF cannot say. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "recording/class.h"
#include "recording/recording.h"
#include "recording/wire.h"

/* The first line. */
struct identity {
	uint8_t id[UUID_SIZE];	 /* of the recording, in all its archives */
	uint8_t uuid[UUID_SIZE]; /* of this CTF trace */
	uint64_t start_time;
	int64_t epoch_offset;
	uint32_t cpu_count;
	struct origin origin;
};

#define UUID_TEXT_SIZE 37
void uuid_format(const uint8_t *uuid, char text[UUID_TEXT_SIZE]);

/* The other lines are objects of one key, and are numbered from 0 for each key. */
json_t *identity_to_json(const struct identity *identity);
json_t *schema_to_json(const struct schema *schema);
json_t *class_to_json(const struct event_class *class, uint32_t schema_number);
json_t *frame_to_json(const struct frame *frame);

/* These return false or NULL for anything that the functions above would not write. */
bool identity_from_json(struct arena *arena, json_t *json, struct identity *identity);
struct schema *schema_from_json(struct arena *arena, json_t *json);
struct event_class *class_from_json(struct arena *arena, json_t *json,
				    const struct schema *const *schemas, size_t schema_count);
struct frame *frame_from_json(struct arena *arena, json_t *json);
