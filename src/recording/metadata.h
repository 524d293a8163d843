/* The text of a CTF trace's metadata file: its start, then streams and events as they come. */
#pragma once

#include "recording/catalog.h"

void metadata_add_start(struct buffer *out, const struct identity *identity, const char *name);
void metadata_add_stream(struct buffer *out, uint32_t id);
void metadata_add_class(struct buffer *out, const struct event_class *class);

/* "20261225T124350+0000", as LTTng writes times in names. */
#define DATETIME_SIZE 32
void datetime_format(uint64_t epoch_ns, char text[DATETIME_SIZE]);
